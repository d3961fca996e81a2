"""An audit of one file, with people as its reviewer."""

import time
from collections.abc import Callable, Sequence

from scalstream.learning.embeddings import Encoder
from scalstream.messages import Label
from scalstream.offline.file_review.embeddings import stored_documents
from scalstream.offline.file_review.plan import Plan, TableDocuments
from scalstream.offline.local_review.leases import Holder
from scalstream.offline.local_review.queue import Item, Judged, LocalQueue
from scalstream.offline.local_review.store import ReviewStore
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import next_round
from scalstream.scal.run import random_keys
from scalstream.scal.schedule import batch_sizes
from scalstream.scal.state import Answer, AuditState
from scalstream.web.routes.queue import Progress

_FINISHED = "The terminal says where the ranked file and the report are. Close this tab to end."
_HELD = (
    "The rest of this round is open in another tab, or with someone else. "
    "The next begins when it is judged, or when that tab is closed."
)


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
        super().__init__(store, clock)
        self.plan, self.documents = plan, documents
        keys = random_keys(len(documents.texts), plan.seed)
        audited = stored_documents(store, documents.texts, encoder, on_encoded)
        self.corpus = AuditCorpus(audited, keys, [plan.query], encoder)
        self._ids: dict[int, str] = {}
        """By position in the corpus, in the order of serving."""
        store.set_entry("plan", plan.model_dump_json())
        if stored := store.entry("audit"):
            self._adopt(AuditState.model_validate_json(stored))
        else:
            self._adopt(AuditState.begin(len(self.corpus), plan.subsample, plan.seed))
        self._advance()

    @property
    def finished(self) -> bool:
        with self.lock:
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

    def progress(self, reviewer: str, watch: str | None = None) -> Progress:
        with self.lock:
            state, waiting, finished = self._state, len(self._open()), self.finished
            sizes = () if state.finished else batch_sizes(state.texts_left, state.batch_size)
            return Progress(
                answered=len(self._ids) - waiting,
                waiting=waiting,
                expected=len(self._ids) + sum(min(size, state.subsample) for size in sizes),
                finished=finished,
                note=_FINISHED if finished else _HELD,
            )

    def submit(self, labels: Sequence[Label]) -> None:
        with self.lock:
            super().submit(labels)
            self._advance()

    def correctable(self) -> list[Judged]:
        with self.lock:
            return [
                Judged(request=self._request(key), verdict=self._standing[key].verdict)
                for key in self._ids.values()
                if key in self._standing
            ]

    def _open_to(self, holder: Holder) -> list[str]:
        self._advance()
        return self._open()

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
                    fields=documents.shown[position],
                )
