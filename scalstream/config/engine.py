"""The settings that the engine reads: watches, window, budget and audits."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scalstream.config.hours import Hours, TimeZone, parse_office_hours

MOST_WATCHES = 256
MOST_SEGMENT_FIELDS = 3
MOST_RULES = 5
MOST_VALUE_CHARACTERS = 100
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?(?<!ms)"
)


def _parse_duration(value: object) -> timedelta:
    if isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
        value = timedelta(seconds=min(float(match[1]) * _UNIT_SECONDS[match[2][0]], 1e10))
    if not isinstance(value, timedelta) or not timedelta(seconds=1) <= value <= timedelta(36500):
        raise ValueError('expected a duration such as "90s", "30m", "12h", "7d" or "2w"')
    return value


def _parse_span(value: object) -> int | timedelta:
    if isinstance(value, str) and value.strip().isdecimal():
        value = int(value)
    if isinstance(value, int) and value >= 10:
        return value
    try:
        return _parse_duration(value)
    except ValueError as error:
        raise ValueError(f"{error}, or a number of documents from 10 up") from None


def _parse_schedule(value: object) -> int | timedelta | None:
    return None if value in (None, 0, "0", "never") else _parse_span(value)


def _none_for_never(value: object) -> object:
    return None if value == "never" else value


def _parse_target(value: object) -> float | str:
    text = str(value).strip().lower()
    if text == "f1":
        return text
    if not re.fullmatch(r"0?\.\d*[1-9]\d*", text):
        raise ValueError('expected a recall between 0 and 1, such as 0.9, or "f1"')
    return float(text)


def one_or_many(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def as_attribute(value: object) -> str:
    """A field's value as segments name it and settings match it.

    >>> [as_attribute(value) for value in (" en ", True, 7.0, 0.25, ["a", "b"], None)]
    ['en', 'true', '7', '0.25', 'a, b', '']
    """
    if isinstance(value, list):
        value = ", ".join(as_attribute(item) for item in value if not isinstance(item, list))
    elif isinstance(value, dict):
        value = ", ".join(value)
    elif isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, float):
        value = repr(value).removesuffix(".0")
    return "" if value is None else str(value).strip()[:MOST_VALUE_CHARACTERS]


FieldPath = Annotated[str, Field(pattern=r"\S", max_length=200)]
Values = Annotated[
    tuple[Annotated[str, BeforeValidator(as_attribute)], ...],
    BeforeValidator(one_or_many),
    Field(max_length=1000),
]
Duration = Annotated[timedelta, BeforeValidator(_parse_duration)]
Span = Annotated[int | timedelta, BeforeValidator(_parse_span)]
Schedule = Annotated[int | timedelta | None, BeforeValidator(_parse_schedule)]
Target = Annotated[float | Literal["f1"], BeforeValidator(_parse_target)]


class Section(BaseModel):
    """A group of settings. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Rule(Section):
    """A filter that the team already has, to be measured. It changes no alert."""

    name: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")
    """Names it in estimates and metrics."""
    words: Annotated[
        tuple[Annotated[str, Field(pattern=r"[^\s*]", max_length=200)], ...],
        BeforeValidator(one_or_many),
    ] = Field(default=(), max_length=10_000)
    """It hits a text with any of these words or phrases. "card*" is any word that begins so."""
    field: FieldPath | None = None
    """Or the path to its decision in the record. It hits unless that is missing, false, no or 0."""
    values: Values = ()
    """With `field`: it hits only these values, in any letter case."""
    at_least: float | None = Field(default=None, allow_inf_nan=False)
    """With `field`: it hits only a number from this one up."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.words) == bool(self.field):
            raise ValueError("give exactly one of words and field")
        if bool(self.words) + bool(self.values) + (self.at_least is not None) > 1:
            raise ValueError("give only one of words, values and at_least")
        return self


class Watch(Section):
    """One thing to look for."""

    name: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")
    """Names it in messages and metrics. Its labels belong to this name."""
    query: str = Field(pattern=r"\S")
    """The threat in one line. It seeds the model."""
    examples: tuple[str, ...] = ()
    """Texts known to be relevant. They seed the model too."""
    counterexamples: tuple[str, ...] = ()
    """Texts known not to be relevant."""
    guidance: str = ""
    """Tells reviewers what counts as relevant. Without it they see the query."""
    target: Target = 0.9
    """The recall to aim at, or "f1" for the best balance of recall and precision."""
    confident: bool = False
    """Hold recall's lower bound at the target, rather than its expected value."""
    max_alerts_per_day: int | None = Field(default=None, ge=1)
    """A hard cap on `score` alerts in each UTC day."""
    priority_alerts_per_day: int | None = Field(default=None, ge=1, le=10**12)
    """How many alerts people can read. The likeliest get `priority` "high", and the rest "low"."""
    priority_share: float | None = Field(default=None, gt=0, le=1)
    """The same as a share of the documents, whatever the clock says."""
    campaigns: bool = True
    """Treat near-copies as campaigns. Turn it off where most documents share a template."""
    only: dict[FieldPath, Annotated[Values, Field(min_length=1)]] | None = Field(
        default=None, max_length=10
    )
    """Cover only the documents with one of these values at each path: `{ lang = ["en", "de"] }`."""
    rules: tuple[Rule, ...] = Field(default=(), max_length=MOST_RULES)
    """Keyword lists or other classifiers, whose recall and precision are then estimated too."""
    paused: bool = False
    """Send no alerts or requests. What passes meanwhile counts as missed."""
    definition: int = Field(default=1, ge=1)
    """Raise it when "relevant" changes its meaning: labels and estimates start afresh."""

    @model_validator(mode="after")
    def _confidence_needs_a_recall(self) -> Self:
        if self.confident and self.target == "f1":
            raise ValueError('confident needs a recall target, not "f1"')
        return self

    @property
    def attribute_paths(self) -> tuple[str, ...]:
        return (*(self.only or ()), *(rule.field for rule in self.rules if rule.field))

    @model_validator(mode="after")
    def _distinct_rules(self) -> Self:
        if len({rule.name for rule in self.rules}) < len(self.rules):
            raise ValueError("two of its rules have one name")
        return self

    @model_validator(mode="after")
    def _one_allowance(self) -> Self:
        if self.priority_alerts_per_day and self.priority_share:
            raise ValueError("give only one of priority_alerts_per_day and priority_share")
        return self


class Budget(Section):
    """What the team can label. Give one of the three amounts; the default is 300 a day."""

    labels_per_day: float | None = Field(default=None, gt=0, le=1e9)
    """For all watches, audits, checks and probes. With office hours, for each office day."""
    labels_per_week: float | None = Field(default=None, gt=0, le=1e10)
    """The same, by the week."""
    label_share: float | None = Field(default=None, gt=0, le=1)
    """Requests per document for each watch, whatever the clock says. Audits come on top."""
    office_hours: Hours = None
    """When people label, such as "mon-fri 09:00-17:00". By default, at any time."""
    time_zone: TimeZone = "UTC"
    """Of the office hours, and by default of reports, such as "Europe/Paris"."""
    request_expiry: Duration = timedelta(days=4)
    """A request still unanswered after this long counts as missing. A day is an office day."""
    second_opinions: bool = True
    """Ask again about some verdicts, to measure and correct reviewers' slips."""
    probe_share: float = Field(default=0.0, ge=0, le=0.25)
    """The part of the labels spent on measuring how context sways this team's verdicts."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if [self.labels_per_day, self.labels_per_week, self.label_share].count(None) < 2:
            raise ValueError("give only one of labels_per_day, labels_per_week and label_share")
        return self

    @property
    def days_a_week(self) -> int:
        return len(parse_office_hours(self.office_hours).days) if self.office_hours else 7

    @property
    def daily_labels(self) -> float:
        """For each day on which people label."""
        if self.labels_per_week:
            return self.labels_per_week / self.days_a_week
        return self.labels_per_day or 300.0


class ReviewSettings(Section):
    """How requests are handed to people."""

    outstanding: int = Field(default=100, ge=1)
    """The most requests published beyond the last one answered. The rest wait to be blended."""
    lease: Duration = timedelta(minutes=10)
    """How long a request taken over HTTP is kept from other reviewers."""


class AuditSettings(Section):
    """When batch S-CAL runs over the reservoir, and how large it is."""

    every: Schedule = timedelta(weeks=4)
    """A duration, a number of documents, or "never"."""
    on_drift: bool = True
    """Start an audit early when the drift signal fires."""
    subsample: int | None = Field(default=None, ge=2, le=10_000)
    """n, the labels in a round. By default what the budget can finish in time, up to 30."""
    documents: int | None = Field(default=None, ge=10)
    """N, the most documents audited. By default the reservoir, if the budget allows."""
    budget_share: float = Field(default=0.25, gt=0, lt=1)
    """The part of a daily or weekly budget that goes to an audit while it runs."""


class Machine(Section):
    """A machine judge, such as a language model. Give one of the two amounts."""

    verdicts_per_day: float | None = Field(default=None, gt=0, le=1e9)
    """For all watches. The default is 3,000."""
    share: float | None = Field(default=None, gt=0, le=1)
    """The same per document for each watch, whatever the clock says."""
    reviewers: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Names of your own consumers that are machines. Over HTTP they get the machine's requests."""
    publish: bool = False
    """Write its requests to `kafka.topics.machine_requests`, or to machine-requests.jsonl."""
    request_expiry: Duration = timedelta(hours=6)
    """A request still unanswered after this long counts as missing."""
    raise_alerts: bool = True
    """Let its verdicts raise low-priority alerts to high, within each watch's allowance."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.verdicts_per_day and self.share:
            raise ValueError("give only one of verdicts_per_day and share")
        return self

    @property
    def daily_verdicts(self) -> float:
        return self.verdicts_per_day or 3000.0


class Settings(Section):
    """All that the engine needs to know."""

    watches: tuple[Watch, ...] = Field(default=(), max_length=MOST_WATCHES)
    window: Span = timedelta(days=7)
    """The stretch that estimates describe: a duration, or a number of documents."""
    reservoir_size: int = Field(default=200_000, ge=100, le=10_000_000)
    """The most documents kept as a sample of the window."""
    estimate_every: Annotated[Duration | None, BeforeValidator(_none_for_never)] = timedelta(
        minutes=1
    )
    """The shortest time between estimates, or "never". Each tenth of the window also gets one,
    unless the worker is far behind."""
    segments: Annotated[tuple[FieldPath, ...], BeforeValidator(one_or_many)] = Field(
        default=(), max_length=MOST_SEGMENT_FIELDS
    )
    """Paths to fields, such as a channel, by whose values the estimates are broken down."""
    weight: FieldPath | None = None
    """The path to a number, such as views, by which prevalence and recall are also weighted."""
    budget: Budget = Budget()
    review: ReviewSettings = ReviewSettings()
    audit: AuditSettings = AuditSettings()
    machine: Machine | None = None

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, count in Counter(watch.name for watch in self.watches).items():
            if count > 1:
                raise ValueError(f"{count} watches are named {name!r}")
        if len(set(self.segments)) < len(self.segments):
            raise ValueError("segments names a field twice")
        for rule in (rule for watch in self.watches for rule in watch.rules):
            if rule.name in self.segments:
                raise ValueError(f"{rule.name!r} names a segment's field; rename the rule")
        return self


def attribute_paths(settings: Settings, watches: Iterable[Watch]) -> tuple[str, ...]:
    """The fields that segments, the weight, and these watches' rules and `only` read."""
    own = (path for watch in watches for path in watch.attribute_paths)
    return tuple(dict.fromkeys(filter(None, (*settings.segments, settings.weight, *own))))
