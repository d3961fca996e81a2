"""Publishes what a team should know at once: a campaign, a surge, no verdicts, a withdrawal."""

from dataclasses import dataclass, field
from typing import Any

from scalstream.engine.state.context import Context
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.estimation.surge import FACTOR
from scalstream.messages import Event, EventKind, Interval
from scalstream.text.near_copies import Campaign


@dataclass(slots=True)
class EventHistory:
    """A watch's events by kind, and the conditions that it has told of and that still hold."""

    events: dict[str, int] = field(default_factory=dict)
    surging: bool = False
    out_of_verdicts: bool = False
    last_verdict: tuple[float, int] | None = None
    """The time and the documents seen, at the last verdict or when none was awaited."""


class WatchEvents:
    """Owns each watch's history of events. A condition is told once, as it begins."""

    def __init__(self, context: Context) -> None:
        self._context, self.history = context, context.records.part("ledger", EventHistory)

    def note_campaign(self, watch: RegisteredWatch, campaign: Campaign, now: float) -> None:
        summary = f"A campaign has begun: {campaign.members:,} near-copies of one text."
        self._send(watch, "campaign", summary, now, campaign_id=f"{campaign.name:016x}")

    def note_rise(
        self, watch: RegisteredWatch, rise: Interval | None, is_confirmed: bool, now: float
    ) -> None:
        history = self.history[watch.number]
        if rise and is_confirmed and rise.low >= FACTOR and not history.surging:
            summary = f"Relevant documents are at least {rise.low:,.1f} times as common as before."
            self._send(watch, "surge", summary, now, rise=rise)
            history.surging = True
        history.surging &= rise is not None and rise.value >= FACTOR

    def note_verdict(self, watch: RegisteredWatch, documents_seen: int, now: float) -> None:
        history = self.history[watch.number]
        history.last_verdict, history.out_of_verdicts = (now, documents_seen), False

    def note_wait_begins(self, watch: RegisteredWatch, documents_seen: int, now: float) -> None:
        self.history[watch.number].last_verdict = now, documents_seen

    def note_no_verdicts(self, watch: RegisteredWatch, now: float) -> None:
        if not self.history[watch.number].out_of_verdicts:
            self.history[watch.number].out_of_verdicts = True
            summary = "Requests go unanswered, so the threshold and the estimates are going stale."
            self._send(watch, "out_of_verdicts", summary, now)

    def note_withdrawal(self, watch: RegisteredWatch, alert_id: str, now: float) -> None:
        summary = "A late alert is withdrawn, since the verdict behind it no longer stands."
        self._send(watch, "withdrawal", summary, now, alert_id=alert_id)

    def _send(
        self, watch: RegisteredWatch, kind: EventKind, summary: str, now: float, **details: Any
    ) -> None:
        events = self.history[watch.number].events
        events[kind] = events.get(kind, 0) + 1
        heading = watch.heading(now, "event", self._context.number())
        self._context.send(Event(**heading, kind=kind, summary=summary, **details))
