"""The slow steps of an audit, which run off the ingest path."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.state.failures import JobKind
from scalstream.engine.state.jobs import DocumentsNeeded
from scalstream.estimation.paired import recalls_differ
from scalstream.estimation.threshold import Goal
from scalstream.learning.features import GrowingFeatures
from scalstream.scal.conclusion import conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import next_round
from scalstream.scal.sample import Sample
from scalstream.scal.state import Answer, AuditState
from scalstream.text.document import Document, DocumentColumns

_CACHED_DOCUMENTS = 500_000
_UNSCREENED = (
    "The alerts' recall is not measured, since the watch never screened some of these documents."
)


class DocumentChunk(NamedTuple):
    """Some of an audit's documents. All at once would stall the daemon, and double its memory."""

    first: int
    documents: DocumentColumns
    keys: NDArray[np.float64]
    fingerprint_key: tuple[int, int]
    tag: str
    """Of the encoder whose embeddings are to be read."""


@dataclass
class _Loading:
    """The chunks that the worker has had so far."""

    sample: str
    features: GrowingFeatures
    keys: list[NDArray[np.float64]] = field(default_factory=list)


@dataclass(frozen=True)
class NextRound:
    """The step that records a round's answers, and chooses what to ask next."""

    answers: dict[int, Answer]

    def run(self, state: AuditState, corpus: AuditCorpus) -> AuditState:
        return next_round(state, corpus, self.answers)


@dataclass(frozen=True)
class Conclusion:
    """The last step, which makes the audit's figures."""

    goal: Goal
    verdicts: dict[int, bool]
    """As they stand now, after late answers, corrections and second opinions."""
    alerted: NDArray[np.bool_] | None
    stream_weights: dict[int, float]
    """For each relevant document that the stream drew, the documents that it stands for."""

    def run(self, state: AuditState, corpus: AuditCorpus) -> dict[str, Any]:
        """The fields of the estimate."""
        result = conclude(
            state,
            corpus,
            self.goal.target,
            confident=self.goal.confident,
            alerted=self.alerted,
            corrected=self.verdicts,
        )
        disagrees = self._disagrees(state, corpus) if result.live_recall else None
        return {
            "prevalence": result.prevalence,
            "recall": result.recall,
            "precision": result.precision,
            "live_recall": result.live_recall,
            "withheld": result.withheld or (_UNSCREENED if self.alerted is None else None),
            "warnings": result.warnings,
            "audit": result.details.model_copy(update={"disagrees_with_stream": disagrees}),
        }

    def _disagrees(self, state: AuditState, corpus: AuditCorpus) -> bool | None:
        assert self.alerted is not None
        answers = {
            position: answer._replace(relevant=self.verdicts.get(position, answer.relevant))
            for position, answer in state.answers.items()
        }
        sample = Sample.of(state, corpus, answers)
        texts = len(corpus.copies)
        by_stream = np.zeros(texts)
        by_stream[corpus.text_of[list(self.stream_weights)]] = list(self.stream_weights.values())
        caught = np.bincount(corpus.text_of, self.alerted, texts) / corpus.copies
        return recalls_differ(sample.weights * sample.relevant, by_stream, caught)


@dataclass(frozen=True)
class AuditJob:
    """Runs one step of an audit, on documents that the worker keeps between jobs."""

    kind: ClassVar[JobKind] = "audit"

    sample: str
    """Names the frozen documents. Audits that start together share them."""
    chunk: DocumentChunk | None
    """Left out while the worker should still have them."""
    seeds: list[Document]
    state: AuditState
    step: NextRound | Conclusion
    others: frozenset[str] = frozenset()
    """The samples of the other running audits. The worker need keep no more."""

    def run(self, cache: dict[str, Any]) -> AuditState | dict[str, Any] | DocumentsNeeded:
        corpora: dict[str, AuditCorpus] = cache.setdefault("audit corpora", {})
        corpus = corpora.pop(self.sample, None)
        for ended in corpora.keys() - self.others:
            del corpora[ended]
        if corpus is None:
            if self.chunk is None:
                return DocumentsNeeded(0)
            while corpora and sum(map(len, corpora.values())) > _CACHED_DOCUMENTS:
                del corpora[next(iter(corpora))]
            first, documents, keys, fingerprint_key, tag = self.chunk
            loading = (
                cache.pop("audit documents", None)
                if first
                else _Loading(self.sample, GrowingFeatures(tag))
            )
            if loading is None or (loading.sample, len(loading.features)) != (self.sample, first):
                return DocumentsNeeded(0)
            loading.features.extend(documents, fingerprint_key)
            loading.keys.append(keys)
            if len(loading.features) < self.state.documents:
                cache["audit documents"] = loading
                return DocumentsNeeded(len(loading.features))
            corpus = AuditCorpus(loading.features.whole(), np.concatenate(loading.keys), self.seeds)
        if isinstance(self.step, NextRound) or self.sample in self.others:
            corpora[self.sample] = corpus
        return self.step.run(self.state, corpus.with_seeds(self.seeds))
