"""Batch S-CAL over the caller's own texts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from scipy.special import expit

from scalstream.api.arguments import as_integer, as_text, as_texts, as_verdict
from scalstream.messages import Interval
from scalstream.scal.conclusion import conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.result import Classifier
from scalstream.scal.rounds import next_round
from scalstream.scal.run import random_keys
from scalstream.scal.state import Answer, AuditState


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    """What `Audit.result` returns. A figure without evidence is None, and `withheld` says why."""

    prevalence: Interval | None
    recall: Interval | None
    """Of `classify`."""
    precision: Interval | None
    labels: int
    """The verdicts that were asked for, skipped ones included."""
    withheld: str | None
    warnings: list[str]
    _classifier: Classifier = field(repr=False, compare=False)

    def classify(self, texts: Iterable[str]) -> list[bool]:
        """Whether each text reaches the threshold. That is the model's view, not a verdict."""
        decisions: list[bool] = self._classifier.classify(as_texts(texts, "texts")).tolist()
        return decisions

    def score(self, texts: Iterable[str]) -> list[float]:
        """From 0 to 1. It orders texts; it is not a calibrated probability."""
        logits = self._classifier.score(as_texts(texts, "texts"))
        scores: list[float] = expit(logits.astype(float)).tolist()
        return scores


class Audit:
    """Estimates how many of the texts match the query, from verdicts on a few of them.

    `examples` are texts known to be relevant. `subsample` is the most verdicts in a round, once
    a relevant text is found. The same arguments and verdicts lead to the same questions.
    """

    def __init__(
        self,
        texts: Iterable[str],
        query: str,
        *,
        examples: Iterable[str] = (),
        subsample: int = 30,
        seed: int = 0,
    ) -> None:
        seeds = [as_text(query, "query"), *as_texts(examples, "examples")]
        if not query.strip():
            raise ValueError("query is blank")
        subsample, seed = as_integer(subsample, "subsample"), as_integer(seed, "seed")
        if subsample < 1:
            raise ValueError(f"subsample must be at least 1, not {subsample}")
        self._texts = as_texts(texts, "texts")
        self._corpus = AuditCorpus(self._texts, random_keys(len(self._texts), seed), seeds)
        begun = AuditState.begin(len(self._texts), subsample, seed)
        self._state = next_round(begun, self._corpus, {})
        self._answers: dict[int, Answer] = {}

    def wanted(self) -> list[int]:
        """The positions in `texts` that need a verdict now. Empty once the audit is finished."""
        if not self._unanswered() and not self._state.finished:
            self._state, self._answers = next_round(self._state, self._corpus, self._answers), {}
        return self._unanswered()

    def answer(self, position: int, relevant: bool | None) -> None:
        """Give a verdict; None skips. It can be changed until `wanted` moves to the next round."""
        position, verdict = as_integer(position, "position"), as_verdict(relevant)
        if position not in self._state.wanted:
            raise ValueError(f"this round does not ask about position {position}; see wanted()")
        self._answers[position] = Answer(verdict)

    def run(self, review: Callable[[str], bool | None]) -> None:
        """Get all remaining verdicts from `review`. If it raises, call this again to carry on."""
        if not callable(review):
            raise TypeError(f"review must be a function of a text, not {type(review).__name__}")
        while positions := self.wanted():
            for position in positions:
                self.answer(position, review(self._texts[position]))

    def result(
        self, target: float | Literal["f1"] = 0.9, *, for_new_texts: bool = False
    ) -> AuditResult:
        """Set a threshold for a recall target, or for the best F1. It needs no further verdict.

        The threshold, recall and precision are for the audited texts, or else new ones like them.
        """
        if positions := self.wanted():
            raise ValueError(f"the audit is not finished; verdicts wanted now: {len(positions)}")
        found = conclude(self._state, self._corpus, target, on_audited=not for_new_texts)
        return AuditResult(
            prevalence=found.prevalence,
            recall=found.recall,
            precision=found.precision,
            labels=found.details.labels,
            withheld=found.withheld,
            warnings=found.warnings,
            _classifier=found.classifier,
        )

    def _unanswered(self) -> list[int]:
        return [position for position in self._state.wanted if position not in self._answers]
