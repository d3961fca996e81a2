"""How much reviewers have answered, and what second opinions and probes say of them."""

import heapq
from dataclasses import dataclass
from functools import partial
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
        self._check_key = partial(context.secret.fraction, "check")
        self._check_keys: dict[int, dict[int, float]] = {}
        """Those of each watch's latest checks, since they are slow to make."""
        self._reliability: dict[int, Reliability] = {}
        """Kept until the next label, since the status is read every second."""

    def received(self, watch: int) -> int:
        return self._received[watch].received

    def count_label(self, watch: int) -> None:
        self._received[watch].received += 1
        self.note_change(watch)

    def note_change(self, watch: int) -> None:
        self._reliability.pop(watch, None)

    def latest_checks(self, watch: int) -> list[int]:
        """The numbers of the cases that agreement is measured on."""
        return heapq.nlargest(_LATEST_CHECKS, self._cases[watch].checked)

    def reliability(self, watch: int) -> Reliability:
        if watch not in self._reliability:
            cases, made = self._cases[watch], self._check_keys.get(watch, {})
            keys = {n: made.get(n) or self._check_key(n) for n in self.latest_checks(watch)}
            self._check_keys[watch] = keys
            checked = ((cases.checked[number], key) for number, key in keys.items())
            self._reliability[watch] = Reliability(agreement(checked), context_effect(cases.probes))
        return self._reliability[watch]
