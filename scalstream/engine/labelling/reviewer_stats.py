"""How much reviewers have answered, and what second opinions and probes say of them."""

import heapq
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from scalstream.engine.labelling.checks import agreement
from scalstream.engine.labelling.probes import context_effect
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.state.context import Context
from scalstream.messages import Interval

_LATEST_CHECKS = 2000


@dataclass(slots=True)
class _LabelCount:
    """How many labels a watch has had."""

    received: int = 0


class Reliability(NamedTuple):
    """How far reviewers agree with each other, and how far context sways them."""

    agreement: dict[str, Interval | None]
    context_effect: Interval | None


class ReviewerStats:
    """Owns each watch's count of labels, and the figures on reliability that move with it."""

    def __init__(self, context: Context, cases: AllCases) -> None:
        self._cases, self._received = cases, context.records.part("ledger", _LabelCount)
        self._check_key = cache(partial(context.secret.fraction, "check"))
        self._reliability: dict[int, Reliability] = {}
        """Kept until the next label, since the status is read every second."""

    def received(self, watch: int) -> int:
        return self._received[watch].received

    def count_label(self, watch: int) -> None:
        self._received[watch].received += 1
        self._reliability.pop(watch, None)

    def reliability(self, watch: int) -> Reliability:
        if watch not in self._reliability:
            cases = self._cases[watch]
            latest = heapq.nlargest(_LATEST_CHECKS, cases.checked)
            checked = ((cases.checked[number], self._check_key(number)) for number in latest)
            self._reliability[watch] = Reliability(agreement(checked), context_effect(cases.probes))
        return self._reliability[watch]
