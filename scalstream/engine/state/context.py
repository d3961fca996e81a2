"""What every part of the engine is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from scalstream.config.engine import Settings
from scalstream.engine.state.archive import Archive
from scalstream.engine.state.failures import Failures
from scalstream.engine.state.jobs import Jobs
from scalstream.engine.state.period_log import PeriodLog
from scalstream.engine.state.records import Changes, Record, Records
from scalstream.learning.embeddings import Encoder, tag_of
from scalstream.messages import Message
from scalstream.sampling.keys import KeyPart, Secret

DAY = 86400


@dataclass(slots=True)
class _Numbering:
    """How many record numbers have been given out."""

    numbers_used: int = 0


class Context:
    """Holds settings, secret, encoder, records and jobs. Owns the numbering and unsent messages."""

    def __init__(
        self,
        settings: Settings,
        secret: bytes,
        saved: Iterable[Record],
        keep_state: bool,
        encoder: Encoder | None,
        archive: Archive | None = None,
    ) -> None:
        self.settings, self.secret = settings, Secret(secret)
        self.encoder, self.tag = encoder, tag_of(encoder)
        self.archive = archive
        self.records = Records(saved, keep_state)
        self.jobs = Jobs(Failures(self.records))
        self._numbering = self.records.part("totals", _Numbering)[0]
        self._messages: list[Message] = []
        self._start: tuple[int, ...] = ()
        self.keeps_state, self.periods = keep_state, PeriodLog()

    def number(self) -> int:
        """A new record's key. Later ones are larger."""
        self._numbering.numbers_used += 1
        return self._numbering.numbers_used

    def numbers(self, count: int) -> NDArray[np.int64]:
        self._numbering.numbers_used += count
        return np.arange(count) + (self._numbering.numbers_used - count + 1)

    def number_from(self, number: int) -> None:
        self._numbering.numbers_used = max(self._numbering.numbers_used, number)
        self._start = (self._numbering.numbers_used,)

    def message_id(self, *parts: KeyPart) -> str:
        """It differs after each `number_from`, since an old copy of the state repeats the parts."""
        return self.secret.name(*parts, *self._start)

    def random(self, *parts: KeyPart) -> np.random.Generator:
        return np.random.default_rng(self.secret.seed(*parts))

    def send(self, *messages: Message) -> None:
        self._messages += messages

    def drain(self, whole: bool) -> Changes:
        messages, self._messages = self._messages, []
        periods, self.periods = self.periods, PeriodLog()
        return replace(self.records.drain(messages, whole), periods=periods)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
