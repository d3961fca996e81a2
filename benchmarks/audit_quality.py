"""Audits of a labelled corpus, scored on a held-out quarter of it.

    SCALSTREAM_CORPORA=FOLDER python -m benchmarks.audit_quality cve17

Each audit is concluded in several ways, so that the rows of the table share their labels.
"""

import argparse
import math
import os
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from scalstream.config.engine import Watch
from scalstream.messages import Interval
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scalstream.scal.conclusion import conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.result import AuditOutcome
from scalstream.scal.run import audit_states, random_keys

CONCLUSIONS = {
    "default": {"target": 0.9},
    "f1": {"target": "f1"},
    "confident": {"target": 0.9, "confident": True},
    "paper": {"target": 0.9, "estimator": "paper"},
    "on the audited": {"target": 0.9, "on_audited": True},
}


def holds(interval: Interval | None, truth: float) -> bool:
    return interval is not None and interval.low - 1e-9 <= truth <= interval.high + 1e-9


def agrees(interval: Interval | None, hits: int, trials: int) -> bool:
    """Whether Newcombe's 95% interval for the difference from a held-out share holds 0.

    The held-out quarter is a sample too: for a rare topic it has ten relevant documents.
    """
    if interval is None or not trials:
        return False
    share, (low, high) = hits / trials, binomtest(hits, trials).proportion_ci(method="wilson")
    below = math.hypot(interval.value - interval.low, high - share)
    above = math.hypot(interval.high - interval.value, share - low)
    return -below - 1e-9 <= share - interval.value <= above + 1e-9


def score(
    result: AuditOutcome, prevalence: float, relevant: np.ndarray, flagged: np.ndarray, exact: bool
) -> dict[str, float]:
    """`exact` says that `relevant` and `flagged` are the very documents that were described."""
    hits, found = int((relevant & flagged).sum()), result.prevalence
    row = {
        "labels": result.details.labels,
        "f1": 2 * hits / (relevant.sum() + flagged.sum()),
        "prevalence error": found.value / prevalence - 1,
        "prevalence coverage": holds(found, prevalence),
        "prevalence width": (found.high - found.low) / prevalence,
    }
    for name, trials in (("recall", int(relevant.sum())), ("precision", int(flagged.sum()))):
        interval, share = getattr(result, name), hits / max(trials, 1)
        row[name] = share
        row[f"{name} coverage"] = (
            holds(interval, share) if exact else agrees(interval, hits, trials)
        )
        row[f"{name} coverage, strict"] = holds(interval, share)
        row[f"{name} width"] = interval.high - interval.low if interval else 1
    return row


def trials(
    documents: Sequence[LabelledDocument], watches: Sequence[Watch], seed: int
) -> Iterator[tuple[str, dict[str, float]]]:
    shuffled = random.Random(seed).sample(documents, len(documents))
    held_out, audited = shuffled[: len(shuffled) // 4], shuffled[len(shuffled) // 4 :]
    shared = AuditCorpus([d.text for d in audited], random_keys(len(audited), seed), ["any"])
    held_out_features = shared.ranker.features([d.document for d in held_out])
    for watch in watches:
        corpus = shared.with_seeds([watch.query, *watch.examples])
        truth = np.array([watch.name in d.topics for d in audited])
        held_out_truth = np.array([watch.name in d.topics for d in held_out])
        *_, state = audit_states(corpus, truth.item, 30, seed)
        for name, arguments in CONCLUSIONS.items():
            result, exact = conclude(state, corpus, **arguments), "on_audited" in arguments
            model, threshold = result.classifier.model, result.classifier.threshold
            if exact:
                relevant, scores = truth, corpus.scores(model)[corpus.text_of]
            else:
                relevant, scores = (
                    held_out_truth,
                    result.classifier.score_features(held_out_features),
                )
            yield name, score(result, truth.mean(), relevant, scores >= threshold, exact)


def print_table(rows: dict[str, list[dict[str, float]]]) -> None:
    def line(title: str, key: str, summary) -> None:
        cells = (f"{summary([row[key] for row in own]):16.3f}" for own in rows.values())
        print(f"{title:28}", *cells)

    print(f"{len(rows['default'])} audits".ljust(28), *(f"{name:>16}" for name in rows))
    for key in rows["default"][0]:
        line(key, key, np.median if key.endswith("width") else np.mean)
    line("prevalence error, sd", "prevalence error", np.std)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", help="NAME of NAME.jsonl.xz and NAME.topics.json")
    parser.add_argument("--corpora", type=Path, default=os.environ.get("SCALSTREAM_CORPORA", "."))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    documents = list(read_corpus(options.corpora / f"{options.corpus}.jsonl.xz"))
    watches = read_topics(options.corpora / f"{options.corpus}.topics.json")
    rows = defaultdict(list)
    with threadpool_limits(1):
        for seed in options.seeds:
            for name, row in trials(documents, watches, seed):
                rows[name].append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
