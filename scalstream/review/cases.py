"""A case is one text before one watch: what was asked about it, and all that people answered."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from scalstream.messages import Verdict

Purpose = Literal["stream", "search", "audit", "check"]


@dataclass(slots=True)
class Request:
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
    revision: int | None = None
    """The watch's, when it was handed out: it says which guidance the reviewer saw."""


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
    request: str | None
    """None if it was volunteered."""
    verdict: Verdict
    reviewer: str | None
    judged: float
    label_id: str | None


@dataclass(slots=True, eq=False)
class Case:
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
    """The standing opinions that answer a request, oldest first."""
    volunteered: tuple[bool, ...] = ()

    @property
    def pending(self) -> bool:
        return any(request.pending for request in self.requests)

    @property
    def verdict(self) -> bool | None:
        """The one that counts in estimates: the majority, and in a tie the oldest."""
        return _majority(self.votes)

    @property
    def lesson(self) -> bool | None:
        """The one that the model learns. Volunteered verdicts count here."""
        return _majority(self.votes or self.volunteered)

    def is_answered(self, request: Request) -> bool:
        return any(
            answered == request.id and verdict != "retract"
            for (answered, _), verdict in self._latest().items()
        )

    def sighting(self, slice_number: int, cell: int) -> Sighting:
        for seen in reversed(self.sightings):
            if (seen.slice, seen.cell) == (slice_number, cell):
                return seen
        self.sightings.append(Sighting(slice_number, cell))
        return self.sightings[-1]

    def add(self, opinion: Opinion) -> None:
        """A reviewer's latest word on a request replaces their earlier ones."""
        self.opinions.append(opinion)
        standing = [
            (request, verdict == "relevant")
            for (request, _), verdict in self._latest().items()
            if verdict in ("relevant", "not_relevant")
        ]
        self.votes = tuple(vote for request, vote in standing if request is not None)
        self.volunteered = tuple(vote for request, vote in standing if request is None)

    def _latest(self) -> dict[tuple[str | None, str | None], Verdict]:
        in_order = sorted(self.opinions, key=lambda given: given.judged)
        return {(given.request, given.reviewer): given.verdict for given in in_order}


class Ticket(NamedTuple):
    case: Case
    request: Request


def _majority(votes: tuple[bool, ...]) -> bool | None:
    if not votes:
        return None
    lead = 2 * sum(votes) - len(votes)
    return lead > 0 if lead else votes[0]
