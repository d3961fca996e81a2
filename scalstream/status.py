"""A snapshot of the engine, for HTTP, metrics and `scalstream status`."""

from typing import Literal

from pydantic import AwareDatetime, Field

from scalstream.messages import Estimate, Interval, Model

AuditPhase = Literal["computing", "waiting_for_people", "waiting_for_budget", "paused"]


class AuditProgress(Model):
    id: str
    cause: Literal["schedule", "demand", "drift"]
    phase: AuditPhase = "computing"
    """`paused` while its watch is."""
    started_at: AwareDatetime
    expected_end: AwareDatetime | None
    """At the pace so far; null until a round is done, and while it is paused."""
    documents: int
    subsample: int
    rounds_done: int
    rounds: int
    labels_pending: int
    warnings: list[str]


class MachineStatus(Model):
    """A machine judge's work for one watch. Its figures are of the window, by people's verdicts."""

    asked: int
    verdicts: dict[str, int]
    """By verdict."""
    missing: int
    """Skipped, unreadable or expired."""
    pending: int
    compared: int
    """Texts of the window that both it and people have judged."""
    recall: Interval | None
    """The share of relevant documents that it says yes to."""
    false_alarms: Interval | None
    """The share of the others that it says yes to."""
    precision: Interval | None
    """The share of its yeses that are relevant."""


class EndpointStatus(Model):
    """How the built-in machine judge fares."""

    model: str
    problem: str | None
    """Why its latest try gave no verdict."""
    failures: int
    """Tries that got no reply, since this start."""
    prompt_tokens: int
    completion_tokens: int
    tokens_today: int
    """Of both kinds, in the UTC day."""
    out_of_tokens: bool


class WatchStatus(Model):
    name: str
    revision: int
    definition: int = 1
    first_revision: int = 1
    """Messages with an earlier `watch_revision` are from before this definition took over."""
    query: str
    target: str
    """In words, such as "90% recall"."""
    covers: str | None = None
    """Its `only`, as a sentence."""
    phase: Literal["waiting", "learning", "active", "paused"]
    """`waiting` for documents; `learning` while alerts are provisional."""
    notes: list[str]
    """Sentences for an analyst: what the watch is waiting for, or why it is short of its target."""
    alerts: dict[str, int]
    """Alerts sent, by trigger."""
    high_alerts: int = 0
    """The `score` alerts that had high priority."""
    high_alerts_left: int | None = None
    """What is saved of its allowance of them; null without one."""
    alert_share: float | None = None
    """Of the newest fifth of the window, the share that alerted."""
    high_share: float | None = None
    """And the share that did with high priority."""
    events: dict[str, int] = Field(default_factory=dict)
    """By kind."""
    surging: bool = False
    out_of_verdicts: bool = False
    labels_requested: dict[str, int]
    """Budget spent, by purpose: stream, search, audit, check or, once there is any, probe."""
    labels_received: int
    labels_pending: int
    labels_expired: int
    relevant_found: int
    """Distinct texts that people have judged relevant."""
    agreement: dict[str, Interval | None] = Field(default_factory=dict)
    """By first verdict, how often a second reviewer gave the same; null before any did."""
    context_effect: Interval | None = None
    """The share of probes called relevant in poor stretches, less that in rich ones."""
    machine: MachineStatus | None = None
    """Null without a machine judge."""
    failing_jobs: dict[str, int] = Field(default_factory=dict)
    """By kind of job, the tries that have failed since it last succeeded."""
    drift_signals: int
    drifted_at: AwareDatetime | None = None
    """When the last of those came."""
    audits_completed: int
    stream_estimate: Estimate | None
    audit_estimate: Estimate | None
    audit: AuditProgress | None
    """The audit that is running."""


class DestinationStatus(Model):
    """How notifications to one destination fare."""

    name: str
    problem: str | None
    """Why the last try failed, while that notification still waits."""
    waiting: int
    waiting_since: AwareDatetime | None
    sent: int
    folded: int
    """Alerts and events that were only counted, for a summary."""
    failures: int
    """Tries that failed."""


class RemovedWatch(Model):
    """A watch whose labels are still on record, as it last stood."""

    name: str
    query: str
    definition: int
    labels_received: int


class Status(Model):
    time: AwareDatetime
    documents_seen: int
    window_documents: int
    reservoir_documents: int
    labels_allowed: float
    """All that the budget has granted so far, to set beside `labels_requested`."""
    labels_requested: dict[str, int] = Field(default_factory=dict)
    """All that was spent, by purpose. Removed and redefined watches count too."""
    labels_per_week: float | None = None
    """The team's budget; null if that is a share of the documents."""
    campaigns: int = 0
    """Those going on, whether or not they alert."""
    texts_to_encode: int = 0
    """Stored ones that still lack an embedding."""
    watches: list[WatchStatus]
    removed_watches: list[RemovedWatch] = Field(default_factory=list)
