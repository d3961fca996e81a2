"""Pacing: spend a watch's labels as they are granted, and slow down when reviewers fall behind."""

from dataclasses import dataclass

from scalstream.sampling.inclusion import BY_RANK, Focus, Inclusion

_OVERDRAFT = 0.55
_BACKLOG_HORIZONS = 3
_SMALLEST_BACKLOG = 200
_SLOWEST = 0.1


@dataclass(frozen=True)
class Pace:
    """A watch's part of the budget, at today's volume."""

    label_share: float
    horizon: float
    """The labels over which spending evens out: a day's, or a slice's."""
    repaid_share: float
    """The part of each grant that pays back a loan."""


@dataclass(slots=True)
class Account:
    """The labels that a watch has saved up, and those that it owes."""

    balance: float = 0.0
    loan: float = 0.0
    """Labels that could not wait, such as a cold start's, and are paid back from later grants."""

    def grant(self, labels: float, pace: Pace) -> None:
        repaid = min(self.loan, pace.repaid_share * labels)
        self.loan -= repaid
        self.balance = min(self.balance + labels - repaid, pace.horizon)

    def available(self, pace: Pace, trust: float = 1.0) -> float:
        """`trust` is the part of the overdraft that it may use."""
        return self.balance + trust * _OVERDRAFT * pace.horizon

    @property
    def debt(self) -> float:
        return self.loan + max(-self.balance, 0)

    def inclusion(self, pace: Pace, backlog: float, focus: Focus = BY_RANK) -> Inclusion:
        share = pace.label_share * keeping_up(pace, backlog)
        correction = 1 if pace.label_share >= 1 else max(1 + self.balance / pace.horizon, 0.3)
        return Inclusion.spending(min(share * correction, 1), focus.floor_share * share, focus)


def keeping_up(pace: Pace, backlog: float) -> float:
    """1 while the queue is short, and less as it piles up."""
    tolerated = max(_BACKLOG_HORIZONS * pace.horizon, _SMALLEST_BACKLOG)
    return min(max(1 - 3 * (backlog / tolerated - 1), _SLOWEST), 1.0)
