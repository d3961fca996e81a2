"""Set a replay's estimates beside the truth, which the engine never sees."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from scalstream.messages import Alert, Estimate, LabelRequest, Message
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.report.document import Truth


class Scorecard:
    """Records a replay's documents and messages as they pass, and works out the true figures."""

    def __init__(self) -> None:
        self.documents = 0
        self.estimates: list[Estimate] = []
        self.requests: dict[str, int] = defaultdict(int)
        self._relevant: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._alerted: dict[str, array[int]] = defaultdict(lambda: array("q"))
        self._recent: dict[tuple[str, str], tuple[int, ...]] = {}
        self._alerted_copies: dict[tuple[str, str, str], int] = {}
        self._heard = True

    def record_documents(self, documents: Iterable[LabelledDocument]) -> Iterator[LabelledDocument]:
        recent = self._recent
        for document in documents:
            if self._heard:  # a batch's alerts come before the next batch is read
                recent.clear()
                self._alerted_copies.clear()
                self._heard = False
            copy, place = document[:2], self.documents
            recent[copy] = (*recent[copy], place) if copy in recent else (place,)
            for topic in document.topics:
                self._relevant[topic].append(place)
            self.documents = place + 1
            yield document

    def record_messages(self, messages: Iterable[Message]) -> Iterator[Message]:
        for message in messages:
            self._heard = True
            if isinstance(message, Alert) and message.trigger == "score":
                copy = message.watch, message.document_id, message.text
                alerted = self._alerted_copies[copy] = self._alerted_copies.get(copy, 0) + 1
                self._alerted[copy[0]].append(self._recent[copy[1:]][-alerted])
            elif isinstance(message, LabelRequest):
                self.requests[message.watch] += 1
            elif isinstance(message, Estimate):
                self.estimates.append(message)
            yield message

    def truth(self, watch: str, start: int, end: int) -> Truth:
        """Of the documents from `start` up to `end`."""
        relevant = _between(self._relevant[watch], start, end)
        alerted = _between(self._alerted[watch], start, end)
        caught = int(np.isin(alerted, relevant).sum())
        return Truth.of(end - start, len(relevant), len(alerted), caught)

    def truth_of(self, estimate: Estimate) -> Truth:
        """For a stream estimate."""
        end = estimate.documents_seen
        return self.truth(estimate.watch, end - estimate.documents, end)

    def truths(self) -> dict[str, Truth]:
        return {e.id: self.truth_of(e) for e in self.estimates if e.kind == "stream"}


def _between(places: "array[int]", start: int, end: int) -> NDArray[np.int64]:
    found = np.frombuffer(places, np.int64)
    return found[(start <= found) & (found < end)]
