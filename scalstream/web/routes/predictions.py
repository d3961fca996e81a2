"""Routes that ask a watch's model: about a text, and about those in the reservoir."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import ConfigDict, Field, FiniteFloat
from scipy.special import expit

from scalstream.engine.inspection import Inspection
from scalstream.engine.prediction import Cause, Decision, best_matches, decide, standing_of
from scalstream.engine.screening.segments import covered
from scalstream.messages import Model
from scalstream.sampling.sampled import SampledDocument
from scalstream.text.document import Document
from scalstream.web.explanations import (
    Explanation,
    Passage,
    Word,
    as_words,
    explanation_of,
    passage_of,
    with_meaning,
)
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, check_encodable, refusals

_MOST_SCANNED = 200_000
_WAIT_FOR_SCAN_SECONDS = 20
_SUMMARIES: dict[tuple[str | None, Cause], str] = {
    (None, "score"): "It would not alert: its score is under the watch's threshold.",
    (None, "verdict"): "It would not alert: people have judged this very text not relevant.",
    (None, "paused"): "It would not alert, only because the watch is paused.",
    (None, "cap"): "It would not alert, only because today's cap on alerts is spent.",
    (None, "campaign"): "It would not alert, only because it repeats a campaign, under a cap.",
    ("low", "score"): "It would alert, at low priority: others are likelier to be relevant.",
    ("low", "campaign"): "It would alert, at low priority: it repeats a campaign.",
    ("low", "allowance"): "It would alert, at low priority: the allowance of high ones is spent.",
    ("high", "score"): "It would alert, at high priority.",
    ("high", "verdict"): "It would alert, at high priority: people have judged it relevant.",
}


class TrialText(Model):
    """A text to try. It is not stored, counted or learned from."""

    model_config = ConfigDict(extra="forbid")

    text: str = Field(pattern=r"\S")
    signals: dict[str, FiniteFloat] | None = None
    """By their names in `documents.signals`. Without any, each counts as usual."""


class Prediction(Model):
    """What would happen to a text if it came now."""

    summary: str
    """`priority` and `cause` as a sentence."""
    would_alert: bool
    priority: Literal["high", "low"] | None
    cause: Cause
    """What settles it: its score, a verdict on the same text, or a limit that holds it back."""
    probability: float
    threshold: float
    """The probability from which the watch alerts."""
    score: float
    provisional: bool
    """The watch has too few verdicts to aim at its target, and `probability` is a rough guess."""
    explanation: Explanation


class Match(Model):
    """A sampled document that scores high."""

    document_id: str
    text: str
    fields: dict[str, Any]
    score: float
    probability: float
    would_alert: bool
    """If it came now, and no cap or pause held it back."""
    verdict: Literal["relevant", "not_relevant"] | None
    words: list[Word]
    passage: Passage
    """All of a short text."""


class Matches(Model):
    """The best matches in a sample of the window. None of them raises an alert."""

    matches: list[Match]
    """Best first. Near-copies are listed once."""
    documents_searched: int
    documents_in_window: int
    provisional: bool


def prediction_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    viewer = [Depends(guard.needs("viewer", "admin"))]
    router, scanning = APIRouter(prefix="/api/v1/watches", dependencies=viewer), threading.Lock()

    @router.post("/explain")
    def explain(watch: str, trial: TrialText) -> Prediction:
        """Whether a text would alert, and why. 409 before the stream's first document."""
        with refusals():
            check_encodable(trial)
            inspection = daemon.inspect(watch)
        if inspection is None:
            raise HTTPException(409, "the watch has no model until the stream's first document")
        read = [scale.name for scale in inspection.explainer.ranker.signals]
        if unread := [name for name in trial.signals or () if name not in read]:
            known = ", ".join(map(repr, read)) or "none"
            raise HTTPException(422, f"the ranker reads no signal {unread[0]!r}; it reads {known}")
        given = Document("", trial.text, None, trial.signals or None)
        document = with_meaning(daemon, inspection, given)
        explanation = explanation_of(inspection, document)
        return _prediction(inspection, decide(inspection, document), explanation)

    @router.get("/matches")
    def matches(watch: str, limit: Annotated[int, Query(ge=1, le=100)] = 20) -> Matches:
        """The best matches in the reservoir, by the watch's model as it is now."""
        with refusals(), _in_turn(scanning):
            inspection = daemon.inspect(watch)
            sample, in_window = daemon.sampled_documents()
            if inspection and (only := inspection.policy.watches[0].breakdown.only):
                sample = sample[covered(only, sample.documents())]
            sample = sample[:: math.ceil(len(sample) / _MOST_SCANNED) or 1]
            best = best_matches(inspection, sample, limit) if inspection else []
            verdicts = daemon.labels_of(watch, [sampled.fingerprint for sampled, _ in best])
        return Matches(
            matches=[_match(inspection, *each, verdicts) for each in best] if inspection else [],
            documents_searched=len(sample),
            documents_in_window=in_window,
            provisional=not inspection or inspection.provisional,
        )

    return router


@contextmanager
def _in_turn(lock: threading.Lock) -> Iterator[None]:
    """So that scans never take more than one core from the stream."""
    if not lock.acquire(timeout=_WAIT_FOR_SCAN_SECONDS):
        raise TimeoutError
    try:
        yield
    finally:
        lock.release()


def _prediction(inspection: Inspection, decision: Decision, explanation: Explanation) -> Prediction:
    (standing, priority, cause), (watch,) = decision, inspection.policy.watches
    return Prediction(
        summary=_SUMMARIES[priority, cause],
        would_alert=priority is not None,
        priority=priority,
        cause=cause,
        probability=standing.probability,
        score=float(expit(standing.score)),
        threshold=float(watch.calibration.chances(np.array([watch.threshold], np.float32))[0]),
        provisional=inspection.provisional,
        explanation=explanation,
    )


def _match(
    inspection: Inspection, sampled: SampledDocument, score: float, verdicts: dict[int, bool]
) -> Match:
    document, standing = sampled.document, standing_of(inspection, score, sampled.fingerprint)
    words, relevant = inspection.explainer.words(document.text), verdicts.get(sampled.fingerprint)
    return Match(
        document_id=document.id,
        text=document.text,
        fields=document.fields or {},
        score=float(expit(score)),
        probability=standing.probability,
        would_alert=standing.qualifies,
        verdict=None if relevant is None else "relevant" if relevant else "not_relevant",
        words=as_words(words),
        passage=passage_of(document.text, words),
    )
