"""Replay labelled corpora, and set our alerts and estimates beside those of other methods.

SCALSTREAM_CORPORA=FOLDER python -m benchmarks.compare [NAME ...] [--encoder default] [--river]
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.audit_quality import holds
from benchmarks.compare_plots import Observation, plot_estimates
from scalstream.config.engine import Watch
from scalstream.encoder import optional_encoder
from scalstream.engine.estimates.curve_job import CurveJob
from scalstream.estimation.evidence import Evidence
from scalstream.estimation.planning import prospects
from scalstream.estimation.threshold import Goal
from scalstream.learning.embeddings import Encoder
from scalstream.messages import Alert, Estimate, Interval, LabelRequest
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scalstream.offline.simulation.replay import StreamReplay, replay_settings

SETTINGS = {
    "cve17": (0.03, 30_000),
    "reuters": (0.10, 10_000),
    "edos": (0.07, 10_000),
    "disasters": (0.05, 12_000),
}
"""The label share and the window. Other corpora get 5% and half of their length."""
FIGURES = ("prevalence", "recall", "precision")
DELAY = 250
_WARM_UP = 0.15
FEWEST_RELEVANT = 10


class Outcome(NamedTuple):
    """Of one topic in one run."""

    alerted: np.ndarray
    labels: int
    estimates: list[tuple[Estimate, Evidence]]


def replayed(
    documents: Sequence[LabelledDocument],
    watches: Sequence[Watch],
    label_share: float,
    window: int,
    seed: int,
    encoder: Encoder | None,
) -> dict[str, Outcome]:
    settings = replay_settings(watches, label_share, window)
    replay = StreamReplay(settings, DELAY, seed, encoder=encoder)
    evidence, finish = [], replay.engine.finish

    def keep_evidence(job: Any, result: Any, now: float) -> None:
        if isinstance(job, CurveJob) and job.with_figures:
            evidence.append(job.evidence)
        finish(job, result, now)

    replay.engine.finish = keep_evidence
    alerts, labels, estimates = defaultdict(set), defaultdict(int), defaultdict(list)
    for message in replay.run(documents):
        if isinstance(message, Alert) and message.trigger == "score":
            alerts[message.watch].add(message.document_id)
        elif isinstance(message, LabelRequest):
            labels[message.watch] += 1
        elif isinstance(message, Estimate):
            estimates[message.watch].append((message, evidence.pop(0)))
    return {
        name: Outcome(np.array([d.id in alerts[name] for d in documents]), labels[name], found)
        for name, found in estimates.items()
    }


def alert_quality(relevant: np.ndarray, alerted: np.ndarray, labels: int) -> dict[str, float]:
    scored = slice(int(_WARM_UP * len(relevant)), None)
    hits = (relevant & alerted)[scored].sum()
    return {
        "recall": hits / relevant[scored].sum(),
        "precision": hits / max(alerted[scored].sum(), 1),
        "alert share": alerted[scored].mean(),
        "label share": labels / len(relevant),
    }


def scored_estimates(outcome: Outcome, window: int) -> Iterator[tuple[Estimate, Evidence]]:
    """The newest of each quarter of a window, counted back from the end."""
    for stop in range(len(outcome.alerted), window - 1, -(window // 4)):
        yield from [
            (estimate, evidence)
            for estimate, evidence in outcome.estimates
            if stop - window // 4 < estimate.documents_seen <= stop
            and estimate.documents >= 0.8 * window
        ][-1:]


def observations(
    outcome: Outcome, relevant: np.ndarray, opinions: np.ndarray | None, window: int, seed: int
) -> Iterator[Observation]:
    """Each method's figures for each scored window. `opinions` are the entropy loop's."""
    random = np.random.default_rng(seed)
    for estimate, evidence in scored_estimates(outcome, window):
        part = slice(estimate.documents_seen - estimate.documents, estimate.documents_seen)
        truth, alerted = relevant[part], outcome.alerted[part]
        if truth.sum() < FEWEST_RELEVANT:
            continue
        hits = (truth & alerted).sum()
        truths = truth.mean(), hits / truth.sum(), hits / max(alerted.sum(), 1)
        labels = round(outcome.labels * len(truth) / len(relevant))
        methods = {
            "scalstream": {name: getattr(estimate, name) for name in FIGURES},
            "Horvitz-Thompson": peers.horvitz_thompson(evidence),
            "The paper's estimator": peers.papers_estimator(evidence),
            "Uniform sample": peers.uniform_sample(truth, alerted, labels, random),
        }
        if opinions is not None:
            guess = opinions[part].mean()
            methods["EntropySampler"] = {"prevalence": Interval(value=guess, low=guess, high=guess)}
        for method, figures in methods.items():
            for name, value in zip(FIGURES, truths, strict=True):
                if name in figures:
                    yield Observation(method, name, value, figures[name])


def beside_plan(outcome: Outcome, relevant: np.ndarray) -> Iterator[tuple[str, float, bool]]:
    """The last window over what `plan` expects of a typical topic, and whether it is in range."""
    estimate, evidence = outcome.estimates[-1]
    prevalence, label_share = relevant[-estimate.documents :].mean(), outcome.labels / len(relevant)
    if prevalence * estimate.documents < FEWEST_RELEVANT or not estimate.recall:
        return

    def sizes(figures: Any, alert_share: float) -> dict[str, float]:
        widths = {name: getattr(figures, name) for name in FIGURES[:2]}
        return {f"{name} width": i.high - i.low for name, i in widths.items()} | {
            "alerts": alert_share
        }

    plans = prospects(estimate.documents, prevalence, label_share, Goal(0.9, confident=False))
    planned = {sort: sizes(plan.figures, plan.alert_share) for sort, plan in plans.items()}
    sent = evidence.documents[evidence.alerted].sum() / estimate.documents
    for name, found in sizes(estimate, sent).items():
        ends = [plan[name] for plan in planned.values()]
        yield name, found / planned["typical"][name], min(ends) <= found <= max(ends)


def print_plans(checks: list[tuple[str, float, bool]]) -> None:
    for name in dict.fromkeys(check[0] for check in checks):
        ratios, in_range = zip(*(check[1:] for check in checks if check[0] == name), strict=True)
        print(
            f"{'plan':11}{name:23} over typical, quartiles",
            np.quantile(ratios, [0.25, 0.5, 0.75]).round(2),
            f" between easy and hard {np.mean(in_range):.2f}",
        )


def print_estimates(seen: list[Observation]) -> None:
    """An absent figure covers nothing, and is as wrong and as wide as its scale."""
    rows = defaultdict(list)
    for method, figure, truth, interval in seen:
        scale = truth if figure == "prevalence" else 1
        error = abs(interval.value - truth) / scale if interval else 1
        width = (interval.high - interval.low) / scale if interval else 1
        rows[figure, method].append((holds(interval, truth), error, width))
    for (figure, method), row in sorted(rows.items(), key=lambda item: item[0][0]):
        covered, errors, widths = zip(*row, strict=True)
        print(
            f"{figure:11}{method:23} coverage {np.mean(covered):.3f}  median error"
            f" {np.median(errors):.3f}  median width {np.median(widths):.3f}  windows {len(row)}"
        )


def compare(
    folder: Path, name: str, seeds: Sequence[int], encoder: Encoder | None, river: bool
) -> list[Observation]:
    documents = list(read_corpus(folder / f"{name}.jsonl.xz"))
    watches = read_topics(folder / f"{name}.topics.json")
    label_share, window = SETTINGS.get(name, (0.05, len(documents) // 2))
    loop = peers.EntropyLoop([document.text for document in documents]) if river else None
    quality, seen, checks = defaultdict(list), [], []
    for seed in seeds:
        outcomes = replayed(documents, watches, label_share, window, seed, encoder)
        for watch in watches:
            ours = outcomes[watch.name]
            relevant = np.array([watch.name in document.topics for document in documents])
            quality["scalstream"].append(alert_quality(relevant, ours.alerted, ours.labels))
            opinions = None
            if loop:
                opinions, spent = loop.run(watch.query, relevant, label_share, DELAY, seed)
                quality["EntropySampler"].append(alert_quality(relevant, opinions >= 0.5, spent))
            seen += observations(ours, relevant, opinions, window, seed)
            checks += beside_plan(ours, relevant)
    print(f"\n{name}: {len(watches)} topics, seeds {list(seeds)}")
    for method, rows in quality.items():
        means = (f"{key} {np.mean([row[key] for row in rows]):.3f}" for key in rows[0])
        print(f"{'alerts':11}{method:23}", *means)
    print_estimates(seen)
    print_plans(checks)
    return seen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(SETTINGS), metavar="NAME")
    parser.add_argument("--corpora", type=Path, default=os.environ.get("SCALSTREAM_CORPORA", "."))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--plots", type=Path, metavar="FOLDER", help="where to write the plots")
    parser.add_argument("--encoder", default="none")
    parser.add_argument("--river", action="store_true", help="also run river's own loop")
    options = parser.parse_args()
    encoder = optional_encoder(options.encoder)
    with threadpool_limits(1):
        for name in options.names:
            seen = compare(options.corpora, name, options.seeds, encoder, options.river)
            if options.plots:
                plot_estimates(seen, name, options.plots / f"estimates-{name}.png")


if __name__ == "__main__":
    main()
