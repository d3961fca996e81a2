"""The daemon's metrics, declared and explained once, and read from one snapshot per scrape."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from scalstream.engine.budget.labels import Purpose
from scalstream.engine.state.failures import JobKind
from scalstream.messages import Estimate, EventKind
from scalstream.status import DestinationStatus, EndpointStatus
from scalstream.store.rows import Snapshot

Rows = Iterable[tuple[Any, ...]]
"""Each row is the labels' values, and then the metric's."""


class Family(NamedTuple):
    """One metric: its name, labels and help, and how to read its values."""

    name: str
    labels: tuple[str, ...]
    meaning: str
    rows: Callable[[Any], Rows]

    @property
    def type(self) -> Literal["counter", "gauge"]:
        return "counter" if self.name.endswith("_total") else "gauge"


def _at(value: Any, path: str) -> Any:
    """A dotted attribute, or None if anything on the way is."""
    for name in path.split("."):
        value = None if value is None else getattr(value, name)
    return value


def _estimates(snapshot: Snapshot) -> Iterator[tuple[str, str, Estimate | None]]:
    for watch in snapshot.engine.watches:
        yield watch.name, "stream", watch.stream_estimate
        yield watch.name, "audit", watch.audit_estimate


def _daemon(name: str, path: str, meaning: str) -> Family:
    return Family(name, (), meaning, lambda snapshot: [(_at(snapshot, path),)])


def _input(name: str, path: str, meaning: str) -> Family:
    return Family(name, ("input",), meaning, lambda snapshot: _at(snapshot, path).items())


def _watch(name: str, path: str, meaning: str) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        return [(watch.name, _at(watch, path)) for watch in snapshot.engine.watches]

    return Family(name, ("watch",), meaning, rows)


def _watch_by(label: str, always: tuple[str, ...], name: str, path: str, meaning: str) -> Family:
    """The `always` series start at 0, so that `increase()` sees their first event."""

    def rows(snapshot: Snapshot) -> Rows:
        for watch in snapshot.engine.watches:
            for key, count in (dict.fromkeys(always, 0) | _at(watch, path)).items():
                yield watch.name, key, count

    return Family(name, ("watch", label), meaning, rows)


def _estimate(name: str, path: str, meaning: str) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        return [(watch, kind, _at(found, path)) for watch, kind, found in _estimates(snapshot)]

    return Family(name, ("watch", "kind"), meaning, rows)


def _segment(name: str, path: str, meaning: str) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        for watch in snapshot.engine.watches:
            for each in _at(watch, "stream_estimate.segments") or ():
                yield watch.name, each.field, each.value, _at(each, path)

    return Family(name, ("watch", "field", "value"), meaning, rows)


def _rule(name: str, path: str, meaning: str) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        for watch in snapshot.engine.watches:
            for each in _at(watch, "stream_estimate.rules") or ():
                yield watch.name, each.name, _at(each, path)

    return Family(name, ("watch", "rule"), meaning, rows)


def _weighted(name: str, path: str, meaning: str) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        for watch in snapshot.engine.watches:
            if weighted := _at(watch, "stream_estimate.weighted"):
                yield watch.name, _at(weighted, path)

    return Family(name, ("watch",), meaning, rows)


def _destination(name: str, meaning: str, value: Callable[[DestinationStatus], float]) -> Family:
    def rows(snapshot: Snapshot) -> Rows:
        return [(each.name, value(each)) for each in snapshot.destinations]

    return Family(name, ("destination",), meaning, rows)


def _longest_wait(destination: DestinationStatus) -> float:
    since = destination.waiting_since
    return max(time.time() - since.timestamp(), 0) if since else 0


def _machine(name: str, path: str, meaning: str) -> Family:
    """Without a machine judge there are no series."""

    def rows(snapshot: Snapshot) -> Rows:
        return [(w.name, _at(w.machine, path)) for w in snapshot.engine.watches if w.machine]

    return Family(name, ("watch",), meaning, rows)


def _machine_verdicts(snapshot: Snapshot) -> Rows:
    for watch in snapshot.engine.watches:
        verdicts = watch.machine.verdicts if watch.machine else {}
        yield from ((watch.name, *each) for each in verdicts.items())


def _endpoint(
    name: str, meaning: str, rows: Callable[[EndpointStatus], Rows], *labels: str
) -> Family:
    return Family(
        name, labels, meaning, lambda s: rows(s.machine_endpoint) if s.machine_endpoint else ()
    )


def _by_first_verdict(name: str, path: str, meaning: str) -> Family:
    field, end = path.split(".")

    def rows(snapshot: Snapshot) -> Rows:
        for watch in snapshot.engine.watches:
            for verdict, interval in getattr(watch, field).items():
                yield watch.name, verdict, _at(interval, end)

    return Family(name, ("watch", "verdict"), meaning, rows)


def _interval(
    family: Callable[[str, str, str], Family], name: str, path: str, meaning: str
) -> Iterator[Family]:
    yield family(f"{name}_ratio", f"{path}.value", meaning)
    yield family(f"{name}_lower_ratio", f"{path}.low", f"Lower end of the 95% interval of {name}.")
    yield family(f"{name}_upper_ratio", f"{path}.high", f"Upper end of the 95% interval of {name}.")


def _ages(snapshot: Snapshot) -> Rows:
    for watch, kind, estimate in _estimates(snapshot):
        yield watch, kind, estimate and max(time.time() - estimate.time.timestamp(), 0)


def _recall_targets(snapshot: Snapshot) -> Rows:
    return snapshot.recall_targets.items()


def _phases(snapshot: Snapshot) -> Rows:
    for watch in snapshot.engine.watches:
        for phase in ("waiting", "learning", "active", "paused"):
            yield watch.name, phase, watch.phase == phase


def _audits_running(snapshot: Snapshot) -> Rows:
    return [(watch.name, watch.audit is not None) for watch in snapshot.engine.watches]


def _audit_progress(snapshot: Snapshot) -> Rows:
    for watch in snapshot.engine.watches:
        yield watch.name, watch.audit and watch.audit.rounds_done / max(watch.audit.rounds, 1)


def _dead_letters(snapshot: Snapshot) -> Rows:
    return [(input, sum(reasons.values())) for input, reasons in snapshot.dead_letters.items()]


def _dead_letter_reasons(snapshot: Snapshot) -> Rows:
    for input, reasons in snapshot.dead_letters.items():
        yield from ((input, reason, count) for reason, count in reasons.items())


def _working(snapshot: Snapshot) -> Rows:
    return [(part, part not in snapshot.problems) for part in ("documents", "labels", "output")]


# fmt: off
FAMILIES = (
    *_interval(_estimate, "prevalence", "prevalence", "Share of documents that are relevant."),
    *_interval(_estimate, "recall", "recall", "Share of relevant documents that are caught."),
    *_interval(_estimate, "precision", "precision", "Share of caught documents that are relevant."),
    *_interval(_watch, "live_recall", "audit_estimate.live_recall",
               "Recall of the alerts really sent, by the last audit's labels."),
    *_interval(_watch, "high_recall", "stream_estimate.high.recall",
               "Share of relevant documents that get a high-priority alert."),
    *_interval(_watch, "high_precision", "stream_estimate.high.precision",
               "Share of high-priority alerts that are relevant."),
    _segment("segment_documents", "documents", "Documents of the window in a segment."),
    *_interval(_segment, "segment_prevalence", "prevalence", "Share of those that are relevant."),
    *_interval(_segment, "segment_recall", "recall", "Share of its relevant ones that are caught."),
    *_interval(_segment, "segment_share", "share", "Its share of all relevant documents."),
    *_interval(_rule, "rule_recall", "recall", "Share of relevant documents that a rule hits."),
    *_interval(_rule, "rule_precision", "precision", "Share of a rule's hits that are relevant."),
    *_interval(_rule, "rule_only_alerts", "only_alerts",
               "Share of relevant documents that alert, and that the rule misses."),
    *_interval(_rule, "rule_only_rule", "only_rule",
               "Share of relevant documents that the rule hits, and that do not alert."),
    *_interval(_weighted, "weighted_prevalence", "prevalence", "Prevalence by weight."),
    *_interval(_weighted, "weighted_recall", "recall", "Recall by weight."),
    _weighted("weight_missing_documents", "missing", "Documents of the window without a weight."),
    _weighted("weight_bad_documents", "bad", "Those whose weight is not a usable number."),
    Family("recall_target_ratio", ("watch",), "The recall aimed at. Absent if the target is F1.",
           _recall_targets),
    Family("estimate_age_seconds", ("watch", "kind"), "Time since the last estimate.", _ages),
    _estimate("estimate_timestamp_seconds", "time", "When the last estimate was made."),
    _estimate("estimate_documents", "documents", "Documents that the last estimate describes."),
    _estimate("prior_dominated", "prior_dominated",
              "1 if the labels are too few to pin recall down."),
    _watch("missed_upper_bound_documents", "stream_estimate.missed_at_most",
           "95% upper bound on relevant documents in the window without an alert."),
    _watch("audit_disagrees", "audit_estimate.audit.disagrees_with_stream",
           "1 if the last audit and the stream differ on recall by more than chance."),
    _watch("drift_signals_total", "drift_signals", "Times that the drift detector has fired."),

    Family("watch_phase", ("watch", "phase"), "1 for the phase that the watch is in.", _phases),
    _watch_by("trigger", ("score", "review", "machine"), "alerts_total", "alerts",
              "Alerts raised."),
    _watch("high_alerts_total", "high_alerts", "Alerts raised on arrival with high priority."),
    _watch("high_alerts_left", "high_alerts_left", "What is saved of the allowance of those."),
    _watch("alert_share_ratio", "alert_share",
           "Share of the newest fifth of the window that alerted."),
    _watch_by("kind", get_args(EventKind), "events_total", "events", "Events published."),
    _watch("surging", "surging", "1 while prevalence is over twice what it was."),
    _watch("out_of_verdicts", "out_of_verdicts", "1 while requests go unanswered."),
    _daemon("campaigns", "engine.campaigns", "Campaigns of near-copies that are going on."),
    _watch_by("purpose", get_args(Purpose), "labels_requested_total", "labels_requested",
              "Label requests made: the budget spent."),
    _daemon("labels_allowed_total", "engine.labels_allowed", "Labels that the budget has granted."),
    _watch("labels_received_total", "labels_received", "Verdicts received."),
    _watch("labels_expired_total", "labels_expired", "Requests that expired unanswered."),
    _watch("labels_pending", "labels_pending", "Requests that wait for a verdict."),
    _watch("relevant_found", "relevant_found", "Distinct texts judged relevant."),
    *_interval(_by_first_verdict, "reviewer_agreement", "agreement",
               "Share of first verdicts that a second reviewer repeated."),
    *_interval(_watch, "context_effect", "context_effect",
               "Share of probes called relevant in poor stretches, less that in rich ones."),

    _machine("machine_requests_total", "asked", "Documents put to the machine judge."),
    Family("machine_verdicts_total", ("watch", "verdict"), "Its verdicts.", _machine_verdicts),
    _machine("machine_missing_total", "missing", "Its requests that ended without a verdict."),
    _machine("machine_pending", "pending", "Its requests that wait for a verdict."),
    _machine("machine_compared_texts", "compared",
             "Texts of the window that both it and people have judged."),
    *_interval(_machine, "machine_recall", "recall",
               "Share of relevant documents that it says yes to, by people's verdicts."),
    *_interval(_machine, "machine_false_alarms", "false_alarms",
               "Share of the other documents that it says yes to."),
    *_interval(_machine, "machine_precision", "precision", "Share of its yeses that are relevant."),
    _endpoint("machine_working", "0 if the built-in client's latest try gave no verdict.",
              lambda e: [(e.problem is None,)]),
    _endpoint("machine_failures_total", "Its tries that got no reply, since this start.",
              lambda e: [(e.failures,)]),
    _endpoint("machine_tokens_total", "Tokens that it has used.",
              lambda e: [("prompt", e.prompt_tokens), ("completion", e.completion_tokens)],
              "kind"),
    _endpoint("machine_out_of_tokens", "1 once it has used the day's tokens.",
              lambda e: [(e.out_of_tokens,)]),

    Family("audit_running", ("watch",), "1 while an audit runs.", _audits_running),
    Family("audit_progress_ratio", ("watch",), "Share of the running audit's rounds that are done.",
           _audit_progress),
    _watch("audit_labels_pending", "audit.labels_pending", "Verdicts that the audit waits for."),
    _watch("audit_start_timestamp_seconds", "audit.started_at", "When the running audit started."),
    _watch("audit_expected_end_timestamp_seconds", "audit.expected_end",
           "When the running audit should end, at its pace so far."),
    _watch("audits_completed_total", "audits_completed", "Audits finished."),

    _destination("destination_working", "0 while a notification that failed still waits.",
                 lambda to: to.problem is None),
    _destination("notifications_sent_total", "Notifications that a destination has taken.",
                 lambda to: to.sent),
    _destination("notifications_folded_total", "Alerts and events only counted in a summary.",
                 lambda to: to.folded),
    _destination("notification_failures_total", "Tries that failed.", lambda to: to.failures),
    _destination("notifications_waiting", "Notifications not yet taken.", lambda to: to.waiting),
    _destination("notification_wait_seconds", "How long the oldest of those has waited.",
                 _longest_wait),

    _daemon("documents_total", "engine.documents_seen", "Documents read."),
    _daemon("window_documents", "engine.window_documents", "Documents in the window."),
    _daemon("reservoir_documents", "engine.reservoir_documents", "Documents in the reservoir."),
    _input("lag_records", "lag", "Records not yet read. NaN while the broker is unreachable."),
    _input("empty_records_total", "empty", "Records with a blank text, which is no document."),
    _input("skipped_records_total", "skipped", "Offsets that Kafka deleted before they were read."),
    Family("row_changes_total", ("kind",),
           "Records of change streams that bring no document: `unchanged` text, or `deleted`.",
           lambda snapshot: list(snapshot.changes.items())),
    Family("dead_letters_total", ("input",), "Records that could not be used.", _dead_letters),
    Family("dead_letters_by_reason_total", ("input", "reason"), "The same, by reason.",
           _dead_letter_reasons),
    Family("part_working", ("part",), "0 while an input or the output cannot be used.", _working),
    _daemon("encoder_documents_per_second", "encoder.documents_per_second",
            "What this machine can encode. NaN without an encoder."),
    _daemon("encoder_behind", "encoder.behind", "1 while the encoder cannot keep up."),
    _daemon("texts_to_encode", "engine.texts_to_encode", "Stored texts without an embedding yet."),
    _daemon("unsent_messages", "unsent_messages", "Messages in the outbox."),
    _daemon("jobs_pending", "jobs_pending", "Fits and audit rounds queued for the worker."),
    _watch_by("kind", get_args(JobKind), "job_failures", "failing_jobs",
              "Tries of a kind of job that have failed since it last succeeded."),
    _daemon("worker_restarts_total", "worker_restarts", "Deaths of the worker since this start."),
    _daemon("snapshot_timestamp_seconds", "engine.time", "When these figures were gathered."),
)
# fmt: on


def _number(value: float | datetime | None) -> float:
    if value is None:
        return math.nan
    return value.timestamp() if isinstance(value, datetime) else float(value)


class SnapshotCollector(Collector):
    """Turns a snapshot into metrics. It keeps nothing, so a removed watch's series go with it."""

    def __init__(
        self, snapshot: Callable[[], object], families: Sequence[Family] = FAMILIES
    ) -> None:
        self._snapshot, self._families = snapshot, families

    def collect(self) -> Iterator[Metric]:
        snapshot = self._snapshot()
        for family in self._families:
            kind = CounterMetricFamily if family.type == "counter" else GaugeMetricFamily
            metric = kind(f"scalstream_{family.name}", family.meaning, labels=family.labels)
            for *labels, value in family.rows(snapshot):
                metric.add_metric(labels, _number(value))
            yield metric
