"""A small team on a large synthetic stream: the real engine, on a simulated clock.

python -m benchmarks.office_hours [--per-day 2000000] [--weeks 4]

Three simulated reviewers lease requests for an hour each on weekdays. Threats are twice as common
at the weekend, so estimates that neglected it would come out low. It prints a line for each day,
and the figures so far after each week.
"""

import argparse
import gc
import json
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from statistics import fmean, median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.streams import QUERY, WATCH, stream
from scalstream.config.engine import Settings
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Estimate, Label, Message
from scalstream.offline.simulation.reviewers import Habits, SimulatedReviewer
from scalstream.text.document import Document

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MONDAY = 1_767_571_200  # 00:00 UTC
_SITTINGS = {9: "first", 13: "second", 16: "third"}
_SPARE_CAPACITY = 1.2
_HABITS = Habits(slip=0.005, skip=0.03)
_SPLICED = 20
_POOL = 50_000


class Source:
    """One document in twenty is made afresh. The rest splice two stock halves, which is faster."""

    def __init__(self, per_day: int, prevalence: float, seed: int) -> None:
        def shares(places: np.ndarray) -> dict[str, np.ndarray]:
            weekend = places * _SPLICED // per_day % 7 >= 5
            return {"known": _SPLICED * prevalence * (1 + weekend)}

        self._fresh = stream(10**12, shares, seed)
        self._random = np.random.default_rng(seed)
        stock = stream(min(per_day, _POOL), lambda places: {}, seed + 1)
        self._halves = np.array([" ".join(d.text.split()[:10]) + " " for d in stock], object)
        self.sent = 0
        self.relevant: list[int] = []

    def take(self, count: int, now: float) -> list[Arrival]:
        first, second = self._halves[self._random.integers(len(self._halves), size=(2, count))]
        texts, places = (first + second).tolist(), range(self.sent, self.sent + count)
        fresh = places[-self.sent % _SPLICED :: _SPLICED]
        for place, document in zip(fresh, islice(self._fresh, len(fresh)), strict=True):
            texts[place - self.sent] = document.text
            if document.topics:
                self.relevant.append(place)
        self.sent += count
        return list(map(Arrival, map(Document, map(str, places), texts), [now] * count, places))

    def relevant_among(self, start: int, end: int) -> list[int]:
        return self.relevant[bisect_left(self.relevant, start) : bisect_left(self.relevant, end)]


@dataclass
class Diary:
    verdicts: list[tuple[float, int]] = field(default_factory=list)
    """When each was given, and on which document."""
    mornings: list[int] = field(default_factory=list)
    """The requests waiting at 09:00 on each day."""
    evenings: list[int] = field(default_factory=list)
    audits: dict[str, list[float]] = field(default_factory=dict)
    """When each began and, if it did, ended."""
    audit_results: list[Estimate] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    caught: set[int] = field(default_factory=set)


class Office:
    def __init__(
        self, per_day: int, labels_per_day: int = 300, prevalence: float = 0.001, seed: int = 0
    ) -> None:
        settings = Settings(
            watches=[{"name": WATCH, "query": QUERY}],
            estimate_every="never",
            budget={"labels_per_day": labels_per_day, "office_hours": "mon-fri 09:00-17:00"},
            audit={"every": "1w", "on_drift": False},
        )
        self._engine = Engine(settings, f"office {seed}".encode(), keep_state=False)
        self._host, self._source = InlineHost(self._engine), Source(per_day, prevalence, seed)
        self._per_day, self._budget = per_day, labels_per_day
        self._turns = round(_SPARE_CAPACITY * labels_per_day / len(_SITTINGS))
        self._people = {hour: SimulatedReviewer(_HABITS, 100 * seed + hour) for hour in _SITTINGS}
        self._now, self.diary = float(MONDAY), Diary()

    def run(self, days: int) -> None:
        """Go on for so many days."""
        start = round(self._now - MONDAY) // HOUR
        for hour in range(start, start + 24 * days):
            if hour % 24 in (9, 17):
                piles = self.diary.mornings if hour % 24 == 9 else self.diary.evenings
                piles.append(self._engine.status(self._now).watches[0].labels_pending)
            sitting = hour // 24 % 7 < 5 and hour % 24 in _SITTINGS
            steps = self._turns if sitting else 1 + self._per_day // 500_000
            for step in range(1, steps + 1):
                self._flow(MONDAY + HOUR * (hour + step / steps))
                if sitting:
                    self._judge(hour % 24)

    def progress(self) -> str:
        status = self._engine.status(self._now).watches[0]
        return (
            f"{self.diary.mornings[-1]} waiting at 09:00, {self.diary.evenings[-1]} at 17:00;"
            f" {len(self.diary.verdicts)} answered of {status.labels_requested};"
            f" {status.audits_completed} audits done"
        )

    def figures(self) -> dict[str, object]:
        diary, status = self.diary, self._engine.status(self._now).watches[0]
        weeks = np.bincount([int(at - MONDAY) // WEEK for at, _ in diary.verdicts])
        weekend = [place // self._per_day % 7 >= 5 for _, place in diary.verdicts]
        return {
            "documents": self._source.sent,
            "budget": 5 * self._budget * len(weeks),
            "requested": status.labels_requested,
            "answered": len(diary.verdicts),
            "answered_by_week": weeks.tolist(),
            "expired": status.labels_expired,
            "waiting_on_friday_evening": diary.evenings[4::7],
            "waiting_on_monday_morning": diary.mornings[7::7],
            "waiting_on_monday_evening": diary.evenings[7::7],
            "most_waiting_on_another_morning": max(
                pile for day, pile in enumerate(diary.mornings) if 0 < day % 7 < 5
            ),
            "audits_begun": len(diary.audits),
            "days_of_finished_audits": [
                round((times[1] - times[0]) / DAY, 1)
                for times in diary.audits.values()
                if times[1:]
            ],
            "audits": [self._describe(result) for result in diary.audit_results],
            "weekend_share_of_verdicts": round(fmean(weekend), 3),
            **dict(self._accuracy()),
        }

    def _describe(self, result: Estimate) -> str:
        end, details, found = result.documents_seen, result.audit, result.prevalence
        start = round((result.window_start.timestamp() - MONDAY) * self._per_day / DAY)
        truth = len(self._source.relevant_among(start, end)) / (end - start)
        said = f"{found.value:.3%} ({found.low:.3%} to {found.high:.3%})" if found else "unknown"
        return (
            f"{details.outcome}: N {result.documents}, n {details.subsample},"
            f" {details.labels} verdicts, prevalence {said}, truly {truth:.3%}"
        )

    def _accuracy(self) -> Iterator[tuple[str, float]]:
        """Of the stream's estimates after the first week."""
        ratios, covered, recalls = [], {"prevalence": [], "recall": []}, []
        for estimate in self.diary.estimates:
            end = estimate.documents_seen
            if end >= 7 * self._per_day and estimate.prevalence and estimate.recall:
                relevant = self._source.relevant_among(end - estimate.documents, end)
                prevalence = len(relevant) / estimate.documents
                recalls.append(fmean(place in self.diary.caught for place in relevant))
                ratios.append(estimate.prevalence.value / prevalence)
                for name, truth in ("prevalence", prevalence), ("recall", recalls[-1]):
                    interval = getattr(estimate, name)
                    covered[name].append(interval.low <= truth <= interval.high)
        yield "estimates", len(ratios)
        if ratios:
            yield "median_prevalence_over_truth", round(median(ratios), 3)
            yield "median_true_recall", round(median(recalls), 3)
            yield from (
                (f"{name}_coverage", round(fmean(held), 2)) for name, held in covered.items()
            )

    def _flow(self, until: float) -> None:
        self._now = until
        due = int((until - MONDAY) * self._per_day / DAY) - self._source.sent
        self._engine.ingest(self._source.take(due, until), until)
        for message in self._host.settle(until, watermark=until).messages:
            self._note(message)
        if audit := self._engine.status(until).watches[0].audit:
            self.diary.audits.setdefault(audit.id, [until])

    def _note(self, message: Message) -> None:
        if isinstance(message, Alert) and message.trigger == "score":
            if self._is_relevant(place := int(message.document_id)):
                self.diary.caught.add(place)
        elif isinstance(message, Estimate) and message.kind == "stream":
            self.diary.estimates.append(message)
        elif isinstance(message, Estimate):
            next(reversed(self.diary.audits.values())).append(self._now)
            self.diary.audit_results.append(message)

    def _judge(self, hour: int) -> None:
        """Like the review page, which holds the next documents ready."""
        name = _SITTINGS[hour]
        for request in self._engine.lease(name, 3, self._now)[:1]:
            place = int(request.document_id)
            verdict = self._people[hour].judge(self._is_relevant(place), request.text)
            label = Label(request_id=request.id, verdict=verdict, reviewer=name)
            self._engine.label_all([label], self._now)
            self.diary.verdicts.append((self._now, place))

    def _is_relevant(self, place: int) -> bool:
        return bool(self._source.relevant_among(place, place + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--per-day", type=int, default=2_000_000, help="documents")
    parser.add_argument("--weeks", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    office = Office(options.per_day, seed=options.seed)
    gc.set_threshold(100_000)  # millions of short-lived tuples, and no cycles among them
    with threadpool_limits(1):
        for day in range(1, 7 * options.weeks + 1):
            office.run(days=1)
            print(f"day {day}: {office.progress()}", flush=True)
            if day % 7 == 0:
                print(json.dumps(office.figures(), indent=1), flush=True)


if __name__ == "__main__":
    main()
