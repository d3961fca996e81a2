"""Decides what waits for each destination, and folds the rest into summaries."""

import logging
import sqlite3
import uuid
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime

from scalstream.config.notifications import Destination
from scalstream.daemon.notifications.contents import is_wanted, subject_of, trimmed
from scalstream.messages import Alert, Event, Message, Notification, NotificationSummary
from scalstream.store import notifications
from scalstream.store.notifications import DestinationState, lane_of

log = logging.getLogger(__name__)


class NotificationOutbox:
    """Owns the waiting notifications and each destination's state. The caller commits.

    What still waits when a period begins counts against that period's limit. So one rule bounds
    the rate, the state's size while a receiver is dead, and the burst when it comes back.
    """

    def __init__(self, destinations: Sequence[Destination], db: sqlite3.Connection) -> None:
        self._destinations = destinations
        self.states = {each.name: DestinationState() for each in destinations}
        self.states |= notifications.states(db)
        self._changed: set[str] = set()
        self._delivered: list[int] = []
        self.changes = 0
        """Rises whenever a notification is added or folded."""

    def note_delivery(self, name: str, number: int) -> None:
        self._delivered.append(number)
        self._edit(name).sent += 1

    def note_failure(self, name: str) -> None:
        self._edit(name).failures += 1

    def update(self, db: sqlite3.Connection, messages: Iterable[Message], now: float) -> None:
        """Take in the messages of this commit, and store all that has changed since the last."""
        self._remove_delivered(db)
        urgent = [
            each
            for each in (messages if self._destinations else ())
            if type(each) is Event or (type(each) is Alert and each.priority == "high")
        ]
        for destination in self._destinations:
            state = self.states[destination.name]
            wanted = [each for each in urgent if is_wanted(each, destination)]
            # It is negative after the clock was turned back.
            is_over = not 0 <= now - state.period_start < destination.period.total_seconds()
            if is_over and (wanted or state.unreported):
                self._begin_period(db, destination.name, now)
            for message in wanted:
                self._admit(db, destination, message, now)
        while self._changed:
            name = self._changed.pop()
            notifications.save_state(db, name, self.states[name])

    def end_periods(self) -> None:
        """So that the next commit makes the summaries, when no more documents will come."""
        for destination in self._destinations:
            if self.states[destination.name].unreported:
                self._edit(destination.name).period_start = 0

    def fold(self, db: sqlite3.Connection, numbers: Collection[int]) -> int:
        """Erase these, and leave only their count for a summary. Returns how many still waited."""
        self._remove_delivered(db)
        found = 0
        for waiting in filter(None, (notifications.read(db, number) for number in numbers)):
            state, found = self._edit(waiting.destination), found + 1
            match waiting.notification.data:
                case NotificationSummary() as summary:
                    _count(state, summary.counts, summary.first, summary.last)
                case Alert() | Event() as message:
                    _fold(state, message)
        notifications.remove(db, numbers)
        self.changes += found
        return found

    def drop_unconfigured(self, db: sqlite3.Connection) -> None:
        for name in self.states.keys() - {each.name for each in self._destinations}:
            del self.states[name]
            self._changed.discard(name)
            details = {"destination": name, "unsent": notifications.remove_destination(db, name)}
            log.warning("a destination has left the config", extra=details)

    def _begin_period(self, db: sqlite3.Connection, name: str, now: float) -> None:
        state = self._edit(name)
        state.period_start, state.used = now, notifications.backlog(db, name).by_lane
        if state.unreported_span and "summaries" not in state.used:
            time, first, last = (
                datetime.fromtimestamp(t, UTC) for t in (now, *state.unreported_span)
            )
            summary = NotificationSummary(
                id=uuid.uuid4().hex, time=time, first=first, last=last, counts=state.unreported
            )
            self._add(db, name, Notification(type="summary", timestamp=time, data=summary), now)
            state.unreported, state.unreported_span = {}, None

    def _admit(
        self, db: sqlite3.Connection, destination: Destination, message: Alert | Event, now: float
    ) -> None:
        state, subject = self._edit(destination.name), subject_of(message)
        lane = lane_of(subject)
        if (used := state.used.get(lane, 0)) >= destination.limit:
            _fold(state, message)
            return
        state.used[lane] = used + 1
        notification = Notification(type=subject, timestamp=message.time, data=message)
        self._add(db, destination.name, trimmed(notification, destination), now)

    def _add(self, db: sqlite3.Connection, name: str, made: Notification, now: float) -> None:
        notifications.add(db, name, made, now)
        self.changes += 1

    def _remove_delivered(self, db: sqlite3.Connection) -> None:
        if self._delivered:
            notifications.remove(db, self._delivered)
            self._delivered = []

    def _edit(self, name: str) -> DestinationState:
        self._changed.add(name)
        return self.states[name]


def _fold(state: DestinationState, message: Alert | Event) -> None:
    state.folded += 1
    _count(state, {message.watch: {subject_of(message): 1}}, message.time, message.time)


def _count(
    state: DestinationState, counts: dict[str, dict[str, int]], first: datetime, last: datetime
) -> None:
    for watch, kinds in counts.items():
        own = state.unreported.setdefault(watch, {})
        for kind, count in kinds.items():
            own[kind] = own.get(kind, 0) + count
    times = (first.timestamp(), last.timestamp(), *(state.unreported_span or ()))
    state.unreported_span = min(times), max(times)
