"""Starts audits, and moves each on whenever people have answered its round."""

from collections import deque
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from scalstream.engine import audit_plan
from scalstream.engine.audit_jobs import AuditJob
from scalstream.engine.audit_run import AuditRecord, AuditRun, Cause
from scalstream.engine.changes import Lacking
from scalstream.engine.context import Context, moment
from scalstream.engine.desk import Desk
from scalstream.engine.holdings import Holdings
from scalstream.engine.pacing import Pacing
from scalstream.engine.teacher import Teacher
from scalstream.engine.watcher import Watcher
from scalstream.messages import Estimate
from scalstream.scal.conclusion import FEWEST_TO_LEARN_FROM
from scalstream.scal.state import AuditState


class Audits:
    def __init__(
        self, context: Context, holdings: Holdings, teacher: Teacher, pacing: Pacing, desk: Desk
    ) -> None:
        self._context, self._holdings = context, holdings
        self._teacher, self._pacing, self._desk = teacher, pacing, desk
        self.running: dict[int, AuditRun] = {}
        """By watch: a watch's audits never overlap."""
        self._lacking: deque[AuditRun] = deque()
        """Those whose documents the worker lacks. It takes those of one at a time."""

    def resume(self, watcher: Watcher, record: AuditRecord, numbers: list[int]) -> None:
        documents = [self._holdings.by_number[number] for number in numbers]
        self.running[watcher.number] = AuditRun(watcher, record, documents, numbers)

    def start(self, watcher: Watcher, cause: Cause, now: float) -> None:
        if watcher.number in self.running:
            raise ValueError("an audit of this watch is running already")
        if watcher.watch.paused:
            raise ValueError("this watch is paused")
        context, slices = self._context, list(self._holdings.window.slices.values())
        sample = self._holdings.reservoir.uniform_sample(slices)
        if len(sample) < audit_plan.FEWEST_DOCUMENTS:
            raise ValueError(
                f"an audit needs {audit_plan.FEWEST_DOCUMENTS} documents,"
                f" and the reservoir has {len(sample)}"
            )
        size, subsample = audit_plan.audit_size(
            context.settings.audit, len(sample), self._labels_for_an_audit(now)
        )
        by_key = np.argsort([document.key for document in sample], kind="stable")
        documents = [sample[at] for at in by_key[:size].tolist()]
        numbers = [document.number for document in documents]
        name = context.secret.name("audit", watcher.number, context.number())
        record = AuditRecord(
            id=name,
            cause=cause,
            started=now,
            documents_seen=context.totals.documents_seen,
            window=(min(s.earliest for s in slices), max(s.latest for s in slices)),
            sample=name if cause == "drift" else context.secret.name(size, sum(numbers)),
            seeds=[watcher.watch.query, *watcher.watch.examples],
            state=AuditState.begin(size, subsample, context.secret.seed(name)),
            warnings=_warnings(watcher, size),
        )
        self._holdings.pin(numbers)
        self.running[watcher.number] = AuditRun(watcher, record, documents, numbers)
        watcher.ledger.audited_at = now, context.totals.documents_seen
        watcher.ledger.drift_wants_audit = False
        watcher.save()
        context.journal.save("audit", watcher.number, record)
        context.journal.save("sample", watcher.number, numbers)

    def end(self, watcher: Watcher) -> None:
        if self.running.pop(watcher.number, None):
            samples = {run.record.sample: run.numbers for run in self.running.values()}
            self._holdings.pin_only(chain(*samples.values()))
            self._context.journal.remove("audit", watcher.number)
            self._context.journal.remove("sample", watcher.number)

    def schedule(self, watcher: Watcher, now: float) -> None:
        ledger, seen = watcher.ledger, self._context.totals.documents_seen
        if ledger.audited_at is None:
            ledger.audited_at = now, seen
            watcher.save()
        if run := self.running.get(watcher.number):
            self._advance(run, now)
        elif len(self._holdings.reservoir) >= audit_plan.FEWEST_DOCUMENTS:
            due = audit_plan.is_due(
                self._context.settings.audit.every, ledger.audited_at, now, seen
            )
            if due or ledger.drift_wants_audit:
                with suppress(ValueError):  # too few documents as yet
                    self.start(watcher, "drift" if ledger.drift_wants_audit else "schedule", now)
                    self._advance(self.running[watcher.number], now)

    def stop_waiting(self) -> bool:
        """Give up on the requests that hold a round back. False if there are none."""
        holding = [
            (run.watcher, case)
            for run in self.running.values()
            for case in run.open_cases()
            if run.record.asked and self._desk.is_awaited(case)
        ]
        for watcher, case in holding:
            self._desk.give_up_on(watcher, case)
        return bool(holding)

    def _labels_for_an_audit(self, now: float) -> float | None:
        if not self._pacing.by_the_clock:
            return None
        settings, rate = self._context.settings.audit, self._pacing.documents_per_day(now)
        weekly = self._pacing.daily_labels * self._context.settings.budget.days_a_week
        return settings.budget_share * weekly * audit_plan.days_allowed(settings.every, rate) / 7

    def _advance(self, run: AuditRun, now: float) -> None:
        if run.busy or (not run.record.asked and not self._ask(run, now)):
            return
        if not any(map(self._desk.is_awaited, run.open_cases())):
            self._submit(run)

    def _ask(self, run: AuditRun, now: float) -> bool:
        record, watcher = run.record, run.watcher
        # An audit that nobody asked for keeps within a day of its share of the budget.
        a_day = self._context.settings.audit.budget_share * self._pacing.daily_labels
        if record.cause != "demand" and record.state.wanted and watcher.ledger.account.loan > a_day:
            return False
        cases = {position: run.case_at(position) for position in record.state.wanted}
        record.in_hand = [at for at, case in cases.items() if case and case.verdict is not None]
        # Left missing, what the stream lost would be answered for by texts that it ranked lower.
        for case in cases.values():
            if case and not case.opinions and not self._desk.is_awaited(case):
                self._desk.give_up_on(watcher, case)
        new = [run.documents[at] for at, case in cases.items() if not (case and case.tracked)]
        if new:
            self._teacher.prepare([document.text for document in new])
            scores = self._teacher.score(watcher, [document.text for document in new])
            for document, score in zip(new, scores, strict=True):
                self._desk.ask_about(watcher, document, score, "audit", now)
        record.asked = True
        self._context.journal.save("audit", watcher.number, record)
        return True

    def _submit(self, run: AuditRun, first: int | None = None) -> None:
        """With the lot of documents that starts at `first`, if that is given."""
        record = run.record
        documents = None if first is None else run.lot(first, self._context.secret)
        job = AuditJob(record.sample, documents, record.seeds, record.state, run.step())
        run.busy = True
        self._context.submit(job, partial(self._finish, run))

    def _supply(self, run: AuditRun, first: int) -> None:
        if run not in self._lacking:
            self._lacking.append(run)
        if run is self._lacking[0]:
            self._submit(run, first)

    def _finish(
        self, run: AuditRun, result: AuditState | dict[str, Any] | Lacking, now: float
    ) -> None:
        watcher, record = run.watcher, run.record
        ended = self.running.get(watcher.number) is not run
        if isinstance(result, Lacking) and not ended:
            self._supply(run, result.first)
            return
        run.busy = False
        if run in self._lacking:
            self._lacking.remove(run)
            if self._lacking:
                self._submit(self._lacking[0])  # it may share the documents just sent
        if ended or isinstance(result, Lacking):
            return
        if isinstance(result, AuditState):
            record.state, record.asked = result, False
            self._context.journal.save("audit", watcher.number, record)
            if not watcher.watch.paused:
                self._advance(run, now)
        else:
            estimate = Estimate(
                **watcher.heading(now, record.id),
                kind="audit",
                documents_seen=record.documents_seen,
                documents=record.state.documents,
                window_start=moment(record.window[0]),
                window_end=moment(record.window[1]),
                **result,
            )
            self._context.journal.messages.append(estimate)
            watcher.ledger.audit_estimate = estimate
            watcher.ledger.audits_completed += 1
            watcher.save()
            self.end(watcher)


def _warnings(watcher: Watcher, documents: int) -> list[str]:
    estimate = watcher.ledger.stream_estimate
    if not estimate or not estimate.prevalence:
        return []
    expected = estimate.prevalence.value * documents
    if expected >= FEWEST_TO_LEARN_FROM:
        return []
    return [
        f"Only about {expected:.0f} of the {documents:,} audited documents should be relevant,"
        " too few to learn from. A larger reservoir_size or window would help."
    ]
