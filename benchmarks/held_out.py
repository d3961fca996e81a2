"""Fit the curve's priors on all corpora but one, and score its intervals on that one, for each.

SCALSTREAM_CORPORA=FOLDER python -m benchmarks.held_out [NAME ...] [--encoder default]

It ends with the priors fitted on all of them, as for scalstream/estimation/shapes.py.
"""

import argparse
import os
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.compare import DELAY, FEWEST_RELEVANT, SETTINGS
from benchmarks.shapes import FIGURES, Window, fit_shapes, score_shapes
from scalstream.config.engine import Watch
from scalstream.encoder import optional_encoder
from scalstream.engine.estimates.curve_job import CurveJob
from scalstream.learning.embeddings import Encoder
from scalstream.messages import Estimate
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scalstream.offline.simulation.replay import StreamReplay, replay_settings
from scalstream.offline.simulation.scorecard import Scorecard

_FITTED, _SCORED = 40, 120
"""The most windows of a corpus. Neighbours share nine tenths of their documents."""


def windows_of(
    documents: Sequence[LabelledDocument],
    watches: Sequence[Watch],
    settings: tuple[float, int],
    seed: int,
    encoder: Encoder | None = None,
) -> list[Window]:
    """Every full window with enough relevant documents, topic by topic."""
    replay = StreamReplay(replay_settings(watches, *settings), DELAY, seed, encoder=encoder)
    relevant_ids, finish, fitted = defaultdict(list), replay.engine.finish, deque()
    for document in documents:
        for topic in document.topics:
            relevant_ids[topic].append(document.id)

    def note_truth(job, result, now):
        if isinstance(job, CurveJob) and job.with_figures:
            parts, evidence = replay.engine._parts, job.evidence
            window, topic = parts.sample.window, parts.watches.all[job.watch].settings.name
            newest = window.newest_period
            ages = {n: newest - window.period_of(each) for n, each in window.slices.items()}
            held = filter(None, map(parts.sample.named, relevant_ids[topic]))
            counts = Counter((ages[each.slice], each.cell_for(job.watch)) for each in held)
            rows = zip(evidence.ages.tolist(), evidence.cells.tolist(), strict=True)
            fitted.append((evidence, np.array([counts[row] for row in rows], float)))
        finish(job, result, now)

    replay.engine.finish, card, found = note_truth, Scorecard(), defaultdict(list)
    for message in card.record_messages(replay.run(card.record_documents(documents))):
        if isinstance(message, Estimate):
            known, truth = fitted.popleft(), card.truth_of(message)
            is_full = message.documents >= 0.8 * settings[1]
            if is_full and truth.prevalence * message.documents >= FEWEST_RELEVANT:
                figures = truth.prevalence, truth.recall, truth.precision or 0
                found[message.watch].append(Window(*known, *figures))
    return [window for own in found.values() for window in own]


def spread(windows: Sequence[Window], most: int) -> list[Window]:
    places = np.unique(np.linspace(0, len(windows) - 1, most).round().astype(int))
    return [windows[at] for at in places]


def print_held_out(corpora: dict[str, list[Window]]) -> None:
    print(f"{'Left out':12}", *(f"{name + ': coverage, error, width':38}" for name in FIGURES))
    for name, windows in corpora.items():
        others = [spread(own, _FITTED) for other, own in corpora.items() if other != name]
        scores = np.reshape(
            list(score_shapes(spread(windows, _SCORED), fit_shapes(others)).values()), (3, 3)
        )
        print(
            f"{name:12}", *(f"{f'{c:.2f}  {e:+.3f}  {w:.3f}':38}" for c, e, w in scores), flush=True
        )
    print(fit_shapes([spread(own, _FITTED) for own in corpora.values()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=list(SETTINGS), metavar="NAME")
    parser.add_argument("--corpora", type=Path, default=os.environ.get("SCALSTREAM_CORPORA", "."))
    parser.add_argument("--seed", type=int, default=4)
    parser.add_argument("--encoder", default="none")
    options = parser.parse_args()
    if len(options.names) < 2:
        parser.error("name at least two corpora")
    corpora, encoder = {}, optional_encoder(options.encoder)
    with threadpool_limits(1):
        for name in options.names:
            documents = list(read_corpus(options.corpora / f"{name}.jsonl.xz"))
            watches = read_topics(options.corpora / f"{name}.topics.json")
            settings = SETTINGS.get(name, (0.05, len(documents) // 2))
            corpora[name] = windows_of(documents, watches, settings, options.seed, encoder)
        print_held_out(corpora)


if __name__ == "__main__":
    main()
