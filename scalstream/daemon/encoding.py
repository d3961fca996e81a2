"""The daemon's encoder, with a record of how fast it is and how much of the time it is busy."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from scalstream.encoder import documents_per_second
from scalstream.learning.embeddings import Encoder
from scalstream.store.rows import EncoderStatus

MOST_RECORDS_AT_ONCE = 250
"""About two seconds' work on one core. Verdicts and pages wait for a batch to be encoded."""
MOST_BYTES_AT_ONCE = 32 << 10
_MINUTE = 60.0
_BUSY = 0.8
_FEWEST_TO_MEASURE = 100


class TimedEncoder:
    """An `Encoder` that owns the times of its last minute's calls. For one thread."""

    def __init__(self, encoder: Encoder, clock: Callable[[], float] = time.monotonic) -> None:
        self.name, self._clock = encoder.name, clock
        self.untimed = encoder
        """For other threads."""
        self._rate = documents_per_second(encoder, seconds=0.2)
        self._calls: deque[tuple[float, float, int]] = deque()
        """When each ended, its seconds and its texts."""

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        began, vectors = self._clock(), self.untimed(texts)
        self._calls.append((ended := self._clock(), ended - began, len(texts)))
        while self._calls[0][0] < ended - _MINUTE:
            self._calls.popleft()
        return vectors

    def __reduce__(self) -> str | tuple[Any, ...]:
        """The worker gets the encoder alone."""
        return self.untimed.__reduce__()

    def status(self, lag: int | None) -> EncoderStatus:
        recent = [call for call in self._calls if call[0] >= self._clock() - _MINUTE]
        seconds, texts = (sum(call[column] for call in recent) for column in (1, 2))
        if texts >= _FEWEST_TO_MEASURE and seconds:
            self._rate = texts / seconds
        behind = seconds >= _BUSY * _MINUTE and lag != 0
        return EncoderStatus(name=self.name, documents_per_second=self._rate, behind=behind)
