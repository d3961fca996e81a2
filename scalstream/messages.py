"""The wire formats. `schemas/` is generated from these models; readers ignore unknown fields."""

from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

Verdict = Literal["relevant", "not_relevant", "skip", "retract"]
EventKind = Literal["campaign", "surge", "out_of_verdicts", "withdrawal"]
PassedOn = Annotated[
    dict[str, Any], Field(description="The document's fields that are configured to be passed on.")
]


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Interval(Model):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class InputRecord(Model):
    """An input record in the default layout. Where these sit in your JSON is configurable."""

    model_config = ConfigDict(title="Document")

    id: str | int | None = None
    """A name to report back. It plays no part in sampling."""
    text: str
    """What is screened, and shown to reviewers."""


class Label(Model):
    """A reviewer's verdict. It names a request, or else a watch and a document."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    verdict: Verdict
    """`retract` withdraws this reviewer's earlier verdict."""
    request_id: str | None = None
    """The `id` of the label request, or of the machine request."""
    watch: str | None = None
    """The watch's name, if there is no `request_id`."""
    document_id: str | None = None
    """The document's id, if there is no `request_id`."""
    text: str | None = None
    """The document's text, to volunteer a verdict that nobody asked for."""
    id: str | None = None
    """A label sent again under the same id is ignored."""
    reviewer: str | None = None
    """Who gave it. Their later label on a request replaces their earlier one."""
    judged_at: AwareDatetime | None = None
    """When it was given."""

    @model_validator(mode="after")
    def _names_its_subject(self) -> Self:
        if self.request_id is None and (self.watch is None or self.document_id is None):
            raise ValueError("a label needs request_id, or both watch and document_id")
        return self


class Published(Model):
    schema_version: Literal[1] = 1
    """Rises only if a message changes in a way that readers must know of."""
    id: str
    """Delivery is at least once; a repeat has the same id."""
    time: AwareDatetime
    """When it was made."""


class WatchMessage(Published):
    watch: str
    """The watch's name."""
    watch_revision: int
    """Starts at 1, and rises when the watch's query, examples or guidance are edited."""


class Alert(WatchMessage):
    """A document that probably, or by a person's verdict, matches a watch."""

    document_id: str
    """The sender's id for the document, or else one made from its place in the input."""
    group_id: str
    """Shared by the alerts for copies of one text."""
    campaign_id: str = Field(default_factory=lambda given: given.get("group_id", ""))
    """Shared by the alerts of one campaign of near-copies. Outside any, it is `group_id`."""
    score: float
    """The model's opinion, from 0 to 1. It orders alerts; it is not a calibrated probability."""
    probability: float | None = None
    """The chance that it is relevant, by the same evidence as the estimates. Null from `batch`."""
    priority: Literal["high", "low"] = "high"
    """`low` beyond the watch's `priority_alerts_per_day`, and for a campaign's later members."""
    provisional: bool
    """The watch has too few relevant verdicts to aim at its target."""
    trigger: Literal["score", "review", "machine"]
    """`score` on arrival; `review` when a person finds a relevant document that had no alert;
    `machine` when a machine judge raises a document's low-priority alert to high."""
    text: str
    """The document's text."""
    fields: PassedOn = {}


class LabelRequest(WatchMessage):
    """A document for a person to judge. It carries no score, rank or purpose."""

    document_id: str
    """As in an alert."""
    text: str
    """The text to judge."""
    expires_at: AwareDatetime
    """After this it is no longer awaited. A late answer still counts."""
    guidance: str
    """What counts as relevant: the watch's guidance, or else its query."""
    fields: PassedOn = {}


class MachineRequest(LabelRequest):
    """A document for a machine to judge. The label that names it is evidence, and never truth."""

    expires_at: AwareDatetime
    """After this an answer is ignored."""


class Tab(Model):
    """One open page of a reviewer's. No two are handed the same document."""

    id: str = Field(pattern=r"^[!-~]{1,64}$")
    """Any name that the reviewer's other tabs do not use."""
    showing: str | None = None
    """The request on its screen. It comes first, unless it is closed or someone else holds it."""


class PaperFigures(Model):
    """An audit's figures exactly as Cormack and Grossman's Algorithm 2 defines them."""

    prevalence: float
    """1.05 R̂ / N."""
    threshold_rank: int
    """m: the documents consumed up to the batch that meets the target."""


class AuditDetails(Model):
    outcome: Literal["complete", "nothing_found"]
    rounds: int
    """Batches taken from the ranking."""
    subsample: int
    """n: the most documents labelled in a round, once a relevant one is found."""
    labels: int
    """Verdicts that the algorithm asked for."""
    labels_in_hand: int
    """Those of them that were stored already, and cost nothing."""
    unanswered: int
    """Requests that were skipped or expired."""
    prevalence_if_unanswered: tuple[float, float] | None = None
    """Prevalence if none of the unanswered documents is relevant, and if all are."""
    paper: PaperFigures
    """What the published estimator makes of the same labels."""
    disagrees_with_stream: bool | None = None
    """Whether `live_recall` and the stream's own recall differ by more than chance."""


class HighPriority(Model):
    """What the high-priority alerts alone catch."""

    alerts: int
    """How many of the documents had one."""
    recall: Interval | None
    precision: Interval | None


class TradeoffPoint(Model):
    """What to expect if the best so many arrivals alerted. Campaigns are left out."""

    alert_share: float
    alerts_per_day: float
    """At the window's rate."""
    recall: Interval


class Segment(Model):
    """The documents that have one value of a field, or that a rule hits or misses."""

    field: str
    """Its path, or the rule's name."""
    value: str
    """Also "missing", and "other" for all but the twenty commonest. For a rule, "hit" or "miss"."""
    documents: int
    prevalence: Interval | None = None
    recall: Interval | None = None
    share: Interval | None = None
    """Of all relevant documents."""


class RuleFigures(Model):
    """What one of the team's own rules catches, beside the `score` alerts."""

    name: str
    documents: int
    """Those that it was tried on."""
    hits: int
    recall: Interval | None = None
    precision: Interval | None = None
    only_alerts: Interval | None = None
    """The share of all relevant documents that alerted, and that the rule missed."""
    only_rule: Interval | None = None
    """The share that the rule hit, and that did not alert."""


class Weighted(Model):
    """Figures in which each document counts by its weight."""

    field: str
    documents: int
    """Those whose weight was looked for."""
    total: float
    """The sum of their weights."""
    missing: int
    """How many had none. They count for nothing."""
    bad: int
    """How many had one that is not a number from 0 to 10^15. So do they."""
    prevalence: Interval | None = None
    recall: Interval | None = None


class Estimate(WatchMessage):
    """How much is out there, and how much of it is caught. A figure without evidence is null."""

    kind: Literal["stream", "audit"]
    documents_seen: int
    """Documents taken in so far, in all."""
    documents: int
    """Stream: the last so many of `documents_seen` are described. Audit: its sample size N."""
    window_start: AwareDatetime
    """The time of the earliest document described."""
    window_end: AwareDatetime
    """The time of the latest."""
    prevalence: Interval | None
    """The share of the documents that are relevant."""
    recall: Interval | None
    """Stream: of the `score` alerts really sent. Audit: of the audit's own final classifier."""
    precision: Interval | None
    """The relevant share of the same alerts, or of what that classifier passes."""
    high: HighPriority | None = None
    """Stream: the same two figures for the high-priority `score` and `machine` alerts."""
    tradeoff: list[TradeoffPoint] | None = None
    """Stream: recall against the share of the stream that alerts, from the smallest share."""
    segments: list[Segment] | None = None
    """Stream: by each field of the `segments` setting, largest first, and then by each rule."""
    rules: list[RuleFigures] | None = None
    """Stream: for each of the watch's `rules`."""
    weighted: Weighted | None = None
    """Stream: by the `weight` setting."""
    withheld: str | None = None
    """Why a figure is null."""
    warnings: list[str] = []
    """Reasons for care, in words."""
    prior_dominated: bool = False
    """The labels are too few to pin recall down, so that it largely repeats the prior."""
    missed_at_most: int | None = None
    """Stream: a 95% upper bound on relevant documents without an alert, free of any curve."""
    live_recall: Interval | None = None
    """Audit, in the daemon: the recall of the alerts really sent, by the audit's labels."""
    audit: AuditDetails | None = None
    """Audit: how it went."""


class Event(WatchMessage):
    """Something about a watch that its team should know at once. It is told once, as it begins."""

    kind: EventKind
    """A campaign alerts; prevalence has doubled; requests go unanswered; or an alert is void."""
    summary: str
    """In words."""
    campaign_id: str | None = None
    """Campaign: as in its alerts."""
    rise: Interval | None = None
    """Surge: prevalence in the newest fifth of the window, over that in the rest."""
    alert_id: str | None = None
    """Withdrawal: the late alert whose verdict no longer stands."""


class NotificationSummary(Published):
    """Counts the alerts and events that a destination was not sent one by one."""

    first: AwareDatetime
    """The time of the earliest of them."""
    last: AwareDatetime
    """The time of the latest."""
    counts: dict[str, dict[str, int]]
    """By watch, and then by `alert` or the event's kind."""


class Notification(Model):
    """The body that a webhook is sent."""

    type: Literal["alert", EventKind, "summary", "test"]
    """What `data` is."""
    timestamp: AwareDatetime
    """The `time` of `data`."""
    link: str | None = None
    """The page to open; null without `http.public_url`."""
    data: Alert | Event | NotificationSummary | Published = Field(union_mode="left_to_right")
    """An alert, an event or a summary. A test has only `schema_version`, `id` and `time`."""


class Origin(Model):
    source: str
    """The Kafka topic or the file."""
    partition: int
    """0 for a file."""
    offset: int
    """In a file, the record's number, from 0."""


class DeadLetter(Published):
    """A document or label that could not be used."""

    watch: str | None = None
    """Null: the field is there so that every message has it."""
    watch_revision: int | None = None
    """Null too."""
    kind: Literal["document", "label"]
    reason: str
    """A short, stable code."""
    detail: str
    """What is wrong, in words."""
    origin: Origin
    """Where the record was read."""
    size: int
    """The record's length in bytes."""
    value_base64: str | None
    """The record's bytes; null for a record without a value."""
    truncated: bool = False
    """The bytes were cut to fit one Kafka message, or forgotten. The record is at `origin`."""


Message = Alert | LabelRequest | Estimate | Event | DeadLetter
