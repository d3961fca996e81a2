"""Paces a watch's high-priority alerts, so that its allowance is spent over about a week."""

from dataclasses import dataclass

from scalstream.engine.state.context import DAY, Context
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.sampling.window import Window

_DAYS_SAVED = 7
_AIMED = 0.95
"""The part of the allowance that an ordinary day spends. The rest builds up for a burst."""
_LEAST = 0.5
"""The part that the threshold still lets through when nothing is saved."""


@dataclass(slots=True)
class _Allowance:
    """The high-priority alerts that a watch has sent, and those that it has saved up."""

    high_alerts: int = 0
    high_saved: float | None = None
    high_granted_at: float | None = None


class PriorityAllowance:
    """Owns each watch's allowance. It starts with a day's, and holds at most a week's."""

    def __init__(self, context: Context, window: Window) -> None:
        self._allowances, self._window = context.records.part("ledger", _Allowance), window

    def sent(self, watch: RegisteredWatch) -> int:
        return self._allowances[watch.number].high_alerts

    def left(self, watch: RegisteredWatch) -> int | None:
        """None is no limit."""
        return int(max(self._saved(watch), 0)) if self._daily(watch) else None

    def share(self, watch: RegisteredWatch, documents_per_day: float) -> float:
        """Of the window's arrivals, that the threshold should let through."""
        if not (daily := self._daily(watch)):
            return 1.0
        usual = watch.settings.priority_share or daily / max(documents_per_day, 1)
        return usual * min(_LEAST + (1 - _LEAST) * max(self._saved(watch), 0) / daily, _AIMED)

    def grant(self, watch: RegisteredWatch, documents: int, now: float) -> None:
        own, daily = self._allowances[watch.number], self._daily(watch)
        if not daily:
            own.high_saved = own.high_granted_at = None
            return
        since = now if own.high_granted_at is None else own.high_granted_at
        share = watch.settings.priority_share
        granted = share * documents if share else daily * max(now - since, 0) / DAY
        own.high_saved = min(self._saved(watch) + granted, _DAYS_SAVED * daily)
        own.high_granted_at = now

    def spend(self, watch: RegisteredWatch, alerts: int, by_score: bool = True) -> None:
        own = self._allowances[watch.number]
        own.high_alerts += alerts * by_score
        if self._daily(watch):
            own.high_saved = self._saved(watch) - alerts

    def _saved(self, watch: RegisteredWatch) -> float:
        saved = self._allowances[watch.number].high_saved
        return self._daily(watch) if saved is None else saved

    def _daily(self, watch: RegisteredWatch) -> float:
        """With a share in place of a number, the window counts as the week."""
        if share := watch.settings.priority_share:
            return max(share * self._window.full_size / _DAYS_SAVED, 1)
        return watch.settings.priority_alerts_per_day or 0
