"""A case is one text before one watch: what was asked about it, and all that people answered."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scalstream.engine.budget.labels import Purpose
from scalstream.learning.ranker import WORDS
from scalstream.messages import Verdict
from scalstream.text.document import Document


@dataclass(frozen=True, slots=True)
class ProbePlace:
    """Where a probe stands. A pair is a rich and a poor stretch that end in the same texts."""

    pair: int
    rich: bool
    measured: bool
    """False for the texts that only set the context."""


@dataclass(slots=True)
class Request:
    """One question to people about a case."""

    id: str
    document_id: str
    purpose: Purpose
    expires: float
    richness: float
    """The model's chance that it is relevant. It steers the blend, and is never shown."""
    pending: bool = True
    turn: int | None = None
    """Its place among the published requests."""
    leased_to: str | None = None
    leased_until: float = 0.0
    lease_turn: int = 0
    """Keeps a reviewer's requests in one order, however they are renewed."""
    revision: int | None = None
    """The watch's, when it was handed out: it says which guidance the reviewer saw."""
    made: float = 0.0
    placing: ProbePlace | None = None
    leased_tab: str | None = None
    """Which of the reviewer's pages has the lease."""
    withdrawn: bool = False
    """A second opinion on a verdict that was undone before the answer came."""


@dataclass(slots=True)
class Sighting:
    """The arrivals of a case's text in one cell of one slice."""

    slice: int
    cell: int
    copies: float = 0.0
    variance: float = 0.0
    """Of `copies`. Those that came before the request are estimated from the reservoir."""
    drawn: bool = False


@dataclass(slots=True)
class Opinion:
    """One label, as its case keeps it."""

    request: str | None
    """None if it was volunteered."""
    verdict: Verdict
    reviewer: str | None
    judged: float
    label_id: str | None
    amended_by: str | None = field(default=None, compare=False)
    """The admin who gave it in the reviewer's place."""


@dataclass(slots=True, eq=False)
class Case:
    """One text before one watch, with its requests, opinions and arrivals."""

    number: int
    watch: int
    fingerprint: int
    text: str
    document_id: str
    fields: dict[str, Any] | None = None
    requests: list[Request] = field(default_factory=list)
    opinions: list[Opinion] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    tracked: bool = False
    """Its copies are counted as they arrive, and are not asked about."""
    score: float = 0.0
    """The model's logit before it had seen a verdict on this text."""
    chance: float | None = None
    """π, if the stream drew it."""
    alerted: bool = False
    """The arrival that `document_id` names has had an alert."""
    votes: tuple[bool, ...] = ()
    """The standing verdicts that answer a request other than a probe, oldest first."""
    volunteered: tuple[bool, ...] = ()
    signals: dict[str, float] | None = None
    embedding: str | None = None
    ranker: str = WORDS
    """The one that gave `score`."""
    campaign: int = 0
    """That of the arrival which the stream drew."""
    late_alert: str | None = None
    """The id of the one that its verdict raised, until that is withdrawn."""
    withdrawals: int = 0
    attributes: dict[str, str] | None = None

    @property
    def document(self) -> Document:
        return Document(
            self.document_id, self.text, self.fields, self.signals, self.embedding, self.attributes
        )

    @document.setter
    def document(self, document: Document) -> None:
        self.document_id, self.text, self.fields, self.signals, self.embedding = document[:5]
        self.attributes = document.attributes

    @property
    def pending(self) -> bool:
        """Whether its verdict may yet change by an answer."""
        return any(request.pending and not request.placing for request in self.requests)

    @property
    def verdict(self) -> bool | None:
        """The one that counts in estimates: the majority, and in a tie the oldest."""
        return majority(self.votes)

    @property
    def training_label(self) -> bool | None:
        """The one that the model learns. Volunteered verdicts count here."""
        return majority(self.votes or self.volunteered)

    @property
    def standing(self) -> list[Opinion]:
        """Each reviewer's latest word on each request, unless it is a retraction."""
        in_order = sorted(self.opinions, key=lambda given: given.judged)
        latest = {(given.request, given.reviewer): given for given in in_order}
        return [given for given in latest.values() if given.verdict != "retract"]

    @property
    def counted_opinions(self) -> list[Opinion]:
        """The opinions behind `votes`."""
        asked = {request.id for request in self.requests if not request.placing}
        return [o for o in self.standing if o.request in asked and o.verdict != "skip"]

    @property
    def known(self) -> int | None:
        """Its verdict as `KnownTexts` has it, or None if screening is to treat its text as new."""
        return {True: 1, False: -1, None: 0}[self.verdict] if self.tracked else None

    @property
    def answerers(self) -> list[str | None]:
        """The reviewer of each verdict or skip that stands on a request."""
        return [given.reviewer for given in self.standing if given.request is not None]

    @property
    def is_idle(self) -> bool:
        """Its text has not arrived within the window, and no request or probe is open."""
        return not (self.sightings or any(request.pending for request in self.requests))

    @property
    def is_empty(self) -> bool:
        """It has no request and no opinion, as after erasure."""
        return not (self.requests or self.opinions)

    @property
    def last_used(self) -> float:
        """When it was last asked about or judged. It must not be empty."""
        return max([r.made for r in self.requests] + [given.judged for given in self.opinions])

    def answers_to(self, request: Request) -> list[Opinion]:
        return [given for given in self.standing if given.request == request.id]

    def add(self, opinion: Opinion) -> None:
        self.opinions.append(opinion)
        self.votes = tuple(given.verdict == "relevant" for given in self.counted_opinions)
        self.volunteered = tuple(
            given.verdict == "relevant"
            for given in self.standing
            if given.request is None and given.verdict != "skip"
        )


class Score(NamedTuple):
    """A logit, with the name of the ranker on whose scale it is."""

    logit: float
    ranker: str


class Ticket(NamedTuple):
    """A request with its case."""

    case: Case
    request: Request


def majority(votes: tuple[bool, ...]) -> bool | None:
    if not votes:
        return None
    lead = 2 * sum(votes) - len(votes)
    return lead > 0 if lead else votes[0]
