"""Divide the team's budget among the watches."""

from scalstream.engine.context import Context
from scalstream.engine.roster import Roster
from scalstream.review.calendar import DAY
from scalstream.sampling.budget import Pace
from scalstream.sampling.window import SLICES, Window

_SHORTEST_HORIZON = 20


class Pacing:
    def __init__(self, context: Context, roster: Roster, window: Window) -> None:
        self._context, self._roster, self._window = context, roster, window
        self._budget = context.settings.budget

    @property
    def by_the_clock(self) -> bool:
        return self._budget.label_share is None

    @property
    def daily_labels(self) -> float:
        """For each watch."""
        return self._budget.daily_labels / max(len(self._roster.active), 1)

    def pace(self, now: float, arriving: int = 0) -> Pace:
        repaid = self._context.settings.audit.budget_share
        if share := self._budget.label_share:
            return Pace(
                share, max(share * self._window.documents / SLICES, _SHORTEST_HORIZON), repaid
            )
        days = self._context.calendar.shift_seconds(now) / DAY
        documents = max(self._window.documents_per_day, arriving, 1) * days
        return Pace(min(self.daily_labels / documents, 1), max(self.daily_labels, 1), repaid)

    def grant_for_documents(self, documents: int, now: float) -> None:
        if self._budget.label_share:
            self._grant(self._budget.label_share * documents, now)

    def grant_for_time(self, now: float) -> None:
        totals = self._context.totals
        if self.by_the_clock and totals.granted_at is not None and now > totals.granted_at:
            shifts = (now - totals.granted_at) / self._context.calendar.shift_seconds(now)
            self._grant(self.daily_labels * min(shifts, 1), now)
        totals.granted_at = now

    def _grant(self, labels: float, now: float) -> None:
        pace = self.pace(now)
        for watcher in self._roster.active:
            watcher.ledger.account.grant(labels, pace)
            self._context.totals.labels_allowed += labels
            watcher.save()
