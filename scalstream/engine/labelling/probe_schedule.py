"""When the budget allows a stretch of probes, and for which watch."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from scalstream.engine.labelling.cases import Case, ProbePlace
from scalstream.engine.labelling.probes import STRETCH, Stretch, plan
from scalstream.engine.labelling.queue import Recipient
from scalstream.engine.labelling.reviewer_stats import ReviewerStats
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.state.context import Context
from scalstream.engine.watches.registry import WatchRegistry


@dataclass(slots=True)
class _LastStretch:
    """How many labels a watch had when its last stretch of probes was planned."""

    received_at_last_probe: int = 0


class ProbeSchedule:
    """Owns each recipient's stretch of probes, and when a watch last had one."""

    def __init__(
        self, context: Context, watches: WatchRegistry, cases: AllCases, stats: ReviewerStats
    ) -> None:
        self._context, self._watches, self._cases, self._stats = context, watches, cases, stats
        self._last = context.records.part("ledger", _LastStretch)

    def stretch_for(
        self, recipient: Recipient, reviewer: str | None, watch: int | None, now: float
    ) -> Iterator[tuple[Case, ProbePlace]]:
        """The rest of the recipient's stretch, or a new one if it is due."""
        share = self._context.settings.budget.probe_share
        watches = [w.number for w in self._watches.active if share and watch in (None, w.number)]
        if not recipient.stretch or recipient.stretch.watch not in watches:
            plans = (self._plan(number, share, reviewer, now) for number in watches)
            recipient.stretch = next(filter(None, plans), None)
        while stretch := recipient.stretch:
            number, placing = stretch.left.pop(0)
            if not stretch.left:
                recipient.stretch = None
            yield self._cases[stretch.watch].by_number[number], placing

    def cancel(self, recipients: Iterable[Recipient], cases: Collection[int]) -> None:
        """End the stretches that would show one of these cases."""
        for recipient in recipients:
            if recipient.stretch and any(number in cases for number, _ in recipient.stretch.left):
                recipient.stretch = None

    def _plan(self, watch: int, share: float, reviewer: str | None, now: float) -> Stretch | None:
        cases, last, received = self._cases[watch], self._last[watch], self._stats.received(watch)
        # Counted in answers since the last stretch, so that probes never come in a flood.
        affordable = share * (received - last.received_at_last_probe)
        if min(affordable, *map(len, cases.labelled.values())) < STRETCH:
            return None
        judged, pair = [*cases.labelled[True], *cases.labelled[False]], self._context.number()
        left = plan(judged, cases.probes, reviewer, pair, now, self._context.random("probes", pair))
        if not left:
            return None
        last.received_at_last_probe = received
        return Stretch(watch, left)
