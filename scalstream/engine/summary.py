"""Each watch's status, with sentences on what it waits for or falls short of."""

from collections.abc import Iterator
from typing import Literal

from scalstream.config.engine import Watch
from scalstream.engine.audit_run import AuditRun
from scalstream.engine.conduct import Conduct
from scalstream.engine.context import Context, moment
from scalstream.engine.watcher import FEWEST_RELEVANT, Watcher
from scalstream.review.calendar import DAY
from scalstream.review.queue import Queue
from scalstream.sampling.window import Window
from scalstream.scal.schedule import label_count
from scalstream.status import AuditProgress, WatchStatus

_MANY_DISMISSED = 100
_HEAVY_ALERT_SHARE = 0.3


def watch_status(
    context: Context,
    watcher: Watcher,
    window: Window,
    queue: Queue,
    run: AuditRun | None,
    conduct: Conduct,
    now: float,
) -> WatchStatus:
    watch, ledger = watcher.watch, watcher.ledger
    phase: Literal["waiting", "learning", "active", "paused"]
    if watch.paused:
        phase, notes = "paused", ["Paused: what passes meanwhile counts as missed."]
    elif not window.documents:
        phase, notes = "waiting", ["Waiting for documents."]
    else:
        phase = "learning" if watcher.provisional else "active"
        notes = [*_progress_notes(watcher, window), *_queue_notes(context, watcher, queue, now)]
        if (effect := conduct.context_effect) and effect.low > 0:
            notes.append(
                "Reviewers are stricter after a run of relevant documents: they accept the same"
                f" probes {100 * effect.value:.0f} points less often. Firmer guidance may help."
            )
    return WatchStatus(
        name=watch.name,
        revision=watcher.revision,
        query=watch.query,
        target=_target_in_words(watch),
        phase=phase,
        notes=notes,
        alerts=dict(ledger.alerts),
        labels_requested=dict(ledger.requested),
        labels_received=ledger.received,
        labels_pending=watcher.docket.pending,
        labels_expired=ledger.expired,
        relevant_found=len(watcher.lessons[True]),
        agreement=conduct.agreement,
        context_effect=conduct.context_effect,
        drift_signals=ledger.drift_signals,
        drifted_at=None if ledger.drifted_at is None else moment(ledger.drifted_at),
        audits_completed=ledger.audits_completed,
        stream_estimate=ledger.stream_estimate,
        audit_estimate=ledger.audit_estimate,
        audit=_audit_progress(run, now) if run else None,
    )


def _target_in_words(watch: Watch) -> str:
    if watch.target == "f1":
        return "the best balance of recall and precision"
    return f"{100 * watch.target:g}% recall" + (", with confidence" if watch.confident else "")


def _progress_notes(watcher: Watcher, window: Window) -> Iterator[str]:
    found, dismissed = len(watcher.lessons[True]), len(watcher.lessons[False])
    outlook, cap = watcher.ledger.outlook, watcher.watch.max_alerts_per_day
    if not found and dismissed >= _MANY_DISMISSED:
        yield (
            f"Nothing relevant has been found in {dismissed:,} verdicts, and the search goes on."
            " Another query, or an example, may help."
        )
    elif watcher.provisional or not outlook:
        yield (
            f"Alerts are few and provisional until people have judged {FEWEST_RELEVANT}"
            " new arrivals relevant."
        )
    elif cap and outlook.rank < outlook.rank_for_target:
        yield (
            f"The target cannot be had under the cap of {cap:,} alerts a day, which allows about"
            f" {outlook.recall:.0%} recall. The target would take about"
            f" {outlook.rank_for_target * window.documents_per_day:,.0f} alerts a day."
        )
    elif outlook.rank > _HEAVY_ALERT_SHARE:
        yield f"Meeting the target takes alerts on {outlook.rank:.0%} of all documents."
    if watcher.ledger.drifted_at is not None:
        yield (
            "Relevant documents last began to turn up in unexpected places on"
            f" {moment(watcher.ledger.drifted_at):%Y-%m-%d}."
        )


def _queue_notes(context: Context, watcher: Watcher, queue: Queue, now: float) -> Iterator[str]:
    answered_at = queue.state.answered_at
    if not watcher.docket.pending:
        return
    if answered_at is None:
        yield "Waiting for people: no label request has been answered yet."
    elif now > context.calendar.after(answered_at, DAY):
        yield "No label has come for a working day, so the estimates are going stale."
    if queue.held_back:
        yield (
            f"{queue.held_back:,} of the team's requests are not published yet,"
            " since those before them are unanswered (review.outstanding)."
        )


def _audit_progress(run: AuditRun, now: float) -> AuditProgress:
    record, state = run.record, run.record.state
    done = len(state.answers) / label_count(state.documents, state.subsample)
    expected_end = record.started + (now - record.started) / min(done, 1) if done else None
    return AuditProgress(
        id=record.id,
        cause=record.cause,
        started_at=moment(record.started),
        expected_end=moment(min(expected_end, now + 3650 * DAY)) if expected_end else None,
        documents=state.documents,
        subsample=state.subsample,
        rounds_done=state.rounds_done,
        rounds=state.rounds,
        labels_pending=len(run.open_cases()),
        warnings=record.warnings,
    )
