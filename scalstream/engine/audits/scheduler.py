"""Starts audits, and moves each on whenever people have answered its round."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from scalstream.engine.audits import plan
from scalstream.engine.audits.frozen import FrozenNumbers
from scalstream.engine.audits.jobs import AuditJob
from scalstream.engine.audits.run import AuditRecord, AuditRun, Cause
from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.estimates.estimator import StreamEstimator
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.screening.segments import covered
from scalstream.engine.state.context import Context, moment
from scalstream.engine.state.jobs import DocumentsNeeded
from scalstream.engine.stream.rate import ArrivalRate
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.learning.embeddings import embedded
from scalstream.messages import Estimate
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.sampling.sampled import Numbers
from scalstream.sampling.selection import Selection
from scalstream.scal.state import AuditState
from scalstream.status import AuditPhase
from scalstream.text.document import as_documents


@dataclass(slots=True)
class AuditHistory:
    """A watch's past audits, and what decides when the next is due."""

    drift_wants_audit: bool = False
    audits_completed: int = 0
    audited_at: tuple[float, int] | None = None
    """The time and the documents seen from which the next audit's wait is counted."""
    audit_estimate: Estimate | None = None


@dataclass
class AuditScheduler:
    """Owns the running audits, at most one for each watch, and each watch's history of them."""

    _context: Context
    _watches: WatchRegistry
    _sample: WindowSample
    _frozen: FrozenNumbers
    _rate: ArrivalRate
    _budget: LabelBudget
    _cases: AllCases
    _requests: LabelRequests
    _trainer: Trainer
    _estimator: StreamEstimator

    def __post_init__(self) -> None:
        self.history = self._context.records.part("ledger", AuditHistory)
        self._records = self._context.records.table("audit", AuditRecord)
        held = {id(numbers): self._held(numbers) for numbers in self._frozen.distinct}
        self.running = {n: self._run_of(n, held[id(self._frozen.of(n))]) for n in self._records}
        self._uploads: deque[AuditRun] = deque()
        """The audits whose documents the worker needs. It is sent those of one at a time."""

    def start(self, watch: RegisteredWatch, cause: Cause, now: float) -> AuditRun:
        if watch.number in self.running:
            raise RefusedError("an audit of this watch is running already")
        if watch.settings.paused:
            raise RefusedError("this watch is paused")
        context, settings = self._context, self._context.settings.audit
        labels = self._budget.for_audit(plan.days_allowed(settings.every, self._rate.per_day(now)))
        uniform = self._sample.reservoir.uniform_sample()
        if only := watch.settings.only:
            uniform = uniform[covered(only, uniform.documents())]
        if len(uniform) < plan.FEWEST_DOCUMENTS:
            raise RefusedError(
                f"an audit needs {plan.FEWEST_DOCUMENTS} documents,"
                f" and the reservoir has {len(uniform)}"
            )
        size, subsample = plan.audit_size(settings, len(uniform), labels)
        twin = None if only else self._begun_just_now(size)
        documents = twin.documents if twin else uniform.by_key()[:size]
        name = context.secret.name("audit", watch.number, context.number())
        record = AuditRecord(
            id=name,
            cause=cause,
            started=now,
            documents_seen=self._sample.documents_seen,
            window=self._sample.window.times,
            sample=name
            if cause == "drift" or only
            else context.secret.name(size, int(documents.numbers.sum())),
            seeds=[watch.settings.query, *watch.settings.examples],
            state=AuditState.begin(size, subsample, context.secret.seed(name)),
            warnings=plan.warnings(self._estimator.latest(watch), size),
        )
        self._records.save(watch.number, record)
        if twin:
            self._frozen.share(watch.number, twin.watch.number)
        else:
            self._frozen.save(watch.number, documents.numbers)
            self._sample.reservoir.pin(self._frozen.distinct)
        history = self.history[watch.number]
        history.audited_at, history.drift_wants_audit = (now, record.documents_seen), False
        return self.running.setdefault(watch.number, self._run_of(watch.number, documents))

    def end(self, watch: RegisteredWatch) -> None:
        if self.running.pop(watch.number, None):
            self._records.remove(watch.number)
            self._frozen.remove(watch.number)
            self._sample.reservoir.pin(self._frozen.distinct)

    def cancel(self, watch: RegisteredWatch, id: str | None, now: float) -> None:
        """Its verdicts stay, and the wait for the next audit begins now."""
        run = self.running.get(watch.number)
        if run is None or id not in (None, run.record.id):
            raise NotFoundError(
                "that audit is not running" if id else "no audit of this watch is running"
            )
        for case in run.open_cases():
            # The stream's estimates count on a request whose text has arrived again.
            purposes = {request.purpose for request in case.requests if request.pending}
            if purposes == {"audit"} and not case.sightings:
                self._requests.give_up_on(case)
        history = self.history[watch.number]
        history.audited_at, history.drift_wants_audit = (now, self._sample.documents_seen), False
        self.end(watch)

    def phase(self, run: AuditRun) -> AuditPhase:
        if not run.watch.is_active:
            return "paused"
        if run.busy:
            return "computing"
        if not run.record.asked:
            return "waiting_for_budget" if self._is_held_back(run) else "computing"
        awaited = any(map(self._requests.is_awaited, run.open_cases()))
        return "waiting_for_people" if awaited else "computing"

    def note_drift(self, watch: RegisteredWatch) -> None:
        self.history[watch.number].drift_wants_audit = self._context.settings.audit.on_drift

    def schedule(self, watch: RegisteredWatch, now: float) -> None:
        history, seen = self.history[watch.number], self._sample.documents_seen
        history.audited_at = history.audited_at or (now, seen)
        run = self.running.get(watch.number)
        if not run and len(self._sample.reservoir) >= plan.FEWEST_DOCUMENTS:
            due = plan.is_due(self._context.settings.audit.every, history.audited_at, now, seen)
            if due or history.drift_wants_audit:
                with suppress(RefusedError):  # too few documents as yet
                    run = self.start(
                        watch, "drift" if history.drift_wants_audit else "schedule", now
                    )
        if run:
            self._advance(run, now)

    def release_expired(self) -> None:
        """Select one sample's documents anew, if it keeps expired ones beside them in memory."""
        for watch, run in self.running.items():
            if self._sample.keeps_expired_rows(old := run.documents):
                new = self._held(self._frozen.of(watch))
                for each in self.running.values():
                    each.documents = new if each.documents is old else each.documents
                return  # the others at later ticks, since alerts wait meanwhile

    def stop_waiting(self) -> bool:
        """Give up on the requests that hold a round back. False if there are none."""
        cases = [c for run in self.running.values() if run.record.asked for c in run.open_cases()]
        awaited = list(filter(self._requests.is_awaited, cases))
        for case in awaited:
            self._requests.give_up_on(case)
        return bool(awaited)

    def drop_lost_verdicts(self, run: AuditRun) -> None:
        if lost := run.lost_verdicts():
            run.record.state = run.record.state.without_answers(lost)
            self._records.save(run.watch.number, run.record)

    def turn_back(self, now: float) -> None:
        for history in self.history.values():
            if history.audited_at:
                history.audited_at = min(history.audited_at[0], now), history.audited_at[1]

    def _begun_just_now(self, size: int) -> AuditRun | None:
        """One that has frozen the same documents, as when all watches are due together."""
        for run in self.running.values():
            is_new = run.record.documents_seen == self._sample.documents_seen
            is_whole = not run.watch.settings.only and len(run.documents) == size
            if is_new and is_whole and run.record.window == self._sample.window.times:
                return run
        return None

    def _held(self, numbers: Numbers) -> Selection:
        if len(documents := self._sample.numbered(numbers)) < len(numbers):
            raise KeyError("a document of an audit is missing")
        return documents.by_key()

    def _run_of(self, watch: int, documents: Selection) -> AuditRun:
        record = self._records[watch]
        seeds = embedded(as_documents(record.seeds), self._context.encoder)
        return AuditRun(self._watches.all[watch], self._cases[watch], record, documents, seeds)

    def _advance(self, run: AuditRun, now: float) -> None:
        if self._context.jobs.failures.must_wait("audit", run.watch.number):
            return
        if run.busy or (not run.record.asked and not self._ask(run, now)):
            return
        if not any(map(self._requests.is_awaited, run.open_cases())):
            self.drop_lost_verdicts(run)
            self._submit(run)

    def _is_held_back(self, run: AuditRun) -> bool:
        """The budget never holds back an audit on demand."""
        would_ask = run.record.cause != "demand" and bool(run.record.state.wanted)
        return would_ask and self._budget.audit_must_wait(run.watch)

    def _ask(self, run: AuditRun, now: float) -> bool:
        """False if the budget holds the round back."""
        record, watch = run.record, run.watch
        if self._is_held_back(run):
            return False
        cases = {position: run.case_at(position) for position in record.state.wanted}
        record.in_hand = [at for at, case in cases.items() if case and case.verdict is not None]
        # A request that reviewers passed over is closed, and so asked again below. The stream asks
        # mostly about high scores, so leaving these unanswered would bias the round downwards.
        for case in cases.values():
            if case and not case.opinions and not self._requests.is_awaited(case):
                self._requests.give_up_on(case)
        new = list(run.documents[[at for at, case in cases.items() if not (case and case.tracked)]])
        scores = self._trainer.scores(watch, [sampled.document for sampled in new])
        for sampled, score in zip(new, scores, strict=True):
            self._requests.ask_about(watch.number, sampled, score, "audit", now)
        record.asked = True
        self._records.save(watch.number, record)
        return True

    def _submit(self, run: AuditRun, first: int | None = None) -> None:
        """With the chunk of documents that starts at `first`, if that is given."""
        record = run.record
        chunk = None if first is None else run.chunk(first, self._context.secret, self._context.tag)
        others = frozenset(each.record.sample for each in self.running.values() if each is not run)
        job = AuditJob(record.sample, chunk, run.seeds, record.state, run.step(), others)
        run.busy = True
        then = partial(self._finish, run)
        self._context.jobs.submit(job, then, run.watch.number, partial(then, None))

    def _finish(
        self,
        run: AuditRun,
        result: AuditState | dict[str, Any] | DocumentsNeeded | None,
        now: float,
    ) -> None:
        """The result is None if the job has failed."""
        watch, record = run.watch, run.record
        ended = self.running.get(watch.number) is not run
        if isinstance(result, DocumentsNeeded) and not ended:
            if run not in self._uploads:
                self._uploads.append(run)
            if run is self._uploads[0]:
                self._submit(run, result.first)
            return
        run.busy = False
        if run in self._uploads:
            self._uploads.remove(run)
            if self._uploads:
                self._submit(self._uploads[0])  # it may share the documents just sent
        if ended or result is None or isinstance(result, DocumentsNeeded):
            return
        if isinstance(result, AuditState):
            record.state, record.asked = result, False
            self._records.save(watch.number, record)
            if watch.is_active:
                self._advance(run, now)
            return
        history = self.history[watch.number]
        history.audits_completed += 1
        history.audit_estimate = Estimate(
            **watch.heading(now, record.id),
            kind="audit",
            documents_seen=record.documents_seen,
            documents=record.state.documents,
            window_start=moment(record.window[0]),
            window_end=moment(record.window[1]),
            **result,
        )
        self._context.send(history.audit_estimate)
        self.end(watch)
