"""When the budget allows a stretch of probes, and whose it is."""

from collections.abc import Iterator

from scalstream.engine.context import Context
from scalstream.engine.roster import Roster
from scalstream.engine.watcher import Watcher
from scalstream.review.cases import Case, Placing
from scalstream.review.probes import STRETCH, Stretch, plan
from scalstream.review.queue import Reader


class Probing:
    def __init__(self, context: Context, roster: Roster) -> None:
        self._context, self._roster = context, roster

    def stretch_for(
        self, reader: Reader, reviewer: str | None, watch: int | None, now: float
    ) -> Iterator[tuple[Watcher, Case, Placing]]:
        """The rest of the reader's stretch, or a new one if it is due."""
        if not (share := self._context.settings.budget.probe_share):
            reader.stretch = None
            return
        watchers = {w.number: w for w in self._roster.active if watch in (None, w.number)}
        if not reader.stretch or reader.stretch.watch not in watchers:
            due = (w for w in watchers.values() if _can_afford(w, share))
            reader.stretch = next(filter(None, (self._plan(w, reviewer, now) for w in due)), None)
        while stretch := reader.stretch:
            number, placing = stretch.left.pop(0)
            if not stretch.left:
                reader.stretch = None
            watcher = watchers[stretch.watch]
            yield watcher, watcher.docket.by_number[number], placing

    def _plan(self, watcher: Watcher, reviewer: str | None, now: float) -> Stretch | None:
        if min(map(len, watcher.lessons.values())) < STRETCH:
            return None
        judged, pair = [*watcher.lessons[True], *watcher.lessons[False]], self._context.number()
        random = self._context.random("probes", pair)
        left = plan(judged, watcher.docket.probes, reviewer, pair, now, random)
        if not left:
            return None
        watcher.ledger.received_at_last_probe = watcher.ledger.received
        return Stretch(watcher.number, left)


def _can_afford(watcher: Watcher, share: float) -> bool:
    """Counted in answers since the last one, so that probes never come in a flood."""
    ledger = watcher.ledger
    return share * (ledger.received - ledger.received_at_last_probe) >= STRETCH
