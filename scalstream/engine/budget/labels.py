"""Divides the team's labels among the watches, and among their purposes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from scalstream.engine.budget.calendar import Calendar
from scalstream.engine.state.context import DAY, Context
from scalstream.engine.stream.rate import ArrivalRate
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.sampling.budget import Account, Pace
from scalstream.sampling.inclusion import Focus, Inclusion
from scalstream.sampling.window import SLICES, Window

Purpose = Literal["stream", "search", "audit", "check", "probe"]

_SHORTEST_HORIZON = 20
_SITTING = 20, 100
"""The fewest and the most labels that a cold start may borrow. Between them, a third of a day's."""
_FIRST_OVERDRAFT = 0.1
"""A new watch's part of the overdraft, while the stream's rate is a guess. It grows over a day."""
_NEARLY_FULL = 0.9
_FOLLOW_UP_OVERDRAFT = 0.25


@dataclass(slots=True)
class _Grants:
    """All that the team's budget has granted."""

    labels_allowed: float = 0.0
    granted_at: float | None = None


@dataclass(slots=True)
class _Spending:
    """One watch's account, and its requests by purpose."""

    account: Account = field(default_factory=Account)
    requested: dict[str, int] = field(
        default_factory=lambda: {"stream": 0, "search": 0, "audit": 0, "check": 0}
    )
    granted: float = 0.0


class LabelBudget:
    """Owns what each watch has been granted and has spent, and says what it may ask for."""

    def __init__(
        self, context: Context, watches: WatchRegistry, window: Window, rate: ArrivalRate
    ) -> None:
        self._watches, self._window, self._rate = watches, window, rate
        self._budget, self._audit_share = (
            context.settings.budget,
            context.settings.audit.budget_share,
        )
        self._grants = context.records.part("totals", _Grants)[0]
        self._spending = context.records.part("ledger", _Spending)
        self.calendar = Calendar(self._budget)
        self.by_the_clock = self._budget.label_share is None

    @property
    def granted(self) -> float:
        """With what has been lent, so that it is never less than what was asked."""
        return self._grants.labels_allowed + sum(s.account.debt for s in self._spending.values())

    @property
    def daily_labels(self) -> float:
        """For each watch."""
        return self._budget.daily_labels / max(len(self._watches.active), 1)

    def requested(self, watch: RegisteredWatch) -> dict[str, int]:
        return dict(self._spending[watch.number].requested)

    def requested_by_all(self) -> dict[str, int]:
        """Removed and redefined watches too."""
        total = Counter[str]()
        for spending in self._spending.values():
            total.update(spending.requested)
        return dict(total)

    def pace(self, now: float, arriving: int = 0) -> Pace:
        if share := self._budget.label_share:
            horizon = max(share * self._window.documents / SLICES, _SHORTEST_HORIZON)
            return Pace(share, horizon, self._audit_share)
        days = self.calendar.shift_seconds(now) / DAY
        # A first batch counts as an hour's arrivals: a top-up can make up for asking too little,
        # and nothing can for asking too much.
        least = arriving if self._window.documents else 24 * arriving
        documents, daily = max(self._rate.per_day(now), least, 1) * days, self.daily_labels
        return Pace(min(daily / documents, 1), max(daily, 1), self._audit_share)

    def for_stream(
        self, watch: RegisteredWatch, pace: Pace, backlog: int, focus: Focus
    ) -> tuple[Inclusion, float]:
        """The chances to draw by, and the most labels that one batch may take."""
        share_of_backlog = backlog / max(len(self._watches.active), 1)
        own = self._spending[watch.number]
        inclusion = _inclusion(watch, own.account, pace, share_of_backlog, focus)
        return inclusion, self._available(watch, pace)

    def most_for_stream(
        self, watch: RegisteredWatch, pace: Pace, focus: Focus
    ) -> tuple[Inclusion, float]:
        """The same with a full account and no backlog, for screeners that cannot know either."""
        full = Account(balance=pace.horizon)
        return _inclusion(watch, full, pace, 0, focus), full.available(pace)

    def can_follow_up(self, watch: RegisteredWatch, now: float) -> bool:
        """On a machine's verdict. That comes after the draw on arrival, and may borrow more."""
        pace = self.pace(now)
        return self._available(watch, pace) + _FOLLOW_UP_OVERDRAFT * pace.horizon >= 1

    def for_search(self, watch: RegisteredWatch, now: float) -> int:
        if self.by_the_clock:
            sitting = min(max(self.daily_labels / 3, _SITTING[0]), _SITTING[1])
            return int(sitting - self._account(watch).loan)
        return int(self._account(watch).available(self.pace(now)))

    def for_audit(self, days: float) -> float | None:
        """Its share of so many days' labels. None if audits come on top of the budget."""
        weekly = self.daily_labels * self._budget.days_a_week
        return self._audit_share * weekly * days / 7 if self.by_the_clock else None

    def audit_must_wait(self, watch: RegisteredWatch) -> bool:
        """Whether the watch has borrowed more than an audit's share of a day."""
        return self._account(watch).loan > self._audit_share * self.daily_labels

    def left_of_first_day(self, watch: RegisteredWatch, share: float) -> int:
        """Of this share of its first day's labels."""
        return int(share * self.daily_labels - sum(self.requested(watch).values()))

    def about_to_lapse(self, watch: RegisteredWatch) -> int:
        """Its savings, once the account is so full that further grants would be lost."""
        balance = self._account(watch).balance
        return int(balance) if balance >= _NEARLY_FULL * max(self.daily_labels, 1) else 0

    def charge(self, watch: RegisteredWatch, purpose: Purpose) -> None:
        spending = self._spending[watch.number]
        spending.requested[purpose] = spending.requested.get(purpose, 0) + 1
        if self.by_the_clock and purpose in ("search", "audit"):
            spending.account.loan += 1
        elif purpose != "audit":
            spending.account.balance -= 1

    def grant_spent(self, watch: RegisteredWatch, labels: int) -> None:
        """Make good those of the labels just charged that its savings did not cover."""
        account = self._account(watch)
        uncovered = min(max(-account.balance, 0), labels)
        account.balance += uncovered
        self._grants.labels_allowed += uncovered

    def grant_for_documents(self, documents: int, now: float) -> None:
        if self._budget.label_share:
            self._grant(self._budget.label_share * documents, now)

    def grant_for_time(self, now: float) -> None:
        last, self._grants.granted_at = self._grants.granted_at, now
        if self.by_the_clock and last is not None and now > last:
            shifts = (now - last) / self.calendar.shift_seconds(now)
            self._grant(self.daily_labels * min(shifts, 1), now)

    def _grant(self, labels: float, now: float) -> None:
        pace = self.pace(now)
        for watch in self._watches.active:
            self._account(watch).grant(labels, pace)
            self._spending[watch.number].granted += labels
            self._grants.labels_allowed += labels

    def _available(self, watch: RegisteredWatch, pace: Pace) -> float:
        own = self._spending[watch.number]
        trust = min(_FIRST_OVERDRAFT + own.granted / pace.horizon, 1) if self.by_the_clock else 1
        return own.account.available(pace, trust)

    def _account(self, watch: RegisteredWatch) -> Account:
        return self._spending[watch.number].account


def _inclusion(
    watch: RegisteredWatch, account: Account, pace: Pace, backlog: float, focus: Focus
) -> Inclusion:
    return account.inclusion(pace, backlog, focus) if watch.is_active else Inclusion.spending(0, 0)
