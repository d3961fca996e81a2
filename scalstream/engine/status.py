"""The engine's status, with sentences on what each watch waits for or falls short of."""

from collections.abc import Iterator
from typing import Literal

from scalstream.config.engine import Watch
from scalstream.engine.audits.run import AuditRun
from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT
from scalstream.engine.machine.status import machine_status
from scalstream.engine.parts import Parts
from scalstream.engine.state.context import DAY, moment
from scalstream.engine.state.failures import Failure
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.report.words import only_in_words
from scalstream.scal.schedule import label_count
from scalstream.status import AuditPhase, AuditProgress, RemovedWatch, Status, WatchStatus
from scalstream.text.unicode import has_token

_MANY_DISMISSED = 100
_HEAVY_ALERT_SHARE = 0.25


def status_of(parts: Parts, now: float) -> Status:
    budget = parts.context.settings.budget
    return Status(
        time=moment(now),
        documents_seen=parts.sample.documents_seen,
        window_documents=parts.sample.window.documents,
        reservoir_documents=len(parts.sample.reservoir),
        labels_allowed=parts.budget.granted,
        labels_requested=parts.budget.requested_by_all(),
        labels_per_week=None if budget.label_share else budget.daily_labels * budget.days_a_week,
        campaigns=len(parts.campaigns.live),
        texts_to_encode=parts.backfill.waiting,
        watches=[_watch_status(parts, watch, now) for watch in parts.watches.live.values()],
        removed_watches=[
            RemovedWatch(
                name=watch.settings.name,
                query=watch.settings.query,
                definition=watch.settings.definition,
                labels_received=parts.stats.received(watch.number),
            )
            for watch in parts.watches.removed
        ],
    )


def _watch_status(parts: Parts, watch: RegisteredWatch, now: float) -> WatchStatus:
    settings, number = watch.settings, watch.number
    cases, reliability = parts.cases[number], parts.stats.reliability(number)
    drift, audits = parts.drift.history[number], parts.audits.history[number]
    events = parts.events.history[number]
    alert_share, high_share = parts.tallies.alerted_lately(number) or (None, None)
    phase: Literal["waiting", "learning", "active", "paused"]
    if settings.paused:
        phase, notes = "paused", ["Paused: what passes meanwhile counts as missed."]
    elif not parts.sample.window.documents:
        phase, notes = "waiting", ["Waiting for documents."]
    elif left_out := _all_left_out(parts, watch):
        phase = "waiting"
        notes = [f"None of the last {left_out:,} documents fits its `only`. Check that setting."]
    else:
        phase = "learning" if parts.thresholds.is_provisional(watch) else "active"
        notes = [
            *_progress_notes(parts, watch),
            *_load_notes(parts, watch, alert_share or 0),
            *(_queue_notes(parts, now) if cases.pending else ()),
        ]
        if (effect := reliability.context_effect) and effect.low > 0:
            notes.append(
                "Reviewers are stricter after a run of relevant documents: they accept the same"
                f" probes {100 * effect.value:.0f} points less often. Firmer guidance may help."
            )
    if not has_token(settings.query):
        notes.append("The query has no word to search for. Describe the threat in words.")
    failures = parts.context.jobs.failures.of(number)
    notes[:0] = map(_failure_note, failures)
    run = parts.audits.running.get(number)
    return WatchStatus(
        name=settings.name,
        revision=watch.revision,
        definition=settings.definition,
        first_revision=parts.watches.first_revision(watch),
        query=settings.query,
        target=_target_in_words(settings),
        covers=only_in_words(settings.only),
        phase=phase,
        notes=notes,
        failing_jobs={failure.kind: failure.tries for failure in failures},
        alerts=parts.quota.sent(watch),
        high_alerts=parts.priority.sent(watch),
        high_alerts_left=parts.priority.left(watch),
        alert_share=alert_share,
        high_share=high_share,
        events=dict(events.events),
        surging=events.surging,
        out_of_verdicts=events.out_of_verdicts,
        labels_requested=parts.budget.requested(watch),
        labels_received=parts.stats.received(number),
        labels_pending=cases.pending,
        labels_expired=parts.requests.expired(watch),
        relevant_found=cases.count(True),
        agreement=reliability.agreement,
        context_effect=reliability.context_effect,
        machine=parts.machine and machine_status(parts.questions, parts.track_record, number),
        drift_signals=drift.drift_signals,
        drifted_at=None if drift.drifted_at is None else moment(drift.drifted_at),
        audits_completed=audits.audits_completed,
        stream_estimate=parts.estimator.latest(watch),
        audit_estimate=audits.audit_estimate,
        audit=_audit_progress(run, parts.audits.phase(run), now) if run else None,
    )


def _failure_note(failure: Failure) -> str:
    times = "once" if failure.tries == 1 else f"{failure.tries:,} times in a row"
    return (
        f"Its {failure.kind} job has failed {times}, and will be tried again. Alerts go on."
        f" The cause: {failure.problem}."
    )


def _all_left_out(parts: Parts, watch: RegisteredWatch) -> int:
    """The window's documents, if the watch has covered none of them."""
    tallies = parts.tallies.of(watch.number).values()
    return 0 if any(t.cells for t in tallies) else sum(t.not_covered for t in tallies)


def _target_in_words(watch: Watch) -> str:
    if watch.target == "f1":
        return "the best balance of recall and precision"
    return f"{100 * watch.target:g}% recall" + (", with confidence" if watch.confident else "")


def _progress_notes(parts: Parts, watch: RegisteredWatch) -> Iterator[str]:
    found, dismissed = map(parts.cases[watch.number].count, (True, False))
    outlook, cap = parts.thresholds.outlook(watch), watch.settings.max_alerts_per_day
    if not found and dismissed >= _MANY_DISMISSED:
        yield (
            f"Nothing relevant has been found in {dismissed:,} verdicts, and the search goes on."
            " Another query, or an example, may help."
        )
    elif parts.thresholds.is_provisional(watch) or not outlook:
        yield (
            f"Alerts are few and provisional until people have judged {FEWEST_RELEVANT}"
            " new arrivals relevant."
        )
    elif cap and outlook.rank < outlook.rank_for_target:
        yield (
            f"The target cannot be had under the cap of {cap:,} alerts a day, which allows about"
            f" {outlook.recall:.0%} recall. The target would take about"
            f" {outlook.rank_for_target * parts.sample.window.documents_per_day:,.0f} alerts a day."
        )
    if parts.events.history[watch.number].surging:
        yield "There is a surge: relevant documents are over twice as common as before."
    if (drifted_at := parts.drift.history[watch.number].drifted_at) is not None:
        yield (
            "Relevant documents last began to turn up in unexpected places on"
            f" {moment(drifted_at):%Y-%m-%d}."
        )


def _load_notes(parts: Parts, watch: RegisteredWatch, alert_share: float) -> Iterator[str]:
    """Whether the alerts are too many to be of use, and what would help."""
    outlook, settings = parts.thresholds.outlook(watch), watch.settings
    is_weak = outlook is not None and outlook.is_near_chance
    if not (is_weak or alert_share > _HEAVY_ALERT_SHARE):
        return
    if alert_share > _HEAVY_ALERT_SHARE:
        yield f"Aiming at the target takes alerts on {alert_share:.0%} of all documents."
    if is_weak:
        yield "The ranker is near chance: it can barely tell this threat from other documents."
    ranker = parts.trainer.ranker()
    remedies = {
        "examples of the threat": True,
        'the encoder (encoder = "default")': not parts.context.encoder,
        "a signal, such as another classifier's score": not (ranker and ranker.signals),
        "more labels": True,
        "a lower target": settings.target != "f1",
        "priority_alerts_per_day": parts.priority.left(watch) is None,
    }
    yield f"What would help: {'; '.join(name for name, lacking in remedies.items() if lacking)}."


def _queue_notes(parts: Parts, now: float) -> Iterator[str]:
    queue = parts.requests.queue
    if (answered_at := queue.state.answered_at) is None:
        yield "Waiting for people: no label request has been answered yet."
    elif now > parts.budget.calendar.after(answered_at, DAY):
        yield "No label has come for a working day, so the estimates are going stale."
    if queue.held_back:
        yield (
            f"{queue.held_back:,} of the team's requests are not published yet,"
            " since those before them are unanswered (review.outstanding)."
        )


def _audit_progress(run: AuditRun, phase: AuditPhase, now: float) -> AuditProgress:
    record, state = run.record, run.record.state
    done = len(state.answers) / label_count(state.documents, state.subsample)
    has_pace = done and phase != "paused"
    expected_end = record.started + (now - record.started) / min(done, 1) if has_pace else None
    return AuditProgress(
        id=record.id,
        cause=record.cause,
        phase=phase,
        started_at=moment(record.started),
        expected_end=moment(min(expected_end, now + 3650 * DAY)) if expected_end else None,
        documents=state.documents,
        subsample=state.subsample,
        rounds_done=state.rounds_done,
        rounds=state.rounds,
        labels_pending=len(run.open_cases()),
        warnings=record.warnings,
    )
