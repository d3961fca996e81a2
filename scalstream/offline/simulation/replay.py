"""The engine on a labelled stream, in order, with a simulated reviewer."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import compress, islice

import numpy as np

from scalstream.config.engine import AuditSettings, Budget, Machine, ReviewSettings, Settings, Watch
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrivals
from scalstream.engine.state.records import Changes
from scalstream.learning.embeddings import Encoder
from scalstream.messages import Label, LabelRequest, Message, Verdict
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.text.document import DocumentColumns

Judge = Callable[[bool], Verdict | None]
"""From the truth to a reviewer's verdict; None if the request is never answered."""

_NEVER = timedelta(36500)
_LARGEST_BATCH = 1000
_SMALLEST_BATCH = 10
_BATCHES_IN_A_WINDOW = 200


def replay_settings(
    watches: Sequence[Watch],
    label_share: float,
    window: int,
    audit_every: int = 0,
    second_opinions: bool = False,
    segments: Sequence[str] = (),
    weight: str | None = None,
    machine_share: float | None = None,
) -> Settings:
    """Nothing here depends on the clock, since a corpus may leap over years."""
    return Settings(
        watches=tuple(watches),
        window=window,
        estimate_every=None,
        segments=tuple(segments),
        weight=weight,
        budget=Budget(
            label_share=label_share,
            request_expiry=_NEVER,
            second_opinions=second_opinions,
        ),
        review=ReviewSettings(outstanding=10**9),
        audit=AuditSettings(every=audit_every or None, on_drift=audit_every > 0),
        machine=Machine(share=machine_share, request_expiry=_NEVER)
        if machine_share is not None
        else None,
    )


def faultless(relevant: bool) -> Verdict:
    return "relevant" if relevant else "not_relevant"


class StreamReplay:
    """Feeds an engine, and answers each request once `label_delay` more documents have arrived.

    A machine judge answers before the next batch. `on_machine_verdict` is shown each answer.
    """

    def __init__(
        self,
        settings: Settings,
        label_delay: int,
        seed: int,
        judge: Judge = faultless,
        encoder: Encoder | None = None,
        keep: Callable[[Changes], None] | None = None,
        on_machine_verdict: Callable[[Label], object] = lambda _: None,
    ) -> None:
        """`keep` is given all that a daemon would store."""
        secret, self._keep = f"replay {seed}".encode(), keep
        self.engine = Engine(settings, secret, keep_state=bool(keep), encoder=encoder)
        self.documents_seen = 0
        self.now = 0.0
        self._host = InlineHost(self.engine)
        self._delay, self._judge = label_delay, judge
        window = settings.window if isinstance(settings.window, int) else 10**9
        # Small batches, like a daemon's, which hold only what has arrived since its last step.
        most = min(max(window // _BATCHES_IN_A_WINDOW, _SMALLEST_BATCH), _LARGEST_BATCH)
        # A whole number of them makes the delay, so that no answer comes much later than that.
        delay = max(label_delay, _SMALLEST_BATCH)
        self._batch = max(math.ceil(delay / math.ceil(delay / most)), _SMALLEST_BATCH)
        self._truth: dict[tuple[str, int], frozenset[str]] = {}
        self._on_machine_verdict = on_machine_verdict
        self._waiting: deque[tuple[int, LabelRequest]] = deque()

    def run(self, documents: Iterable[LabelledDocument]) -> Iterator[Message]:
        yield from self.feed(documents)
        yield from self.finish()

    def feed(self, documents: Iterable[LabelledDocument]) -> Iterator[Message]:
        stream = iter(documents)
        while batch := list(islice(stream, self._batch)):
            self._answer(until=self.documents_seen)
            self.engine.ingest(self._arrivals(batch), self.now)
            self._answer_for_the_machine(batch)
            yield from self._settle()

    def finish(self) -> Iterator[Message]:
        """Answer what is open, let running audits end, and give the last estimates."""
        while self._waiting or self.engine.stop_waiting():
            self._answer(until=self.documents_seen + self._delay)
            yield from self._settle()
        self.engine.publish_estimates(self.now)
        yield from self._settle()

    def _arrivals(self, batch: list[LabelledDocument]) -> Arrivals:
        names, texts, stamps, topics, signals, attributes, _ = zip(*batch, strict=True)
        for document in compress(batch, topics):
            self._truth[document.id, hash(document.text)] = document.topics
        now, times = self.now, []
        for time in stamps:
            # Without timestamps, a document a second.
            times.append(now := now + 1 if time is None else max(now, time))
        offsets = self.documents_seen + np.arange(len(batch))
        self.now, self.documents_seen = now, self.documents_seen + len(batch)
        documents = DocumentColumns.made_of(names, texts, None, signals, None, attributes)
        return Arrivals(
            documents, np.array(times), offsets, 0 * offsets, np.full(len(batch), "", object)
        )

    def _settle(self) -> list[Message]:
        changes = self._host.settle(self.now)
        if self._keep:
            self._keep(changes)
        messages = changes.messages
        due = self.documents_seen + self._delay
        self._waiting += [(due, m) for m in messages if type(m) is LabelRequest]
        return messages

    def _answer_for_the_machine(self, batch: list[LabelledDocument]) -> None:
        if requests := self.engine.machine_requests(sys.maxsize):
            topics = {(each.id, each.text): each.machine_topics for each in batch}
        for request in requests:
            label = Label(
                request_id=request.id,
                watch=request.watch,
                document_id=request.document_id,
                verdict=faultless(request.watch in topics[request.document_id, request.text]),
            )
            self.engine.label(label, self.now)
            self._on_machine_verdict(label)

    def _answer(self, until: int) -> None:
        while self._waiting and self._waiting[0][0] <= until:
            request = self._waiting.popleft()[1]
            topics = self._truth.get((request.document_id, hash(request.text)), ())
            if verdict := self._judge(request.watch in topics):
                self.engine.label(Label(request_id=request.id, verdict=verdict), self.now)
