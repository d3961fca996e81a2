"""The settings that the engine reads: watches, window, budget and audits."""

import re
from collections import Counter
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from scalstream.config.hours import Hours, TimeZone, parse_office_hours

MOST_WATCHES = 256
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


Duration = Annotated[timedelta, BeforeValidator(_parse_duration)]
Span = Annotated[int | timedelta, BeforeValidator(_parse_span)]
Schedule = Annotated[int | timedelta | None, BeforeValidator(_parse_schedule)]
Target = Annotated[float | Literal["f1"], BeforeValidator(_parse_target)]


class Section(BaseModel):
    """A group of settings. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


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
    paused: bool = False
    """Send no alerts or requests. What passes meanwhile counts as missed."""
    definition: int = Field(default=1, ge=1)
    """Raise it when "relevant" changes its meaning: labels and estimates start afresh."""

    @model_validator(mode="after")
    def _confidence_needs_a_recall(self) -> Self:
        if self.confident and self.target == "f1":
            raise ValueError('confident needs a recall target, not "f1"')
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
    """Of the office hours, such as "Europe/Paris"."""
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
    budget: Budget = Budget()
    review: ReviewSettings = ReviewSettings()
    audit: AuditSettings = AuditSettings()

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for name, count in Counter(watch.name for watch in self.watches).items():
            if count > 1:
                raise ValueError(f"{count} watches are named {name!r}")
        return self
