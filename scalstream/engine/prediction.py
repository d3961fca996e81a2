"""What screening would do with a text, or with those in the reservoir. It changes nothing."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.engine.erasure import is_blank
from scalstream.engine.inspection import Inspection
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.screen import screen
from scalstream.estimation.cells import was_high
from scalstream.learning.ranker import Ranker
from scalstream.sampling.sampled import SampledDocument
from scalstream.text.counts import fingerprints_of
from scalstream.text.document import Document
from scalstream.text.near_copies import CampaignFinder

_CHUNK = 2000
_NEAR_COPY = 0.8
"""The cosine of two texts' words."""

Cause = Literal["score", "verdict", "paused", "cap", "campaign", "allowance"]


class Standing(NamedTuple):
    """How a text fares, limits apart."""

    score: float
    probability: float
    qualifies: bool
    """By a blind verdict on the same text, or else by the threshold."""
    judged: bool


class Decision(NamedTuple):
    """What an arrival would get."""

    standing: Standing
    priority: Literal["high", "low"] | None
    """None is no alert."""
    cause: Cause


def standing_of(inspection: Inspection, score: float, fingerprint: int) -> Standing:
    (watch,) = inspection.policy.watches
    (verdict,) = watch.known.look_up(np.array([fingerprint], np.uint64))[1].tolist()
    (chance,) = watch.calibration.chances(np.array([score], np.float32)).tolist()
    if verdict:
        return Standing(score, float(verdict > 0), verdict > 0, True)
    return Standing(score, chance, score >= watch.threshold, False)


def decide(inspection: Inspection, document: Document) -> Decision:
    """As if it came now. The very code that screens the stream decides."""
    policy, secret, (watch,) = inspection.policy, inspection.secret, inspection.policy.watches
    digest = screen([Arrival(document, inspection.time, 0)], policy, secret, CampaignFinder())
    (fingerprint,) = fingerprints_of([document.text], secret.fingerprint_key).tolist()
    standing = standing_of(inspection, inspection.explainer.score(document), fingerprint)
    own = digest.watches[watch.number]
    cause: Cause = "verdict" if standing.judged else "score"
    if not own.alerts:
        if standing.qualifies and watch.alerts_allowed == 0:
            cause = "paused" if inspection.paused else "cap"
        elif standing.qualifies:
            cause = "campaign"
        return Decision(standing, None, cause)
    if was_high(own.alerts[0].cell):
        return Decision(standing, "high", cause)
    if standing.judged or standing.score >= watch.priority.threshold:
        cause = "allowance" if watch.priority.high_allowed == 0 else "campaign"
    return Decision(standing, "low", cause)


def best_matches(
    inspection: Inspection, sample: Sequence[SampledDocument], most: int
) -> list[tuple[SampledDocument, float]]:
    """With their scores, best first. Of copies and near-copies, only the best is among them."""
    ranker, model = inspection.explainer.ranker, inspection.explainer.model
    best: list[SampledDocument] = []
    best_scores = np.zeros(0, np.float32)
    for start in range(0, len(sample), _CHUNK):
        chunk = [each for each in sample[start : start + _CHUNK] if not is_blank(each.document)]
        scores = ranker.scores(ranker.features([each.document for each in chunk]), [model])[0]
        better = np.flatnonzero(scores > (best_scores[-1] if len(best) == most else -np.inf))
        if len(better):
            best += [chunk[at] for at in better.tolist()]
            best_scores = np.append(best_scores, scores[better])
            kept = _distinct_best(ranker, best, best_scores, most)
            best, best_scores = [best[at] for at in kept], best_scores[kept]
    return list(zip(best, best_scores.tolist(), strict=True))


def _distinct_best(
    ranker: Ranker, candidates: list[SampledDocument], scores: NDArray[np.float32], most: int
) -> list[int]:
    features = ranker.features([each.document for each in candidates])
    words, left = ranker.weigh(features).words, np.ones(len(candidates), bool)
    by_feature = words.T.tocsr()
    kept: list[int] = []
    while left.any() and len(kept) < most:
        kept.append(at := int(np.where(left, scores, -np.inf).argmax()))
        left &= (words[[at]] @ by_feature).toarray()[0] < _NEAR_COPY
        left &= features.fingerprints != features.fingerprints[at]
    return kept
