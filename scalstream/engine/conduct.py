"""What second opinions and probes say of the reviewers themselves."""

import heapq
from functools import cache, partial
from typing import NamedTuple

from scalstream.engine.watcher import Watcher
from scalstream.messages import Interval
from scalstream.review.checks import agreement
from scalstream.review.probes import context_effect
from scalstream.sampling.keys import Secret

_LATEST_CHECKS = 2000


class Conduct(NamedTuple):
    agreement: dict[str, Interval | None]
    context_effect: Interval | None


class ConductCache:
    """The status is read every second, and these figures move only with a label."""

    def __init__(self, secret: Secret) -> None:
        self._lot = cache(partial(secret.fraction, "check"))
        self._known: dict[int, tuple[int, Conduct]] = {}

    def of(self, watcher: Watcher) -> Conduct:
        received, conduct = self._known.get(watcher.number, (0, None))
        if conduct is None or received != watcher.ledger.received:
            docket = watcher.docket
            checked = (
                (docket.checked[number], self._lot(number))
                for number in heapq.nlargest(_LATEST_CHECKS, docket.checked)
            )
            conduct = Conduct(agreement(checked), context_effect(docket.probes))
            self._known[watcher.number] = watcher.ledger.received, conduct
        return conduct
