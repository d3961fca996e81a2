"""An audit of one file, with people as its reviewer."""

import time
from collections.abc import Callable, Sequence

from scalstream.learning.embeddings import Encoder
from scalstream.messages import Label
from scalstream.offline.file_review.embeddings import stored_documents
from scalstream.offline.file_review.plan import Plan, TableDocuments
from scalstream.offline.local_review.queue import Item, LocalQueue
from scalstream.offline.local_review.store import ReviewStore
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import next_round
from scalstream.scal.run import random_keys
from scalstream.scal.schedule import batch_sizes
from scalstream.scal.state import Answer, AuditState
from scalstream.web.routes.queue import Progress

LEASE_SECONDS = 600


class FileReview(LocalQueue):
    """The queue of an audit of one file. A round begins when nothing is left unanswered.

    An undo reopens its request, whatever round that was in. Rounds that were chosen meanwhile
    stay, since any ranking gives a fair sample; later ones and the figures use the new verdict.
    """

    def __init__(
        self,
        store: ReviewStore,
        plan: Plan,
        documents: TableDocuments,
        clock: Callable[[], float] = time.monotonic,
        encoder: Encoder | None = None,
        on_encoded: Callable[[int], None] = lambda texts: None,
    ) -> None:
        super().__init__(store)
        self.plan, self.documents, self._clock = plan, documents, clock
        keys = random_keys(len(documents.texts), plan.seed)
        audited = stored_documents(store, documents.texts, encoder, on_encoded)
        self.corpus = AuditCorpus(audited, keys, [plan.query], encoder)
        self._ids: dict[int, str] = {}
        """By position in the corpus, in the order of serving."""
        self._leases: dict[str, tuple[str, float]] = {}
        store.set_entry("plan", plan.model_dump_json())
        if stored := store.entry("audit"):
            self._adopt(AuditState.model_validate_json(stored))
        else:
            self._adopt(AuditState.begin(len(self.corpus), plan.subsample, plan.seed))
        self._advance()

    @property
    def finished(self) -> bool:
        with self._lock:
            return self._state.finished and not self._open()

    @property
    def state(self) -> AuditState:
        """The audit, with the verdicts that stand now in its answered rounds."""
        history = [
            past.model_copy(update={"answers": list(map(self._answer, past.asked))})
            if past.answers
            else past
            for past in self._state.history
        ]
        return self._state.model_copy(update={"history": history})

    def progress(self, reviewer: str) -> Progress:
        with self._lock:
            state, waiting, finished = self._state, len(self._open()), self.finished
            sizes = () if state.finished else batch_sizes(state.texts_left, state.batch_size)
            return Progress(
                answered=len(self._ids) - waiting,
                waiting=waiting,
                expected=len(self._ids) + sum(min(size, state.subsample) for size in sizes),
                finished=finished,
                note="In a moment the terminal says where the ranked file and the report are."
                if finished
                else "The next round begins when the others have finished this one.",
            )

    def submit(self, labels: Sequence[Label]) -> None:
        with self._lock:
            super().submit(labels)
            self._advance()

    def _next_for(self, reviewer: str, count: int) -> list[str]:
        self._advance()
        now, unanswered = self._clock(), self._open()
        holders = {key: name for key, (name, until) in self._leases.items() if until > now}
        own = [key for key in unanswered if holders.get(key) == reviewer]
        chosen = (own + [key for key in unanswered if key not in holders])[:count]
        self._leases.update(dict.fromkeys(chosen, (reviewer, now + LEASE_SECONDS)))
        return chosen

    def _open(self) -> list[str]:
        return [key for key in self._ids.values() if key not in self._standing]

    def _answer(self, position: int) -> Answer:
        return Answer(self._relevant(self._ids[position]))

    def _advance(self) -> None:
        while not self._state.finished and not self._open():
            answers = {position: self._answer(position) for position in self._state.wanted}
            following = next_round(self.state, self.corpus, answers)
            self._store.set_entry("audit", following.model_dump_json())
            self._adopt(following)

    def _adopt(self, state: AuditState) -> None:
        self._state, plan, documents = state, self.plan, self.documents
        for past in state.history:
            new = {self._opaque(str(at)): at for at in past.asked if at not in self._ids}
            # The ids are keyed hashes, so their order shuffles the round.
            for request_id, position in sorted(new.items()):
                self._ids[position] = request_id
                self._items[request_id] = Item(
                    watch=plan.query,
                    guidance=plan.guidance or plan.query,
                    document_id=documents.ids[position],
                    text=documents.texts[position],
                    fields=documents.fields(position, plan.show),
                )
