"""The engine's one entry point. It hands each change to the parts that need it."""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scalstream.config.engine import Settings, Watch
from scalstream.engine import archiving, erasure, inspection, intake
from scalstream.engine.budget.machine import Tokens
from scalstream.engine.labelling import amendments
from scalstream.engine.labelling.imports import which_are_new
from scalstream.engine.labelling.verdicts import VerdictEffect
from scalstream.engine.machine.judge import MachineJudge
from scalstream.engine.machine.periods import pair_answers
from scalstream.engine.parts import Parts
from scalstream.engine.screening.arrivals import Arrival, with_embeddings
from scalstream.engine.screening.policy import Policy
from scalstream.engine.screening.screen import screen
from scalstream.engine.split.coordinator import count_sent, policy_for_screeners
from scalstream.engine.split.exchange import ScreenedBatch, ScreenerPolicy
from scalstream.engine.state.archive import Archive
from scalstream.engine.state.context import DAY, Context
from scalstream.engine.state.jobs import Job
from scalstream.engine.state.records import Changes, Record
from scalstream.engine.status import status_of
from scalstream.engine.watches.history import NameHistory
from scalstream.engine.watches.marks import marks_between
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.learning.embeddings import Encoder, has_embedding
from scalstream.learning.explanation import Explainer
from scalstream.messages import Alert, Label, LabelRequest, MachineRequest, Tab, Verdict
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.sampling.selection import Selection
from scalstream.status import Status
from scalstream.text.document import Document

_QUIET_SECONDS = 5


class Engine:
    """It does no I/O, reads no clock and is not thread-safe. Times are seconds since the epoch.

    A host feeds it, calls `tick`, runs its jobs, and stores and sends what `drain` returns.
    `saved` is the latest record of each kind and key from earlier drains, in any order.
    With an `archive`, old cases leave memory, and each drain must be stored before the next call.
    What it cannot do it refuses with RefusedError, and is then unchanged.
    """

    def __init__(
        self,
        settings: Settings,
        secret: bytes,
        saved: Iterable[Record] = (),
        *,
        keep_state: bool = True,
        encoder: Encoder | None = None,
        archive: Archive | None = None,
    ) -> None:
        self._context = Context(settings, secret, saved, keep_state, encoder, archive)
        self._parts = Parts(self._context)
        self._arrived_at = self._now = -math.inf
        self._filling = False
        self.set_watches(settings.watches, None)

    def set_watches(self, watches: Sequence[Watch], now: float | None) -> None:
        parts = self._parts
        before = {name: watch.settings for name, watch in parts.watches.live.items()}
        checked = Settings(watches=tuple(watches), segments=self._context.settings.segments)
        changes = parts.watches.set(checked.watches, now)
        self._context.periods.marks += marks_between(before, {w.name: w for w in watches}, now)
        for watch in parts.watches.live.values():
            parts.cases[watch.number].fetch_for_training()
        for watch in changes.reseeded:
            parts.trainer.reseed(watch)
            parts.cold_start.restart(watch)
        for watch in changes.retired + changes.refiltered:
            # Its window cannot be continued, since other documents are counted from now on.
            self._drop_slices(watch, set(parts.tallies.of(watch.number)))
            parts.estimator.retire(watch)
            parts.audits.end(watch)
        for watch in changes.retired:
            parts.trainer.retire(watch)
            parts.requests.expire(watch, math.inf)

    @property
    def attribute_paths(self) -> tuple[str, ...]:
        """What each arriving document's `attributes` must hold. It changes with the watches."""
        return self._parts.watches.attribute_paths

    def history_of(self, name: str) -> NameHistory:
        return self._parts.watches.history(name)

    def number_from(self, number: int) -> None:
        """Skip the record numbers below this one, and every message id that may have been used."""
        self._context.number_from(number)

    def ingest(self, arrivals: Sequence[Arrival], now: float, history: bool = False) -> None:
        """`history` only fills the reservoir: no alerts, no requests and no estimates."""
        if not arrivals:
            return
        parts, sample = self._parts, self._parts.sample
        arrivals = with_embeddings(arrivals, None if history else self._context.encoder)
        times = arrivals.times.clip(max=now)
        self._note_arrivals(times, now, history)
        for period, places in sample.window.split(times, sample.documents_seen):
            batch = arrivals if len(places) == len(arrivals) else arrivals[places]
            ranker = parts.trainer.ranker(batch.documents)
            self._begin_batch(len(batch), now)
            pace, policies = parts.budget.pace(now, len(batch)), []
            for watch in () if history else parts.watches.live.values():
                labels = intake.allowance(parts, watch, pace, period, now)
                labels = intake.with_machine(parts, watch, labels, now, len(batch))
                alerts = parts.quota.left(watch, now), parts.quota.left_for_campaigns(watch, now)
                policies.append(intake.policy_for(parts, watch, pace, labels, *alerts, now))
            policy = Policy(
                ranker, sample.cutoff_for(period), tuple(policies), parts.campaigns.live
            )
            digest = screen(batch, policy, self._context.secret, parts.campaigns.finder)
            intake.absorb(parts, digest, now)
            self._expire(None, now)
            if sample.window.ends_a_slice(sample.documents_seen):
                parts.estimator.publish(now)

    def screener_policy(self, era: str, now: float) -> ScreenerPolicy:
        """It is immutable, so any thread may read it."""
        return policy_for_screeners(self._parts, era, now)

    def preview(self, documents: Sequence[Document]) -> None:
        """Documents that a screener holds back for want of a ranker. They are not counted."""
        self._parts.trainer.ranker(documents)

    def absorb(self, screened: ScreenedBatch, era: str, now: float) -> list[Alert]:
        """`ingest`, for what a screener has seen. Returns the sent alerts that it describes."""
        parts, digest, window = self._parts, screened.digest, self._parts.sample.window
        times = np.linspace(digest.earliest, digest.latest, digest.documents).clip(max=now)
        self._note_arrivals(times, now, screened.history)
        if isinstance(window.span, int) and parts.sample.period_of(digest) > window.newest_period:
            parts.estimator.publish(now)
        self.preview(kept := digest.candidates.arrivals.documents)
        self._begin_batch(digest.documents, now)
        tag = self._context.tag
        if tag and not all(has_embedding(document, tag) for document in kept):
            parts.backfill.look_again()
        sent = count_sent(parts, screened, era, now)
        intake.absorb(parts, digest, now, era)
        self._expire(None, now)
        return sent

    def label(self, label: Label, now: float) -> None:
        """A label that repeats one on record changes nothing."""
        if machine := self._machine_behind(label):
            machine.answer(label, now)
        else:
            self._apply(self._parts.verdicts.record(label, now), now)

    def label_all(self, labels: Sequence[Label], now: float) -> None:
        """Answers to leased requests: all of them are recorded, or none."""
        for label in labels:
            (self._machine_behind(label) or self._parts.verdicts).subject_of(label)
        for label in labels:
            if machine := self._machine_behind(label):
                with suppress(NotFoundError):  # an earlier one has closed its question
                    machine.answer(label, now)
            else:
                self._apply(self._parts.verdicts.record(label, now, in_person=True), now)

    def import_labels(self, labels: Sequence[Label], now: float) -> list[int | None]:
        """Volunteer all of them, or none. Returns each one's case, or None if it was on record."""
        parts, numbers = self._parts, []
        if any(map(self._machine_behind, labels)):
            raise RefusedError("a machine's verdicts cannot be imported", "machine_label")
        new = which_are_new(
            labels, parts.watches, parts.cases, self._context.secret.fingerprint_key
        )
        for label, is_new in zip(labels, new, strict=True):
            effect = parts.verdicts.record(label, now) if is_new else None
            self._apply(effect, now)
            numbers.append(effect.case.number if effect else None)
        return numbers

    def lease(
        self,
        reviewer: str,
        count: int,
        now: float,
        watch: str | None = None,
        tab: Tab | None = None,
    ) -> list[LabelRequest]:
        """Up to `count` requests that nobody else is working on, the reviewer's own first."""
        self._now = now
        if (machine := self._parts.machine) and machine.is_named(reviewer):
            return machine.lease(reviewer, count, watch, now)
        return self._parts.requests.lease(reviewer, count, watch, now, tab)

    def machine_requests(self, count: int) -> list[MachineRequest]:
        """The oldest open ones, for the built-in client. It changes nothing."""
        return self._parts.machine.oldest(count) if self._parts.machine else []

    @property
    def tokens(self) -> Tokens:
        """What the built-in client has used."""
        return self._parts.machine.budget.tokens if self._parts.machine else Tokens()

    def count_tokens(self, prompt: int, completion: int, now: float) -> None:
        assert self._parts.machine
        self._parts.machine.budget.count_tokens(prompt, completion, now)

    def still_means(self, watch: str, revision: int) -> bool:
        """Whether the watch is there, and has not been redefined since this revision."""
        return self._parts.watches.still_means(watch, revision)

    def workload(self, reviewer: str, watch: str | None = None) -> tuple[int, int]:
        """The requests that this reviewer has answered, and the open ones that they can have."""
        if (machine := self._parts.machine) and machine.is_named(reviewer):
            return machine.workload(watch)
        return self._parts.requests.workload(reviewer, watch, self._now)

    def explainers(self) -> dict[str, Explainer]:
        """By watch name. Empty before the first document."""
        parts, watches = self._parts, self._parts.watches.live.items()
        return {name: found for name, w in watches if (found := inspection.explainer_of(parts, w))}

    def inspect(self, watch: str, now: float) -> inspection.Inspection | None:
        """None before the first document."""
        return inspection.inspect(self._parts, self._parts.watches.named(watch), now)

    def kept_document(self, watch: str, id: str, text: str) -> Document | None:
        return inspection.kept_document(self._parts, self._parts.watches.named(watch), id, text)

    def sampled_documents(self) -> tuple[Selection, int]:
        """The reservoir, and the number of documents in the window."""
        return self._parts.sample.reservoir.everything(), self._parts.sample.window.documents

    def watch_number(self, watch: str) -> int:
        """By which the archive knows it."""
        return self._parts.watches.named(watch).number

    def judged_texts(self, watch: str) -> list[amendments.JudgedText]:
        """Less the archived ones."""
        return amendments.judged_texts(self._parts.cases[self.watch_number(watch)])

    def labels_of(self, watch: str, fingerprints: list[int]) -> dict[int, bool]:
        return amendments.labels_of(self._parts.cases[self.watch_number(watch)], fingerprints)

    def judged_cases(self, watch: str, numbers: list[int]) -> list[amendments.JudgedCase]:
        cases = self._parts.cases[self._parts.watches.named(watch).number]
        return amendments.judged_cases(cases, numbers)

    def amend_verdict(
        self, watch: str, number: int, verdict: Verdict, by: str | None, now: float
    ) -> None:
        parts, own = self._parts, self._parts.watches.named(watch)
        cases = parts.cases[own.number]
        self._apply(amendments.amend(parts.verdicts, own, cases, number, verdict, by, now), now)

    def request_audit(self, watch: str, now: float) -> None:
        self._parts.audits.start(self._parts.watches.named(watch), "demand", now)

    def cancel_audit(self, watch: str, now: float, id: str | None = None) -> None:
        """With `id`, only if that is the one that runs."""
        self._parts.audits.cancel(self._parts.watches.named(watch), id, now)

    def stop_waiting(self) -> bool:
        """For a host whose clock has stopped: expire the requests that running audits wait for.

        Call it when no more answers will come. If it returns True, `tick` moves the audits on.
        """
        return self._parts.audits.stop_waiting()

    def tick(self, now: float, watermark: float | None = None) -> None:
        """Do what is due. `watermark` is the time that the slowest input has reached."""
        parts, self._now = self._parts, now
        quiet = now - self._arrived_at > _QUIET_SECONDS
        self._context.jobs.tick(now)
        parts.budget.grant_for_time(now)
        self._expire(watermark, now)
        for watch in parts.watches.live.values():
            parts.requests.expire(watch, now)
        if parts.machine:
            parts.machine.budget.grant_for_time(now)
            parts.machine.expire(now)
        parts.backfill.schedule()
        parts.trainer.schedule()
        parts.estimator.schedule(now)
        if quiet or not self._filling:
            parts.cold_start.schedule(now, quiet)
        parts.top_up.schedule(now, quiet)
        parts.audits.release_expired()
        for watch in parts.watches.active:
            parts.audits.schedule(watch, now)
            self._check_for_verdicts(watch, now)

    @property
    def jobs_pending(self) -> int:
        return self._context.jobs.with_host

    def new_jobs(self) -> list[Job]:
        """Each must be run once, in order, and given back to `finish`, with `JobFailed` if so."""
        return self._context.jobs.collect()

    def finish(self, job: Job, result: Any, now: float) -> None:
        self._now = now
        self._context.jobs.finish(job, result, now)

    def publish_estimates(self, now: float) -> None:
        """At the input's end: start an estimate for each watch with news, without waiting."""
        self._parts.top_up.after_burst(now)
        self._parts.estimator.publish(now)

    def drain(self, whole: bool = False) -> Changes:
        """Many documents' removal is spread over several drains, unless this one is `whole`."""
        if self._now > -math.inf:
            self._parts.requests.publish(self._now)
        pair_answers(self._context.periods, self._parts.questions, self._parts.cases)
        archiving.archive_cases(self._parts)
        return self._context.drain(whole)

    def status(self, now: float) -> Status:
        return status_of(self._parts, now)

    def texts_named(self, ids: Collection[str], cases: Collection[int]) -> set[int]:
        """The fingerprints of the texts that are kept under these document ids or cases."""
        return erasure.texts_named(self._parts, ids, cases)

    def erase(self, fingerprints: Collection[int], texts: Sequence[str] = ()) -> erasure.Erased:
        """Erase every copy of these texts, with their verdicts. Give the `texts` that you have."""
        erased = erasure.erase_texts(self._parts, fingerprints, texts)
        self._parts.cold_start.note_erasure()
        if erased.cases or erased.sampled:
            self._rebuild()
            for run in self._parts.audits.running.values():
                self._parts.audits.drop_lost_verdicts(run)
        return erased

    def erase_older(self, before: float) -> erasure.Erased:
        """Erase some labelled texts that are older than this, and that nothing needs.

        Drain and call it again, until it erases no case.
        """
        return erasure.erase_old_cases(self._parts, before)

    def turn_back(self, now: float, seconds: float) -> None:
        """After the clock went back by so much, date what lies in its future to the present.

        Otherwise every arrival would be too old for the window until the clock had caught up.
        """
        parts = self._parts
        parts.sample.turn_back(now)
        parts.rate.turn_back(now)
        parts.quota.turn_back(now)
        parts.audits.turn_back(now)
        parts.requests.queue.turn_back(seconds)
        parts.questions.turn_back(seconds)
        for cases in parts.cases.values():
            cases.turn_back(seconds)
        self._rebuild()

    def _machine_behind(self, label: Label) -> MachineJudge | None:
        """The machine judge, if the label is a machine's."""
        machine = self._parts.machine
        return machine if machine and machine.gave(label) else None

    def _apply(self, effect: VerdictEffect | None, now: float) -> None:
        """The one place where a verdict reaches the model, the alerts, drift and the audits."""
        parts, self._now = self._parts, now
        if effect is None:
            return
        parts.trainer.learn(effect)
        labels = effect.trained_as, effect.case.training_label
        parts.watch_campaigns.change_verdict(effect.watch, effect.case.campaign, *labels)
        if effect.was_asked:  # others leave the estimates as stale as they were
            parts.events.note_verdict(effect.watch, parts.sample.documents_seen, now)
        if effect.case.embedding is None:
            parts.backfill.look_again()
        if effect.late_alert:
            parts.quota.count_late(effect.watch)
            self._context.send(effect.late_alert)
        if effect.withdrawn_alert:
            parts.events.note_withdrawal(effect.watch, effect.withdrawn_alert, now)
        tells_of_drift = effect.confirms_draw and not parts.thresholds.is_provisional(effect.watch)
        if tells_of_drift and parts.drift.add_relevant(effect.watch, effect.case, now):
            parts.audits.note_drift(effect.watch)

    def _check_for_verdicts(self, watch: RegisteredWatch, now: float) -> None:
        """A working day without any is too long, or without a clock a third of the window."""
        parts, seen = self._parts, self._parts.sample.documents_seen
        history = parts.events.history[watch.number]
        if history.out_of_verdicts:
            return
        if history.last_verdict is None:
            parts.events.note_wait_begins(watch, seen, now)
        elif parts.cases[watch.number].pending and (
            now > parts.budget.calendar.after(history.last_verdict[0], DAY)
            if parts.budget.by_the_clock
            else seen - history.last_verdict[1] > parts.sample.window.full_size / 3
        ):
            parts.events.note_no_verdicts(watch, now)

    def _begin_batch(self, documents: int, now: float) -> None:
        self._parts.budget.grant_for_documents(documents, now)
        if machine := self._parts.machine:
            machine.budget.grant(documents, self._parts.budget.pace(now, documents), now)
        for watch in self._parts.watches.active:
            self._parts.priority.grant(watch, documents, now)
            if not self._parts.cases[watch.number].pending:  # any wait for a verdict starts now
                self._parts.events.note_wait_begins(watch, self._parts.sample.documents_seen, now)

    def _note_arrivals(self, times: NDArray[np.float64], now: float, history: bool) -> None:
        self._arrived_at, self._now, self._filling = now, now, history
        if history:
            self._parts.backfill.look_again()
        else:
            self._parts.top_up.note_arrivals(len(times), now)
        self._parts.rate.add(times)

    def _expire(self, watermark: float | None, now: float) -> None:
        parts = self._parts
        if expired := parts.sample.expire(watermark):
            for watch in parts.watches.live.values():
                self._drop_slices(watch, expired)
            if not isinstance(parts.sample.window.span, int):
                parts.estimator.publish(now)

    def _drop_slices(self, watch: RegisteredWatch, slices: set[int]) -> None:
        cases = self._parts.cases[watch.number]
        self._parts.tallies.drop(watch.number, slices)
        cases.drop_sightings(cases.sighted.values(), slices)
        if unanswered := self._parts.questions.drop_slices(watch.number, slices):
            self._parts.track_record.note_missing(watch.number, unanswered)

    def _rebuild(self) -> None:
        """Drop the indexes, models and jobs, which may hold what the records no longer do."""
        self._context.jobs.cancel_all()
        del self._parts  # first, so that two sets are never in memory
        self._parts = Parts(self._context)
        self._arrived_at = self._now = -math.inf
