"""A snapshot in an analyst's words."""

from collections.abc import Iterator
from datetime import datetime

from scalstream.messages import Estimate, TradeoffPoint
from scalstream.report import machine
from scalstream.report.breakdown import FigureTable, breakdown_tables
from scalstream.report.words import (
    alert_load,
    audit_phase,
    counts,
    encoder_rate,
    high_priority_catch,
    percent,
    percent_with_ends,
    rounded,
)
from scalstream.status import AuditProgress, DestinationStatus, WatchStatus
from scalstream.store.rows import Snapshot

_NEARLY_ALL = 0.95
_WIDEST_COLUMN = 32
_PHASES = {
    "waiting": "waiting for documents",
    "learning": "still learning, so its alerts are provisional",
    "active": "active",
    "paused": "paused",
}


def describe_daemon(snapshot: Snapshot, running: bool, now: datetime) -> list[str]:
    lines = list(_daemon(snapshot, running, now))
    for watch in snapshot.engine.watches:
        lines += ["", f"{watch.name}: {_PHASES[watch.phase]}"]
        lines += [f"  {line}" for line in _watch(watch, now)]
    return lines


def _daemon(snapshot: Snapshot, running: bool, now: datetime) -> Iterator[str]:
    engine = snapshot.engine
    if running:
        yield f"Running, at {snapshot.url}. As of {_span(now, engine.time)} ago:"
        for part, problem in snapshot.problems.items():
            yield f"NOT WORKING ({part}): {problem}"
    else:
        yield f"Not running. As it stood {_span(now, engine.time)} ago:"
    read = f"{engine.documents_seen:,} documents read, {engine.window_documents:,} in the window"
    lag = snapshot.lag.get("documents")
    yield f"{read}, {lag:,} still to read." if lag else f"{read}."
    if encoder := snapshot.encoder:
        yield encoder_rate(encoder.documents_per_second)
        if encoder.behind and running:
            yield "The encoder has fallen behind the stream. Add cores, or screeners."
    if engine.texts_to_encode:
        yield f"Stored texts that are still to encode: {engine.texts_to_encode:,}."
    if engine.campaigns:
        yield f"Campaigns of near-copies that are going on: {engine.campaigns:,}."
    for input, reasons in snapshot.dead_letters.items():
        if reasons:
            tally = ", ".join(f"{count:,} {reason}" for reason, count in sorted(reasons.items()))
            yield f"Unusable {input}, kept as dead letters: {tally}."
    if blank := snapshot.empty.get("documents"):
        yield f"Records with a blank text, passed over: {blank:,}."
    for input, count in snapshot.skipped.items():
        if count:
            yield f"Kafka deleted up to {count:,} {input} before they were read."
    if snapshot.unsent_messages:
        yield f"Messages waiting to be sent: {snapshot.unsent_messages:,}."
    if endpoint := snapshot.machine_endpoint:
        yield machine.endpoint_use(endpoint)
        yield from machine.endpoint_troubles(endpoint)
    for destination in snapshot.destinations:
        yield from _destination(destination, engine.time)


def _destination(destination: DestinationStatus, now: datetime) -> Iterator[str]:
    tally = [f"{destination.sent:,} sent"]
    if destination.folded:
        tally.append(f"{destination.folded:,} folded into summaries")
    if since := destination.waiting_since:
        tally.append(f"{destination.waiting:,} waiting, the oldest for {_span(now, since)}")
    yield f"Notifications to {destination.name}: {', '.join(tally)}."
    if destination.problem:
        yield f"NOT DELIVERED ({destination.name}): {destination.problem}. It will be tried again."


def _watch(watch: WatchStatus, now: datetime) -> Iterator[str]:
    yield f'Looks for "{watch.query}", aiming at {watch.target}.'
    if watch.covers:
        yield watch.covers
    if watch.stream_estimate:
        yield from _stream(watch.stream_estimate, now)
    else:
        yield "There is no estimate yet."
    yield (
        f"Alerts: {watch.alerts.get('score', 0):,} on arrival,"
        f" {watch.alerts.get('review', 0):,} after review."
    )
    yield from alert_load(watch)
    yield from high_priority_catch(watch)
    if watch.stream_estimate and watch.stream_estimate.tradeoff:
        yield from _tradeoff(watch.stream_estimate.tradeoff)
    for table in breakdown_tables(watch.stream_estimate) if watch.stream_estimate else ():
        yield from describe_table(table)
    yield (
        f"Labels: {sum(watch.labels_requested.values()):,} asked for,"
        f" {watch.labels_received:,} received, {watch.labels_pending:,} waiting for a reviewer,"
        f" {watch.labels_expired:,} expired. Relevant texts found: {watch.relevant_found:,}."
    )
    for sentences in (machine.machine_work, machine.machine_agreement, machine.machine_doubts):
        yield from sentences(watch)
    if watch.audit:
        yield from describe_audit(watch.audit, now)
    if watch.audit_estimate:
        yield from _audit_result(watch.audit_estimate, now)
    yield from watch.notes


def _stream(estimate: Estimate, now: datetime) -> Iterator[str]:
    documents = estimate.documents
    if share := estimate.prevalence:
        value, low, high = counts(share, documents)
        yield (
            f"About {value:,} of the last {documents:,} documents were"
            f" relevant ({low:,} to {high:,}), as estimated {_span(now, estimate.time)} ago."
        )
    if estimate.recall:
        yield f"Share of them that you were alerted to: {percent_with_ends(estimate.recall)}."
    if estimate.precision:
        yield f"Share of alerts that were relevant: {percent_with_ends(estimate.precision)}."
    if share and estimate.missed_at_most is not None and estimate.missed_at_most < documents:
        missed = f"at most {estimate.missed_at_most:,} were missed"
        yield f"Even without trusting the model, {missed}, with 95% confidence."
    if estimate.prior_dominated:  # a warning says why, and what budget would end it
        yield "Do not rely yet on the share that you were alerted to."
    if estimate.withheld:
        yield f"{'A figure is withheld' if share else 'No estimate'}: {estimate.withheld}"
    yield from estimate.warnings


def _tradeoff(points: list[TradeoffPoint]) -> Iterator[str]:
    """Every second point, up to the first that catches nearly all."""
    yield "Alerts a day, and the share that they would catch:"
    for point in points[:-1][::-2][::-1]:
        yield f"{rounded(point.alerts_per_day):>12}  {percent_with_ends(point.recall)}"
        if point.recall.low > _NEARLY_ALL:
            break


def describe_table(table: FigureTable) -> Iterator[str]:
    rows = [table.columns, *table.rows]
    # One long name pushes only its own row aside.
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    yield f"{table.title}:"
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    yield from (f"  {note}" for note in table.notes)


def describe_audit(audit: AuditProgress, now: datetime) -> Iterator[str]:
    end = audit.expected_end
    yield (
        f"An audit of {audit.documents:,} documents has run for {_span(now, audit.started_at)}:"
        f" {audit.rounds_done} of {audit.rounds} rounds done,"
        f" labels awaited: {audit.labels_pending:,}."
        + (f" At this pace it ends in {_span(end, now)}." if end and end > now else "")
    )
    yield audit_phase(audit)
    yield from audit.warnings


def _audit_result(estimate: Estimate, now: datetime) -> Iterator[str]:
    opening = (
        f"The last audit, of {estimate.documents:,} documents {_span(now, estimate.time)} ago,"
    )
    share = estimate.prevalence
    if estimate.audit and estimate.audit.outcome == "nothing_found":
        bound = f" At most {percent(share.high)} of them are." if share else ""
        yield f"{opening} found nothing relevant.{bound}"
    elif share:
        caught = (
            f", and alerts catching {percent_with_ends(estimate.live_recall)}"
            if estimate.live_recall
            else ""
        )
        yield f"{opening} found {percent_with_ends(share)} of them relevant{caught}."
    else:
        yield f"{opening} gave no figure: {estimate.withheld}"
    if estimate.audit and estimate.audit.disagrees_with_stream:
        yield "It disagrees with the running estimate by more than chance."
    yield from estimate.warnings


def _span(later: datetime, earlier: datetime) -> str:
    seconds = max((later - earlier).total_seconds(), 0)
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
