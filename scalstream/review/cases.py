"""A case is one text before one watch: what was asked about it, and all that people answered."""

from dataclasses import dataclass, field
from typing import Any, Literal

from scalstream.messages import Verdict

Purpose = Literal["stream", "search", "audit", "check"]


@dataclass(slots=True)
class Request:
    id: str
    document_id: str
    purpose: Purpose
    expires: float
    pending: bool = True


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

    def add(self, opinion: Opinion) -> None:
        """A reviewer's latest word on a request replaces their earlier ones."""
        self.opinions.append(opinion)
        latest = {
            (given.request, given.reviewer): given.verdict
            for given in sorted(self.opinions, key=lambda given: given.judged)
        }
        standing = [
            (request, verdict == "relevant")
            for (request, _), verdict in latest.items()
            if verdict in ("relevant", "not_relevant")
        ]
        self.votes = tuple(vote for request, vote in standing if request is not None)
        self.volunteered = tuple(vote for request, vote in standing if request is None)


def _majority(votes: tuple[bool, ...]) -> bool | None:
    if not votes:
        return None
    lead = 2 * sum(votes) - len(votes)
    return lead > 0 if lead else votes[0]
