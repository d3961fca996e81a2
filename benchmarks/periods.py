"""Do a report's intervals hold, and how often does it call a change?

python -m benchmarks.periods [--seeds 60] [--label-share 0.1] [--per-week 10000]
SCALSTREAM_CORPORA=FOLDER python -m benchmarks.periods --corpus cve17

Each run is the real engine, with its periods in a real state file.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from random import Random
from statistics import fmean, median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.streams import QUERY, WATCH, stream
from scalstream.config.engine import Settings, Watch
from scalstream.engine.state.records import Changes
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scalstream.offline.simulation.replay import StreamReplay, replay_settings
from scalstream.offline.simulation.scorecard import Scorecard
from scalstream.periods.calendar import LocalTime
from scalstream.periods.reporting import PeriodReporter, ReportRequest
from scalstream.report.document import Truth
from scalstream.report.period_words import direction
from scalstream.report.periods import WatchPeriods
from scalstream.store.writer import DaemonChanges, Store

Scores = dict[str, list[float]]

_FIGURES = "prevalence", "recall", "precision"
_FEWEST_RELEVANT = 10
_MONDAY = 1_767_571_200.0


def reported(
    settings: Settings, documents: Iterable[LabelledDocument], seed: int, delay: int
) -> Iterator[tuple[WatchPeriods, list[Truth]]]:
    """Each watch's weeks, and what each should have said."""
    card = Scorecard()
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder) / "s.db")) as store:
        store._db.execute("PRAGMA synchronous = OFF")

        def keep(changes: Changes) -> None:
            saved = [record for record in changes.saved if record.kind in ("watch", "case")]
            store.commit(Changes(saved=saved, periods=changes.periods), DaemonChanges())

        replay = StreamReplay(settings, delay, seed, keep=keep)
        list(card.record_messages(replay.run(card.record_documents(documents))))
        wanted = ReportRequest(LocalTime.named("UTC", replay.now + 86400), "week", since="1980")
        for watch in PeriodReporter(store.path, settings).report(wanted).watches:
            ends = np.cumsum([0, *(period.documents for period in watch.periods)]).tolist()
            assert ends[-1] == card.documents
            yield watch, [card.truth(watch.watch, *span) for span in pairwise(ends)]


def scored(watch: WatchPeriods, truths: list[Truth], scores: Scores) -> None:
    """Periods with few relevant documents are left out, as in the other benchmarks."""
    before = None
    for period, truth in zip(watch.periods, truths, strict=True):
        if (truth.prevalence or 0) * period.documents < _FEWEST_RELEVANT:
            before = None
            continue
        for name, true in truth._asdict().items():
            if true is not None and (figure := getattr(period, name)):
                scores[f"{name}_coverage"].append(figure.low - 1e-9 <= true <= figure.high + 1e-9)
        if figure := period.prevalence:
            scores["prevalence_width"].append((figure.high - figure.low) / truth.prevalence)
        for name in _FIGURES if before and period.change else ():
            old, new = getattr(before, name), getattr(truth, name)
            is_ratio = name == "prevalence"
            change = getattr(period.change, f"{name}_{'ratio' if is_ratio else 'difference'}")
            if change and None not in (old, new):
                true, none = (new / old, 1) if is_ratio else (new - old, 0)
                wrong = direction(change, none) == ("fell" if true > none else "rose")
                scores[f"{name}_called_the_wrong_way"].append(wrong)
                scores[f"{name}_change_coverage"].append(change.low <= true <= change.high)
        before = truth


def scenario(
    seeds: Iterable[int], per_week: int, label_share: float, window: int, prevalence: float = 0.01
) -> Scores:
    """Three steady weeks, and a fourth with twice as much. A fifth of what is relevant is faint."""

    def shares(places: np.ndarray) -> dict[str, np.ndarray]:
        share = np.where(places < 3 * per_week, prevalence, 2 * prevalence)
        return {"known": 0.8 * share, "faint": 0.2 * share}

    scores: Scores = defaultdict(list)
    settings = replay_settings([Watch(name=WATCH, query=QUERY)], label_share, window)
    for seed in seeds:
        documents = stream(4 * per_week, shares, seed, per_week / 7)
        ((watch, truths),) = reported(settings, documents, seed, 250)
        scored(watch, truths, scores)
        calls = [direction(period.change.prevalence_ratio, 1) for period in watch.periods[1:]]
        # The model learns most in the first week, which must not pass for a change.
        scores["called_while_learning"].append(calls[0] is not None)
        scores["called_when_steady"].append(calls[1] is not None)
        scores["doubling_found"].append(calls[2] == "rose")
    return scores


def on_corpus(
    name: str,
    topics: int,
    documents: int,
    per_week: int,
    label_share: float,
    machine_share: float | None,
) -> Scores:
    """Its times are replaced by an even pace, so that each week has `per_week` documents."""
    folder, scores = Path(os.environ["SCALSTREAM_CORPORA"]), defaultdict(list)
    listed = read_topics(folder / f"{name}.topics.json")
    watches = listed[:: max(len(listed) // topics, 1)][:topics]
    corpus = islice(read_corpus(folder / f"{name}.jsonl.xz"), documents)
    paced = (d._replace(time=_MONDAY + n * 7 * 86400 / per_week) for n, d in enumerate(corpus))
    settings = replay_settings(watches, label_share, per_week, machine_share=machine_share)
    judged = (_with_machine_topics(each, watches) for each in paced) if machine_share else paced
    for watch, truths in reported(settings, judged, 0, 250):
        scored(watch, truths, scores)
    return scores


def _with_machine_topics(document: LabelledDocument, watches: list[Watch]) -> LabelledDocument:
    """The simulated machine finds 85%, and errs on 3% of the rest."""
    chance = Random(document.text).random
    said = [w.name for w in watches if chance() < (0.85 if w.name in document.topics else 0.03)]
    return document._replace(machine_topics=frozenset(said))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--per-week", type=int, default=10_000)
    parser.add_argument("--label-share", type=float, default=0.1)
    parser.add_argument("--corpus", help="In place of the synthetic stream.")
    parser.add_argument("--topics", type=int, default=8)
    parser.add_argument("--documents", type=int, default=40_000)
    parser.add_argument("--machine-share", type=float, help="With a corpus.")
    given = parser.parse_args()
    sizes = given.per_week, given.label_share
    if given.corpus:
        scores = on_corpus(given.corpus, given.topics, given.documents, *sizes, given.machine_share)
    else:
        scores = scenario(range(given.seeds), *sizes, window=2 * given.per_week)
    for figure, values in sorted(scores.items()):
        mean = median(values) if "width" in figure else fmean(values)
        print(f"{figure:32} {mean:.3f} of {len(values)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
