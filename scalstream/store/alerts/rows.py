"""What is asked of the inbox, and what it answers."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from scalstream.messages import Alert, Model

Decision = Literal["open", "confirmed", "dismissed", "closed"]
AlertState = Literal["open", "confirmed", "dismissed", "closed", "withdrawn"]
MOST_NAMED = 500
MOST_NOTE_CHARACTERS = 2000


class AlertFilter(Model):
    """Which alerts. Each part that is given must hold."""

    watch: str | None = None
    priority: Literal["high", "low"] | None = None
    state: AlertState | Literal["any"] = "open"
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    """Both ends are included."""
    campaign: str | None = None
    """A `campaign_id`."""
    field: list[Annotated[str, Field(pattern="=", max_length=4000)]] = Field([], max_length=8)
    """NAME=VALUE, for a passed-on field that has exactly this value."""
    q: str = Field(default="", max_length=500)
    """Words and "phrases" that must occur, and -words that must not."""


class KeptAlert(Alert):
    """An alert, with where it stands."""

    state: AlertState
    analyst: str | None
    """Who put it in that state."""
    decided_at: AwareDatetime | None
    note: str
    """The one that came with that decision."""


class InboxAction(Model):
    """Something to do about alerts."""

    model_config = ConfigDict(extra="forbid")

    alerts: list[str] = Field(min_length=1, max_length=MOST_NAMED)
    """Their `id`s."""
    state: Decision | None = None
    """What they become. Without it, only the note is added."""
    note: str = Field(default="", max_length=MOST_NOTE_CHARACTERS)
    analyst: str = Field(min_length=1, max_length=100)
    campaigns: bool = False
    """Include the rest of each one's campaign, on the same watch."""
    until: AwareDatetime | None = None
    """Of that rest, only those that had come by then."""
    only: AlertState | None = None
    """Leave alone any that is not in this state, as when a colleague was quicker."""

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.state is None and not self.note.strip():
            raise ValueError("give a state, a note or both")
        return self


class ActionResult(Model):
    """What an action, or its undoing, has done."""

    action: int | None
    """Its number, by which it is undone. Null if there was nothing to do."""
    changed: int
    """Alerts whose state it changed."""
    trained: int
    """Verdicts that the model was given."""


class PastAction(Model):
    """A line in an alert's history."""

    action: int
    time: AwareDatetime
    analyst: str | None
    """Null for a withdrawal, which follows from a reviewer's verdict."""
    state: AlertState | None
    """Null for a note alone."""
    note: str
    alerts: int
    """How many it took in."""
    undone_at: AwareDatetime | None
    undone_by: str | None
