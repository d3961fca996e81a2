"""How the machine has done for each watch: its counts, and its agreement with people."""

import math
from dataclasses import dataclass

from scalstream.engine.state.context import Context
from scalstream.estimation.evidence import Outcome
from scalstream.estimation.machine import MachineReliability

_UNMEASURED = {Outcome.NO: -1.0, Outcome.YES: 2.0, Outcome.DECLINED: 0.0}
_RECENT = 50


@dataclass(slots=True)
class MachineCounts:
    """One watch's questions to the machine, and what came of them."""

    machine_asked: int = 0
    machine_yes: int = 0
    machine_no: int = 0
    machine_missing: int = 0
    machine_answering: float = 1.0
    """The share of recent questions that got a verdict."""
    machine_reliability: MachineReliability | None = None


class TrackRecord:
    """Owns each watch's counts of questions, and the latest measure of the machine's errors."""

    def __init__(self, context: Context) -> None:
        self.counts = context.records.part("ledger", MachineCounts)

    def reliability(self, watch: int) -> MachineReliability | None:
        return self.counts[watch].machine_reliability

    def set_reliability(self, watch: int, measured: MachineReliability | None) -> None:
        self.counts[watch].machine_reliability = measured

    def lift(self, watch: int, outcome: Outcome, rank_bin: int) -> float:
        """What the outcome adds to the log odds of an arrival of this rank."""
        if (known := self.reliability(watch)) is None or outcome >= len(known.other):
            return _UNMEASURED[outcome]
        return math.log(known.relevant[outcome][rank_bin] / known.other[outcome][rank_bin])

    def answering(self, watch: int) -> float:
        return self.counts[watch].machine_answering

    def verdicts(self, watch: int) -> int:
        return self.counts[watch].machine_yes + self.counts[watch].machine_no

    def note_question(self, watch: int) -> None:
        self.counts[watch].machine_asked += 1

    def note_verdict(self, watch: int, relevant: bool) -> None:
        own = self.counts[watch]
        own.machine_yes += relevant
        own.machine_no += not relevant
        own.machine_answering += (1 - own.machine_answering) / _RECENT

    def note_missing(self, watch: int, questions: int = 1) -> None:
        self.counts[watch].machine_missing += questions
        self.counts[watch].machine_answering *= (1 - 1 / _RECENT) ** questions
