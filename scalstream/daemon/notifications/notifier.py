"""The main thread's side of the threads that send notifications. It never waits for them."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

from scalstream.daemon.notifications.sender import NotificationSender
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.daemon.threads.events import Notified
from scalstream.status import DestinationStatus
from scalstream.store import notifications

log = logging.getLogger(__name__)

GIVE_UP_SECONDS = 3 * 86400


class Notifier:
    def __init__(self, stored: StoredEngine, senders: Sequence[NotificationSender]) -> None:
        self._store, self._outbox, self._senders = stored.store, stored.notifications, senders
        self._changes_told: int | None = None
        self._problems: dict[str, str | None] = {}
        with self._store.transaction() as db:
            self._outbox.drop_unconfigured(db)
        for sender in senders:
            if unknown := set(sender.destination.watches) - stored.watchlist.by_name.keys():
                details = {"destination": sender.destination.name, "watches": sorted(unknown)}
                log.warning("a destination names watches that do not exist", extra=details)

    @property
    def is_settled(self) -> bool:
        """All is sent, but to destinations whose failure is in the log."""
        return all(self._problems.get(each.name) or not each.waiting for each in self.statuses())

    def note(self, outcome: Notified) -> None:
        if outcome.delivered:
            self._outbox.note_delivery(outcome.destination, outcome.number)
        else:
            self._outbox.note_failure(outcome.destination)

    def after_commit(self) -> None:
        for sender in self._senders:
            if self._changes_told != self._outbox.changes:
                sender.wake()
            self._log_change(sender.destination.name, sender.problem)
        self._changes_told = self._outbox.changes

    def give_up_old(self, now: float) -> None:
        with self._store.transaction() as db:
            old = self._outbox.fold(db, notifications.added_before(db, now - GIVE_UP_SECONDS))
        if old:
            log.warning("folded old notifications into a summary", extra={"notifications": old})

    def statuses(self) -> list[DestinationStatus]:
        return list(map(self._status, self._senders))

    def _status(self, sender: NotificationSender) -> DestinationStatus:
        name = sender.destination.name
        with self._store.transaction() as db:
            by_lane, oldest = notifications.backlog(db, name)
        state = self._outbox.states[name]
        return DestinationStatus(
            name=name,
            problem=sender.problem,
            waiting=sum(by_lane.values()),
            waiting_since=None if oldest is None else datetime.fromtimestamp(oldest, UTC),
            sent=state.sent,
            folded=state.folded,
            failures=state.failures,
        )

    def _log_change(self, name: str, problem: str | None) -> None:
        if problem == self._problems.get(name):
            return
        self._problems[name] = problem
        if problem:
            log.error("a destination is failing", extra={"destination": name, "problem": problem})
        else:
            log.info("a destination is no longer failing", extra={"destination": name})
