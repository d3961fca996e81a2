"""The engine's one entry point. The daemon, `replay` and the Python API all drive it."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.config.engine import Settings, Watch
from scalstream.engine.arrivals import Arrival
from scalstream.engine.audit_run import AuditRecord
from scalstream.engine.audits import Audits
from scalstream.engine.changes import Changes, Job, Record
from scalstream.engine.conduct import ConductCache
from scalstream.engine.context import Context, moment
from scalstream.engine.delegation import Delegation
from scalstream.engine.desk import Desk
from scalstream.engine.estimates import Estimates
from scalstream.engine.explanation import Explainer
from scalstream.engine.holdings import Holdings
from scalstream.engine.intake import Intake
from scalstream.engine.journal import Archive
from scalstream.engine.label_records import import_labels
from scalstream.engine.pacing import Pacing
from scalstream.engine.roster import Roster
from scalstream.engine.search import Search
from scalstream.engine.shared import Screened, SharedPolicy
from scalstream.engine.summary import watch_status
from scalstream.engine.teacher import Teacher
from scalstream.engine.top_up import TopUp
from scalstream.engine.verdicts import Verdicts
from scalstream.messages import Alert, Label, LabelRequest
from scalstream.status import Status

_QUIET_SECONDS = 5


class Engine:
    """It does no I/O, reads no clock and is not thread-safe. Times are seconds since the epoch.

    A host feeds it, calls `tick`, runs its jobs, and stores and sends what `drain` returns.
    `saved` is the latest record of each kind and key from earlier drains, in any order.
    """

    def __init__(
        self,
        settings: Settings,
        secret: bytes,
        saved: Iterable[Record] = (),
        *,
        keep_state: bool = True,
    ) -> None:
        archive = Archive(saved)
        context = self._context = Context(settings, secret, archive, keep_state)
        samples = archive.take("sample", list[int])
        holdings = self._holdings = Holdings(context, archive, chain(*samples.values()))
        roster = self._roster = Roster(context, archive)
        desk = self._desk = Desk(context, archive, roster)
        teacher = self._teacher = Teacher(context, roster, holdings)
        pacing = self._pacing = Pacing(context, roster, holdings.window)
        self._intake = Intake(context, roster, holdings, teacher, pacing, desk)
        self._delegation = Delegation(context, roster, holdings, teacher, pacing, self._intake)
        self._search = Search(context, roster, holdings, teacher, pacing, desk)
        self._verdicts = Verdicts(context, roster, holdings, desk)
        self._top_up = TopUp(context, roster, holdings, pacing, desk)
        self._conduct = ConductCache(context.secret)
        self._estimates = Estimates(context, roster, holdings.window)
        self._audits = Audits(context, holdings, teacher, pacing, desk)
        for number, record in archive.take("audit", AuditRecord).items():
            self._audits.resume(roster.all[number], record, samples[number])
        self._arrived_at = self._now = -math.inf
        self._filling = False
        self.set_watches(settings.watches, None)

    def set_watches(self, watches: Sequence[Watch], now: float | None) -> None:
        for watcher in self._roster.set(Settings(watches=tuple(watches)).watches, now):
            self._audits.end(watcher)
            self._desk.expire(watcher, math.inf)

    def number_from(self, number: int) -> None:
        """Skip the record numbers below this one, and so the message ids made from them."""
        totals = self._context.totals
        totals.numbers_used = max(totals.numbers_used, number)

    def ingest(self, arrivals: Sequence[Arrival], now: float, history: bool = False) -> None:
        """`history` only fills the reservoir: no alerts, no requests and no estimates."""
        if not arrivals:
            return
        window, totals = self._holdings.window, self._context.totals
        arrivals = [a if a.time <= now else a._replace(time=now) for a in arrivals]
        times = np.array([arrival.time for arrival in arrivals])
        self._note_arrivals(times, now, history)
        for period, places in window.split(times, totals.documents_seen):
            self._intake.take([arrivals[at] for at in places.tolist()], period, now, history)
            self._expire(None, now)
            if window.ends_a_slice(totals.documents_seen):
                self._estimates.publish(now)

    def shared_policy(self, era: str, now: float) -> SharedPolicy:
        """For screeners elsewhere. It is immutable, so any thread may read it."""
        return self._delegation.policy(era, now)

    def preview(self, texts: Sequence[str]) -> None:
        """Texts that a screener holds back for want of a model. They count for nothing."""
        self._teacher.prepare(texts)

    def absorb(self, screened: Screened, era: str, now: float) -> list[Alert]:
        """`ingest`, for what a screener has seen. Returns a few of the alerts that it has sent."""
        digest, window = screened.digest, self._holdings.window
        times = np.linspace(digest.earliest, digest.latest, digest.documents).clip(max=now)
        self._note_arrivals(times, now, screened.history)
        period = self._delegation.period_of(digest, now)
        if isinstance(window.span, int) and period > window.newest_period:
            self._estimates.publish(now)
        sent = self._delegation.take(screened, era, now)
        self._expire(None, now)
        return sent

    def label(self, label: Label, now: float) -> None:
        """Raises LabelRejectedError. A label that repeats one on record changes nothing."""
        self._now = now
        self._verdicts.take(label, now)

    def label_all(self, labels: Sequence[Label], now: float) -> None:
        """Take answers to leased requests: all of them or, on LabelRejectedError, none."""
        self._now = now
        self._verdicts.take_all(labels, now)

    def import_labels(self, labels: Sequence[Label], now: float) -> list[int | None]:
        """Volunteer labels in bulk, all or none. See `label_records.import_labels`."""
        return import_labels(self._context, self._roster, self._verdicts, labels, now)

    def lease(
        self, reviewer: str, count: int, now: float, watch: str | None = None
    ) -> list[LabelRequest]:
        """Up to `count` requests that nobody else is working on, the reviewer's own first."""
        self._now = now
        return self._desk.lease(reviewer, count, watch, now)

    def workload(self, reviewer: str) -> tuple[int, int]:
        """The requests that this reviewer has answered, and the open ones that they can have."""
        return self._desk.workload(reviewer, self._now)

    def explainers(self) -> dict[str, Explainer]:
        """By name, for the watches that have a model."""
        background = self._teacher.background
        return {
            name: Explainer(watcher.learner.model.weights, background.idf)
            for name, watcher in self._roster.live.items()
            if watcher.learner and background
        }

    def request_audit(self, watch: str, now: float) -> None:
        """Raises KeyError for an unknown watch, and ValueError if an audit cannot start."""
        self._audits.start(self._roster.live[watch], "demand", now)

    def stop_waiting(self) -> bool:
        """For a host whose clock has stopped: expire the requests that running audits wait for.

        Call it when no more answers will come. If it returns True, `tick` moves the audits on.
        """
        return self._audits.stop_waiting()

    def tick(self, now: float, watermark: float | None = None) -> None:
        """Do what is due. `watermark` is the time that the slowest input has reached."""
        self._now = now
        quiet = now - self._arrived_at > _QUIET_SECONDS
        self._pacing.grant_for_time(now)
        self._expire(watermark, now)
        for watcher in self._roster.live.values():
            self._desk.expire(watcher, now)
        self._teacher.prepare()
        self._teacher.schedule()
        self._estimates.schedule(now)
        if quiet or not self._filling:
            self._search.schedule(now, quiet)
        self._top_up.schedule(now, quiet)
        for watcher in self._roster.active:
            self._audits.schedule(watcher, now)

    def take_jobs(self) -> list[Job]:
        """Each must be run once, in order, and given back to `finish`."""
        return self._context.take_jobs()

    def finish(self, job: Job, result: Any, now: float) -> None:
        self._now = now
        self._context.finish(job, result, now)

    def publish_estimates(self, now: float) -> None:
        """At the input's end: start an estimate for each watch with news, without waiting."""
        self._top_up.after_burst(now)
        self._teacher.prepare()
        self._estimates.publish(now)

    def drain(self, whole: bool = False) -> Changes:
        """Many documents' removal is spread over several drains, unless this one is `whole`."""
        if self._now > -math.inf:
            self._desk.publish(self._now)
        journal = self._context.journal
        journal.save("totals", 0, self._context.totals)
        journal.save("queue", 0, self._desk.queue.state)
        return journal.drain(whole)

    def status(self, now: float) -> Status:
        context, window, queue = self._context, self._holdings.window, self._desk.queue
        budget, running = context.settings.budget, self._audits.running
        return Status(
            time=moment(now),
            documents_seen=context.totals.documents_seen,
            window_documents=window.documents,
            reservoir_documents=len(self._holdings.reservoir),
            labels_allowed=context.totals.labels_allowed,
            labels_per_week=None
            if budget.label_share
            else budget.daily_labels * budget.days_a_week,
            watches=[
                watch_status(
                    context, w, window, queue, running.get(w.number), self._conduct.of(w), now
                )
                for w in self._roster.live.values()
            ],
        )

    def _note_arrivals(self, times: NDArray[np.float64], now: float, history: bool) -> None:
        self._arrived_at, self._now, self._filling = now, now, history
        if not history:
            self._top_up.note_arrivals(len(times), now)
        self._pacing.note_arrivals(times)

    def _expire(self, watermark: float | None, now: float) -> None:
        if expired := self._holdings.expire(watermark):
            for watcher in self._roster.live.values():
                watcher.forget_slices({piece.number for piece in expired})
            if not isinstance(self._holdings.window.span, int):
                self._estimates.publish(now)
