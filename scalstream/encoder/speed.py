"""How fast this machine encodes."""

import time
from collections.abc import Callable, Sequence
from itertools import count

_TYPICAL = (
    "A customer wrote on Tuesday that someone claiming to be from the bank had phoned twice, asked "
    "for the code in a text message, and threatened to close the account unless she read it out. "
    "She hung up, and wants to know whether her savings are safe."
)
_TEXTS_AT_ONCE = 16


def documents_per_second(
    encode: Callable[[Sequence[str]], object], texts: Sequence[str] = (), seconds: float = 1.0
) -> float:
    """By the wall clock, on these texts or else on one of 250 characters. Takes about `seconds`."""
    texts, started = texts or [_TYPICAL], time.perf_counter()
    for done in count(_TEXTS_AT_ONCE, _TEXTS_AT_ONCE):
        # Numbered, since an encoder reads equal texts once.
        numbers = range(done - _TEXTS_AT_ONCE, done)
        encode([f"{texts[number % len(texts)]} {number}" for number in numbers])
        if (elapsed := time.perf_counter() - started) >= seconds:
            break
    return done / elapsed
