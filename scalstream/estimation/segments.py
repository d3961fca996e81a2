"""Shares out a window's relevant documents among its segments.

The totals are those of the whole, draw by draw, so that the segments add up to it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import logit

from scalstream.estimation.cells import Integers, band_of, unpack
from scalstream.estimation.curve import LABEL_WORTH
from scalstream.estimation.evidence import Evidence, RowDraws
from scalstream.estimation.posterior import Floats
from scalstream.estimation.segment_effects import Pools, draw_effects

_NEIGHBOURING_RANKS = 2
_CENTRING_STEPS = 4


@dataclass(frozen=True)
class Segmentation:
    """One way to divide the window. Arrivals from before it was counted are in no segment."""

    values: list[str]
    segments: Integers
    ages: Integers
    bands: Integers
    documents: Floats
    """These four have an entry for each segment, slice and band that holds any."""
    of_texts: Integers
    """The segment of each text's drawn arrival, or -1."""
    whole_ages: tuple[int, ...]
    """The slices that were counted from their start."""
    trend: Floats | None = None
    """For segments that have an order: each one's place in it, in standard deviations."""
    boosts: Floats | None = None
    """What each text's π was multiplied by for its segment alone, which biases nothing."""


class SharedOut(NamedTuple):
    """The draws have a side, alerted or not, then a segment, and then a column for each draw."""

    documents: Floats
    """By side and segment."""
    known: Integers
    """For each text, the side on which its drawn arrival has a verdict, or -1."""
    known_relevant: NDArray[np.bool_]
    """For each text, in each draw."""
    unknown: Floats
    """Draws of the other relevant arrivals."""
    relevant: Floats
    """Draws of all of them."""


class SegmentModel:
    """What all segmentations of one estimate have in common."""

    def __init__(
        self, evidence: Evidence, chances: RowDraws, relevant: Floats, random: np.random.Generator
    ) -> None:
        """`chances` are each row's draws, and `relevant` comes from `draw_relevant`."""
        self._evidence, self.random = evidence, random
        self._totals = np.array([relevant[0] + relevant[1], relevant[2]])
        rows = np.column_stack([evidence.ages, band_of(evidence.cells)])
        places, self._place_of_row = np.unique(rows, axis=0, return_inverse=True)
        self._place_of = {(age, band): at for at, (age, band) in enumerate(places.tolist())}
        shape = len(places), len(chances.shared)
        members = csr_array((evidence.documents, (self._place_of_row, chances.of_row)), shape)
        self._documents = members.sum(axis=1)
        self._chances = members @ chances.shared / self._documents.clip(1)[:, None]
        self._row_logits = logit(chances.shared.mean(axis=1).clip(1e-7, 1 - 1e-7))[chances.of_row]

        # A stratum is some neighbouring ranks of one side, or that side's campaigns.
        ranks = np.where(evidence.campaigns, -1, unpack(evidence.cells)[0] // _NEIGHBOURING_RANKS)
        strata, self._stratum_of_row = np.unique(2 * ranks + ~evidence.alerted, False, True)
        self._sides, self._ordinary = strata % 2, strata >= 0
        self._stratum_of_place = np.zeros(len(places), np.intp)
        self._stratum_of_place[self._place_of_row] = self._stratum_of_row
        sizes = np.bincount(self._stratum_of_row, evidence.documents).clip(1)
        levels = np.bincount(self._stratum_of_row, evidence.documents * self._row_logits) / sizes
        self._heights = ((levels + 2.5) / 2.5).clip(-2, 1.5)

        seen, draws = evidence.sightings, chances.shared.shape[1]
        answered = seen.drawn & ~np.isnan(evidence.verdicts[seen.texts])
        self._row_of_text = np.full(len(evidence.verdicts), -1)
        self._row_of_text[seen.texts[answered]] = seen.rows[answered]
        self._is_relevant = evidence.verdicts[:, None].repeat(draws, axis=1) >= 1
        doubtful = np.flatnonzero((evidence.verdicts > 0) & (evidence.verdicts < 1))
        self._is_relevant[doubtful] = (
            random.random((len(doubtful), draws)) < evidence.verdicts[doubtful, None]
        )

    def share_out(self, by: Segmentation) -> SharedOut:
        evidence, size = self._evidence, len(by.values)
        keys = zip(by.ages.tolist(), by.bands.tolist(), strict=True)
        counts = np.zeros((size + 1, len(self._documents)))
        places = np.array([self._place_of[key] for key in keys], np.intp)
        np.add.at(counts, (by.segments, places), by.documents)
        counts[size] = (self._documents - counts.sum(axis=0)).clip(0)
        side_of_place = self._sides[self._stratum_of_place]
        documents = np.array([counts @ (side_of_place == side) for side in (0, 1)])

        trend = self._richness(counts[:size]) if by.trend is None else by.trend

        labelled = (self._row_of_text >= 0) & (by.of_texts >= 0)
        texts = np.flatnonzero(labelled & np.isin(evidence.ages[self._row_of_text], by.whole_ages))
        places = self._place_of_row[self._row_of_text[texts]]
        np.subtract.at(counts, (by.of_texts[texts], places), 1)
        side_of_text = np.full(len(labelled), -1)
        side_of_text[texts] = side_of_place[places]
        known = np.zeros((2, size + 1, self._totals.shape[1]))
        found = texts[evidence.verdicts[texts] > 0]
        np.add.at(known, (side_of_text[found], by.of_texts[found]), self._is_relevant[found])
        copies = self._copies(found, by, known.shape) if by.trend is None else 0 * known

        drawn, expected = self._draw(
            counts.clip(0), self._effects(by, np.flatnonzero(labelled), trend)
        )
        drawn = np.where(drawn.sum(axis=1, keepdims=True) > 0, drawn, expected)
        left = (self._totals - (known + copies).sum(axis=1)).clip(0)[:, None]
        unknown = copies + drawn * left / drawn.sum(axis=1, keepdims=True).clip(1e-12)
        relevant = np.minimum(known + unknown, documents[:, :, None])[:, :size]
        unknown = (relevant - known[:, :size]).clip(0)
        return SharedOut(documents[:, :size], side_of_text, self._is_relevant, unknown, relevant)

    def _richness(self, counts: Floats) -> Floats:
        """How far each segment's log odds are above the whole's, by the curve alone.

        One that the ranker finds rich is often richer still, as another classifier's hits are.
        """
        ordinary = counts * self._ordinary[self._stratum_of_place]
        found, sizes = ordinary @ self._chances.mean(axis=1), ordinary.sum(axis=1)
        whole = (found.sum() + 1) / (sizes.sum() + 2)
        richness: Floats = logit((found + 1) / (sizes + 1 / whole)) - logit(whole)
        return richness

    def _copies(self, texts: Integers, by: Segmentation, shape: tuple[int, ...]) -> Floats:
        """A relevant text's other arrivals are as likely to share its segment as to be spread."""
        evidence, copies = self._evidence, np.zeros(shape)
        seen = evidence.sightings
        others = (seen.copies - seen.drawn) * (evidence.campaigns[seen.rows] == 0)
        chosen = np.isin(seen.texts, texts) & (others > 0)
        chosen &= np.isin(evidence.ages[seen.rows], by.whole_ages)
        distinct, text_of = np.unique(seen.texts[chosen], return_inverse=True)
        together = (self.random.random((len(distinct), shape[2])) < 0.5) & self._is_relevant[
            distinct
        ]
        where = self._sides[self._stratum_of_row[seen.rows[chosen]]], by.of_texts[distinct[text_of]]
        np.add.at(copies, where, others[chosen, None] * together[text_of])
        return copies

    def _effects(self, by: Segmentation, texts: Integers, trend: Floats) -> tuple[Floats, Floats]:
        """Draws of each segment's shift and tilt."""
        evidence = self._evidence
        texts = texts[self._ordinary[self._stratum_of_row[self._row_of_text[texts]]]]
        rows, segments = self._row_of_text[texts], by.of_texts[texts]
        strata = self._stratum_of_row[rows]
        worth = (1 if by.boosts is None else by.boosts[texts]) / evidence.chances[texts]
        worth *= LABEL_WORTH * (
            np.bincount(strata, worth)[strata] / np.bincount(strata, worth**2)[strata]
        )
        # Labels with nearly the same chance are pooled, so the fit does not grow with them.
        logits = (2 * self._row_logits[rows]).round().astype(np.intp)
        pools, pool_of = np.unique(np.column_stack([segments, strata, logits]), False, True, axis=0)
        labelled = np.bincount(pool_of, worth, len(pools)).astype(np.float64)
        relevant = np.bincount(pool_of, worth * evidence.verdicts[texts], len(pools)).astype(float)
        offsets = np.bincount(pool_of, worth * self._row_logits[rows], len(pools)) / labelled
        pooled = Pools(pools[:, 0], self._heights[pools[:, 1]], offsets, relevant, labelled)
        return draw_effects(pooled, trend, self._totals.shape[1], self.random)

    def _draw(self, counts: Floats, effects: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Relevant arrivals among these unlabelled ones, and how many were to be expected."""
        drawn, expected = np.zeros((2, 2, len(counts), self._totals.shape[1]))
        shifts, tilts = (np.pad(each, ((0, 1), (0, 0))) for each in effects)
        for stratum, side in enumerate(self._sides.tolist()):
            places = self._stratum_of_place == stratum
            segments = np.flatnonzero(counts[:, places].any(axis=1))
            own = counts[segments][:, places]
            sizes = own.sum(axis=1, keepdims=True)
            chances = (own @ self._chances[places] / sizes).clip(1e-12, 1 - 1e-9)
            if self._ordinary[stratum] and len(segments) > 1:
                lifts = shifts[segments] + self._heights[stratum] * tilts[segments]
                chances = _lifted(chances, lifts, sizes)
            drawn[side, segments] += self.random.binomial(sizes.astype(np.int64), chances)
            expected[side, segments] += sizes * chances
        return drawn, expected


def _lifted(chances: Floats, lifts: Floats, sizes: Floats) -> Floats:
    """Add to each segment's log odds, and then move them all so that their total is unchanged."""
    odds, wanted = chances / (1 - chances) * np.exp(lifts.clip(-20, 20)), (sizes * chances).sum(0)
    wanted_odds = wanted / (sizes * (1 - chances)).sum(0)
    for _ in range(_CENTRING_STEPS):
        others = sizes / (1 + odds)
        odds *= wanted_odds * others.sum(0) / (others * odds).sum(0)
    lifted: Floats = odds / (1 + odds)
    return lifted
