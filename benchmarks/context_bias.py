"""What reviewers who grow stricter after rich stretches do to an audit. They are simulated.

    SCALSTREAM_CORPORA=FOLDER python -m benchmarks.context_bias cve17

The real engine runs a watch and one audit with a faultless reviewer. The same documents are then
judged again by strict reviewers, in S-CAL's own order and in the order that the queue served
them. The sample and the alerts stay the same, so a shift in a figure is the verdicts' doing.
"""

import argparse
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from scalstream.config.engine import Settings, Watch
from scalstream.engine.audits.jobs import AuditJob, Conclusion
from scalstream.engine.core import Engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Label, LabelRequest
from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scalstream.offline.simulation.replay import faultless
from scalstream.offline.simulation.reviewers import PAPER_STRICTNESS, Habits, SimulatedReviewer
from scalstream.text.counts import count_words
from scalstream.text.document import Document

_DAY = 86_400
_DAYS_BEFORE_THE_AUDIT = 7
_AUDIT_SHARE = 0.4


class Watched:
    """One reviewer empties the queue once a day, until the first audit has ended."""

    def __init__(self, watch: Watch, labels_per_day: int, subsample: int, seed: int) -> None:
        settings = Settings(
            watches=[watch],
            estimate_every="never",
            budget={"labels_per_day": labels_per_day, "second_opinions": False},
            audit={
                "every": f"{_DAYS_BEFORE_THE_AUDIT}d",
                "on_drift": False,
                "subsample": subsample,
                "budget_share": _AUDIT_SHARE,
            },
        )
        self._engine = Engine(settings, f"context {seed}".encode(), keep_state=False)
        self._watch, self._now = watch.name, 0.0
        self._cache: dict[str, Any] = {}
        self._audited: list[str] = []
        self._conclusion: AuditJob | None = None
        self._served: list[LabelRequest] = []
        self._relevant: set[str] = set()

    def run(self, documents: Iterable[LabelledDocument], per_day: int) -> None:
        stream, sent = iter(documents), 0
        while not self._conclusion:
            for _ in range(10):
                self._now += _DAY / 10
                batch = list(islice(stream, per_day // 10))
                if not batch:
                    raise ValueError("the documents ran out before the audit ended")
                self._relevant |= {each.id for each in batch if self._watch in each.topics}
                arrivals = [
                    Arrival(Document(d.id, d.text), self._now, sent + n)
                    for n, d in enumerate(batch)
                ]
                self._engine.ingest(arrivals, self._now)
                sent += len(batch)
                self._settle()
            while requests := self._engine.lease("reviewer", 3, self._now):
                self._served.append(requests[0])
                self._label(requests[0], requests[0].document_id in self._relevant)
                self._settle()

    def shifts(self, teams: int, strictness: float = PAPER_STRICTNESS) -> dict[str, np.ndarray]:
        """The mean shift in recall, and the relative one in prevalence, for each order."""
        assert self._conclusion
        served = _fingerprints([request.text for request in self._served])
        truth = {
            text: request.document_id in self._relevant
            for text, request in zip(served, self._served, strict=True)
        }
        positions = [at for past in self._conclusion.state.history for at in past.asked]
        asked = dict(
            zip(positions, _fingerprints([self._audited[at] for at in positions]), strict=True)
        )

        def audit(verdicts: dict[int, bool]) -> tuple[float, float]:
            job = self._conclusion
            step = replace(job.step, verdicts={at: verdicts[text] for at, text in asked.items()})
            fields = replace(job, step=step).run(self._cache)
            return fields["live_recall"].value, fields["prevalence"].value

        def stream(verdicts: dict[int, bool]) -> tuple[float, float]:
            for text, request in zip(served, self._served, strict=True):
                self._label(request, verdicts[text])
            self._engine.publish_estimates(self._now)
            self._run_jobs()
            estimate = self._engine.status(self._now).watches[0].stream_estimate
            return estimate.recall.value, estimate.prevalence.value

        def judged(order: list[int]) -> Iterator[dict[int, bool]]:
            for team in range(teams):  # each doubts other texts
                person = SimulatedReviewer(Habits(strictness=strictness), team)
                yield {t: person.judge(truth[t], f"{team} {t}") == "relevant" for t in order}

        # No queue could serve this order. It shows what is left when order plays no part.
        shuffled = [served[at] for at in np.random.default_rng(0).permutation(len(served))]
        shifts = {}
        for name, figures, order in (
            ("audit in S-CAL's order", audit, list(asked.values())),
            ("audit, blended", audit, served),
            ("stream, blended", stream, served),
            ("audit, all weeks shuffled", audit, shuffled),
            ("stream, all weeks shuffled", stream, shuffled),
        ):
            fair, strict = figures(truth), np.mean(list(map(figures, judged(order))), axis=0)
            shifts[name] = np.array([strict[0] - fair[0], strict[1] / fair[1] - 1])
        return shifts

    def _label(self, request: LabelRequest, relevant: bool) -> None:
        label = Label(request_id=request.id, verdict=faultless(relevant), reviewer="reviewer")
        self._engine.label_all([label], self._now)

    def _settle(self) -> None:
        self._engine.tick(self._now, self._now)
        self._run_jobs()
        self._engine.drain()

    def _run_jobs(self) -> None:
        while jobs := self._engine.new_jobs():
            for job in jobs:
                if isinstance(job, AuditJob) and not self._conclusion:
                    if chunk := job.chunk:
                        self._audited = self._audited[: chunk.first] + [
                            d.text for d in chunk.documents
                        ]
                    self._conclusion = job if isinstance(job.step, Conclusion) else None
                self._engine.finish(job, job.run(self._cache), self._now)


def _fingerprints(texts: list[str]) -> list[int]:
    return count_words(texts).fingerprints.tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", help="a name in the folder SCALSTREAM_CORPORA")
    parser.add_argument("--every", type=int, default=1, help="take one topic in so many")
    parser.add_argument("--teams", type=int, default=8, help="times that each order is judged")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = Path(os.environ["SCALSTREAM_CORPORA"])
    documents = list(read_corpus(folder / f"{options.corpus}.jsonl.xz"))
    rows = []
    with threadpool_limits(1):
        for watch in read_topics(folder / f"{options.corpus}.topics.json")[:: options.every]:
            watched = Watched(watch, labels_per_day=150, subsample=20, seed=options.seed)
            watched.run(documents, per_day=3000)
            shifts = watched.shifts(options.teams)
            rows.append(list(shifts.values()))
            print(watch.name, np.round(100 * np.array(rows[-1]), 1).tolist(), flush=True)
    table = 100 * np.array(rows)
    errors = table.std(axis=0, ddof=1) / np.sqrt(len(table))
    for name, mean, error, size in zip(
        shifts, table.mean(0), errors, abs(table).mean(0), strict=True
    ):
        print(
            f"{name}: recall {mean[0]:+.1f} ± {error[0]:.1f} points ({size[0]:.1f} unsigned),"
            f" prevalence {mean[1]:+.1f} ± {error[1]:.1f}%"
        )


if __name__ == "__main__":
    main()
