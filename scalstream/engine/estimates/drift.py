"""Each watch's drift signal."""

from dataclasses import dataclass, field

from scalstream.engine.labelling.cases import Case
from scalstream.engine.state.context import Context
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.estimation.drift import DriftDetector, surprise
from scalstream.learning.ranker import WORDS


@dataclass(slots=True)
class DriftHistory:
    """The surprises since a watch's last drift signal, and the signals so far."""

    surprises: list[float] = field(default_factory=list)
    drift_signals: int = 0
    drifted_at: float | None = None
    surprises_ranker: str = WORDS


class DriftSignals:
    """Owns each watch's drift detector and its history."""

    def __init__(self, context: Context) -> None:
        self.history = context.records.part("ledger", DriftHistory)
        self._detectors: dict[int, DriftDetector] = {}

    def add_relevant(self, watch: RegisteredWatch, case: Case, now: float) -> bool:
        """Note the score that a relevant document had on arrival. True if the signal fires."""
        history = self.history[watch.number]
        if case.ranker != history.surprises_ranker:
            history.surprises, history.surprises_ranker = [], case.ranker
            self._detectors.pop(watch.number, None)
        if watch.number not in self._detectors:
            self._detectors[watch.number] = DriftDetector(history.surprises)
        if fired := self._detectors[watch.number].update(surprise(case.score)):
            history.drift_signals += 1
            history.drifted_at = now
        history.surprises = self._detectors[watch.number].history
        return fired
