"""Streams that go wrong, each a seeded run of the real engine on a synthetic stream.

python -m benchmarks.scenarios [NAME ...] [--seeds 10]
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.streams import QUERY, WATCH, Shares, stream
from scalstream.config.engine import Watch
from scalstream.messages import Estimate, Interval
from scalstream.offline.simulation.replay import Judge, StreamReplay, faultless, replay_settings
from scalstream.offline.simulation.scorecard import Scorecard
from scalstream.status import WatchStatus

Figures = dict[str, list[float]]
"""Observations, to be averaged over seeds."""

WINDOW = 20_000
_STEPS_IN_A_WINDOW = 50
_DAYS_IN_A_WINDOW = 5


@dataclass
class Run:
    window: int
    card: Scorecard = field(default_factory=Scorecard)
    statuses: dict[int, WatchStatus] = field(default_factory=dict)
    """By the number of documents seen."""

    def estimates(self, kind: str = "stream") -> list[Estimate]:
        """Those after the first window."""
        return [
            e for e in self.card.estimates if e.kind == kind and e.documents_seen >= self.window
        ]

    def figures(self) -> Figures:
        figures: Figures = defaultdict(list)
        for estimate in self.estimates():
            truth = self.card.truth_of(estimate)
            figures["withheld"].append(estimate.withheld is not None)
            for name, value in truth._asdict().items():
                if (interval := getattr(estimate, name)) and value is not None:
                    figures[f"{name}_coverage"].append(_holds(interval, value))
            missed = round(truth.prevalence * estimate.documents * (1 - (truth.recall or 0)))
            figures["bound_coverage"].append(missed <= estimate.missed_at_most)
        for audit in self.estimates("audit"):
            truth = self.card.truth_of(audit)  # the reservoir holds the whole window
            figures["audit_prevalence_coverage"].append(_holds(audit.prevalence, truth.prevalence))
            figures["audit_live_recall_coverage"].append(_holds(audit.live_recall, truth.recall))
        overall = self.card.truth(WATCH, self.window, self.card.documents)
        for name in ("recall", "precision"):
            figures[name] += [value for value in [getattr(overall, name)] if value is not None]
        return figures


def _holds(interval: Interval | None, truth: float) -> bool:
    return interval is not None and interval.low - 1e-9 <= truth <= interval.high + 1e-9


def play(
    shares: Shares,
    seed: int,
    window: int,
    *,
    windows: float = 3,
    label_share: float = 0.03,
    delay: int | None = None,
    judge: Judge = faultless,
    audit_every: int = 0,
    second_opinions: bool = False,
    cap: int | None = None,
) -> Run:
    watch = Watch(name=WATCH, query=QUERY, max_alerts_per_day=cap)
    settings = replay_settings([watch], label_share, window, audit_every, second_opinions)
    replay, run = StreamReplay(settings, delay or window // 100, seed, judge), Run(window)
    size = int(windows * window)
    documents = run.card.record_documents(stream(size, shares, seed, window / _DAYS_IN_A_WINDOW))
    while run.card.documents < size:
        list(run.card.record_messages(replay.feed(islice(documents, window // _STEPS_IN_A_WINDOW))))
        run.statuses[run.card.documents] = replay.engine.status(replay.now).watches[0]
    list(run.card.record_messages(replay.finish()))
    return run


def _steady(places: np.ndarray) -> dict[str, float]:
    return {"known": 0.01}


def burst(seed: int, window: int) -> Figures:
    """A known kind goes from 0.2% to 20% for a twentieth of the window."""
    start = int(1.53 * window)
    end = start + window // 20
    run = play(lambda at: {"known": np.where((start <= at) & (at < end), 0.2, 0.002)}, seed, window)
    within = run.card.truth(WATCH, start, end)
    return run.figures() | {"burst_recall": [within.recall], "burst_precision": [within.precision]}


def new_kind(seed: int, window: int) -> Figures:
    """A kind that shares few words with the known one grows as common, over a fifth of a window."""
    start = int(1.5 * window)
    run = play(
        lambda at: {"known": 0.01, "new": 0.01 * np.clip(5 * (at - start) / window, 0, 1)},
        seed,
        window,
        windows=4,
        audit_every=100 * window,
    )
    before = [status for at, status in run.statuses.items() if at <= start][-1]
    after = {at: status for at, status in run.statuses.items() if at > start}
    usual = before.stream_estimate.recall.value
    signalled = [at for at, status in after.items() if status.drift_signals > before.drift_signals]
    recalls = {at: run.card.truth(WATCH, at - window // 5, at).recall for at in after}
    steps = {
        "fall_seen": [
            at for at, s in after.items() if s.stream_estimate.recall.value < usual - 0.05
        ],
        "drift_signal": signalled,
        "early_audit": [at for at in signalled if after[at].audit],
        "recovery": [
            at for at in after if at > min(recalls, key=recalls.get) and recalls[at] >= 0.85
        ],
    }
    figures = run.figures() | {
        "false_signals": [before.drift_signals],
        "lowest_recall": [min(recalls.values())],
    }
    for step, moments in steps.items():
        figures[step] = [bool(moments)]
        figures[f"documents_to_{step}"] = [at - start for at in moments[:1]]
    return figures


def fat_tail(seed: int, window: int) -> Figures:
    """Half of what is relevant has hardly a word to tell it by."""
    return play(lambda at: {"known": 0.01, "faint": 0.01}, seed, window).figures()


def near_chance(seed: int, window: int) -> Figures:
    """All of it is like that."""
    run = play(lambda at: {"faint": 0.02}, seed, window)
    notes = [" ".join(s.notes) for at, s in run.statuses.items() if at >= window]
    return run.figures() | {"status_says_so": ["What would help" in each for each in notes]}


def no_forerunner(seed: int, window: int) -> Figures:
    """Nothing is there, and then it is 20% of the stream for a fifth of the window."""
    start = int(1.53 * window)
    end = start + window // 5
    run = play(lambda at: {"known": 0.2 * ((start <= at) & (at < end))}, seed, window, windows=2.4)
    before_verdicts = run.card.truth(WATCH, start, start + window // 100)
    return run.figures() | {
        "event_recall": [run.card.truth(WATCH, start, end).recall],
        "recall_before_verdicts": [before_verdicts.recall],
        "surges": [run.statuses[run.card.documents].events.get("surge", 0)],
    }


def very_rare(seed: int, window: int) -> Figures:
    """Prevalence 0.01%, a window of 50 times the usual and a 0.1% label share."""
    run = play(
        lambda at: {"known": 1e-4}, seed, 50 * window, windows=2, label_share=0.001, delay=2000
    )
    unclear = [
        e for e in run.estimates() if e.recall and e.recall.low <= 0.65 < 0.9 <= e.recall.high
    ]
    return run.figures() | {
        "prior_dominated": [e.prior_dominated for e in run.estimates()],
        "says_so_when_unclear": [e.prior_dominated and bool(e.warnings) for e in unclear],
    }


def nothing_there(seed: int, window: int) -> Figures:
    run = play(lambda at: {}, seed, window, windows=2)
    alerts = run.statuses[run.card.documents].alerts["score"]
    return run.figures() | {
        "alert_share": [alerts / run.card.documents],
        "recall_given": [e.recall is not None for e in run.estimates()],
        "prevalence_at_most": [e.prevalence.high for e in run.estimates()],
    }


def _flood(kind: str) -> Callable[[int, int], Figures]:
    def flood(seed: int, window: int) -> Figures:
        """One text is 30% of the stream for a fifth of the window."""
        run = play(
            lambda at: {"known": 0.01, kind: 0.3 * (abs(at - 1.55 * window) < window / 10)},
            seed,
            window,
        )
        return run.figures() | {"label_share": [run.card.requests[WATCH] / run.card.documents]}

    return flood


def unanswered(seed: int, window: int) -> Figures:
    """30% of requests are never answered."""
    random = np.random.default_rng(seed)
    return play(
        _steady,
        seed,
        window,
        judge=lambda truth: None if random.random() < 0.3 else faultless(truth),
        audit_every=2 * window,
    ).figures()


def late(seed: int, window: int) -> Figures:
    """Answers come a fifth of a window late."""
    return play(_steady, seed, window, delay=window // 5, audit_every=2 * window).figures()


def slips(seed: int, window: int) -> Figures:
    """1% of verdicts are wrong, and second opinions are on."""
    random = np.random.default_rng(seed)
    return play(
        _steady,
        seed,
        window,
        judge=lambda truth: faultless(truth != (random.random() < 0.01)),
        audit_every=2 * window,
        second_opinions=True,
    ).figures()


def alert_cap(seed: int, window: int) -> Figures:
    """The cap is half the number of relevant documents."""
    cap = round(0.005 * window / _DAYS_IN_A_WINDOW)
    run = play(_steady, seed, window, cap=cap)
    statuses = [status for at, status in run.statuses.items() if at >= window]
    sent = [
        status.alerts["score"] for status in statuses[:: _STEPS_IN_A_WINDOW // _DAYS_IN_A_WINDOW]
    ]
    return run.figures() | {
        "busiest_day_over_cap": [np.diff(sent).max() / cap],
        "status_says_so": [any("under the cap" in note for note in s.notes) for s in statuses],
    }


SCENARIOS: dict[str, Callable[[int, int], Figures]] = {
    "burst": burst,
    "new-kind": new_kind,
    "fat-tail": fat_tail,
    "near-chance": near_chance,
    "no-forerunner": no_forerunner,
    "very-rare": very_rare,
    "nothing-there": nothing_there,
    "relevant-flood": _flood("relevant copy"),
    "irrelevant-flood": _flood("irrelevant copy"),
    "unanswered": unanswered,
    "late": late,
    "slips": slips,
    "alert-cap": alert_cap,
}


def measure(name: str, seeds: range, window: int = WINDOW) -> dict[str, float]:
    pooled: Figures = defaultdict(list)
    with threadpool_limits(1):
        for seed in seeds:
            for figure, observations in SCENARIOS[name](seed, window).items():
                pooled[figure] += observations
    return {figure: round(fmean(values), 4) for figure, values in pooled.items() if values}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=10, help="how many runs of each")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.names or SCENARIOS:
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        print(name, json.dumps(measure(name, seeds)), flush=True)


if __name__ == "__main__":
    main()
