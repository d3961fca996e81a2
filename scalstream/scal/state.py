"""All that an audit remembers between rounds."""

import base64
import zlib
from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from scalstream.scal.schedule import round_count


class Answer(NamedTuple):
    """What came of asking for one document's label."""

    relevant: bool | None
    """None if the request was skipped or expired."""
    in_hand: bool = False
    """The verdict was stored before the audit asked, so it could not go unanswered."""


class Round(BaseModel):
    """One pass through steps 7 to 17."""

    model_config = ConfigDict(frozen=True)

    size: int
    """B: the distinct texts taken out of U."""
    asked: list[int]
    """The sub-sample, as positions in the corpus."""
    answers: list[Answer] = []
    """In the order of `asked`; empty until the round is answered."""
    uniform: bool = False
    """The batch was drawn at random, after the ranking had found nothing."""


class AuditState(BaseModel):
    """An audit between rounds. It is immutable and stored as JSON; `next_round` makes the next."""

    model_config = ConfigDict(frozen=True)

    documents: int = Field(ge=1)
    """N."""
    subsample: int = Field(ge=1)
    """n."""
    seed: int
    texts_left: int
    """|U|, in distinct texts. Until the first round every document is taken to be distinct."""
    batch_size: int = 1
    """B for the next round."""
    history: list[Round] = []
    packed_batches: str = ""
    """See `batches`."""
    finished: bool = False

    @classmethod
    def begin(cls, documents: int, subsample: int, seed: int) -> Self:
        """Steps 3 to 6."""
        if documents < 1 or subsample < 1:
            raise ValueError("an audit needs at least one document, and a sub-sample of at least 1")
        return cls(documents=documents, subsample=subsample, seed=seed, texts_left=documents)

    @property
    def wanted(self) -> list[int]:
        """The positions in the corpus whose verdicts `next_round` needs."""
        return list(self.history[-1].asked) if self.history and not self.finished else []

    @property
    def rounds_done(self) -> int:
        return len(self.history) - bool(self.wanted)

    @property
    def rounds(self) -> int:
        """The expected total."""
        to_come = 0 if self.finished else round_count(self.texts_left, self.batch_size)
        return len(self.history) + to_come

    @property
    def answers(self) -> dict[int, Answer]:
        """Every answer so far, by position in the corpus."""
        return {
            position: answer
            for past in self.history
            for position, answer in zip(past.asked, past.answers, strict=False)
        }

    def without_answers(self, positions: Collection[int]) -> Self:
        """As if nobody had answered for these documents."""
        history = []
        for past in self.history:
            given = zip(past.asked, past.answers, strict=False)
            answers = [Answer(None) if at in positions else answer for at, answer in given]
            history.append(past.model_copy(update={"answers": answers}))
        return self.model_copy(update={"history": history})

    def batches(self, texts: int) -> NDArray[np.uint8]:
        """For each distinct text, the round that took it out of U, from 1; 0 if it is still in."""
        if not self.packed_batches:
            return np.zeros(texts, np.uint8)
        batches = np.frombuffer(zlib.decompress(base64.b64decode(self.packed_batches)), np.uint8)
        if len(batches) != texts:
            raise ValueError(f"the audit began on {len(batches)} distinct texts, not {texts}")
        return batches.copy()

    def random(self) -> np.random.Generator:
        """A generator for this round alone, so that a resumed audit draws the same numbers."""
        return np.random.default_rng([self.seed % 2**64, len(self.history), self.finished])


def pack_batches(batches: NDArray[np.uint8]) -> str:
    # A byte is enough: 255 rounds would exhaust 10¹¹ texts.
    return base64.b64encode(zlib.compress(batches.tobytes(), 1)).decode()
