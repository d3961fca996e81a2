"""What a watch's curve is expected to look like before its labels are read.

It draws on scores alone, which cost no labels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalstream.estimation.cells import Integers, unpack
from scalstream.estimation.evidence import Census
from scalstream.estimation.posterior import Floats, process_basis
from scalstream.estimation.shapes import Speed, Tail
from scalstream.sampling.ranks import RANK_CENTRES
from scalstream.sampling.window import SLICES

_HEAD_SCORE = -2.0
_SMALLEST_HEAD = 3
_ORDINARY_SWELL = 0.4
_TOP = 1 / 32
_CROWDING_GAIN = 2.0
_LARGEST_ONSET = 2.0
_ONSET_DOUBT = 1.2
_ONSET_LIFT = 1.5
_ONSET_LINGERS = 0.5
"""This much of it carries into the next slice."""
_DEEPEST_MEASURED = -6.5


def _wiggles(places: Floats, length: float) -> Floats:
    return process_basis(np.exp(-0.5 * ((places[:, None] - places) / length) ** 2), 0.98)


_SCORES = np.arange(-9, 4.1, 0.25)
_SCORE_WIGGLES = 0.7 * _wiggles(_SCORES, 1.2)
RANK_WIGGLES = 0.35 * _wiggles(np.log(RANK_CENTRES), 2.0)
_AGES = np.arange(SLICES)
SLICE_EFFECTS = np.linalg.cholesky(0.6 ** np.abs(_AGES[:, None] - _AGES))


@dataclass(frozen=True)
class Terms:
    """logit p = offset + basis @ coefficients. The trend's come first, and the slices' last."""

    offset: Floats
    basis: Floats

    def at(self, rows: Integers) -> "Terms":
        return Terms(self.offset[rows], self.basis[rows])

    def chances(self, coefficients: Floats) -> Floats:
        """For each column of coefficients."""
        logits = self.basis.astype(np.float32) @ coefficients.astype(np.float32)
        logits += self.offset[:, None].astype(np.float32)
        chances: Floats = (1 / (1 + np.exp(-logits.clip(-60, 60)))).astype(np.float64)
        return chances


def mean_and_root(tail: Tail, speed: Speed, width: int) -> tuple[Floats, Floats]:
    """Under this shape, coefficients = mean + root @ z, for standard normal z."""
    mean, root, terms = np.zeros(width), np.eye(width), len(tail.mean)
    mean[:terms], root[:terms, :terms] = tail.mean, np.linalg.cholesky(tail.covariance)
    root[-3 * SLICES :] *= speed.scale
    return mean, root


@dataclass(frozen=True)
class Prior:
    head: float
    """The share of the stream that the model thinks relevant, outside bursts."""
    surges: Floats
    """For each age, the log of how far the slice's head exceeds an ordinary one."""
    onsets: Floats
    """For each age, the log of the growth of the head or the top ranks since the slice before.

    A model that has yet to learn an event scores its documents low, so such a slice is in doubt.
    """
    earlier_ranker: tuple[int, ...]
    """These ages have a shift and tilts of their own, since their scores mean something else."""

    @classmethod
    def of(cls, census: Census) -> "Prior":
        (rank_bins, scores, _), texts = unpack(census.cells), census.distinct
        likely = expit(scores) * (scores > _HEAD_SCORE) * texts
        heads, sizes, tops = (
            np.bincount(census.ages, counted)
            for counted in (likely, texts, texts * (RANK_CENTRES[rank_bins] < _TOP))
        )
        levels, filled = np.log((heads + _SMALLEST_HEAD) / sizes.clip(1)), sizes > 0
        ages = np.unique(census.ages)
        earlier, usual = np.isin(np.arange(len(levels)), census.earlier_ranker), 0 * levels
        for group in np.unique(earlier[ages]):
            usual[earlier == group] = np.median(levels[ages[earlier[ages] == group]])
        surges = (levels - usual - _ORDINARY_SWELL).clip(0) * filled
        # Ranks are among recent arrivals, so a slice with too many at the top is a new thing.
        crowding = np.log((tops + _SMALLEST_HEAD) / (_TOP * sizes + _SMALLEST_HEAD))
        crowding -= max(np.median(crowding[ages]), 0)
        growth = surges - np.append(surges[1:], surges[-1])
        onsets = np.maximum(growth, _CROWDING_GAIN * (crowding - _ORDINARY_SWELL))
        # Squared, since the small ones are mostly chance.
        onsets = onsets.clip(0, _LARGEST_ONSET) ** 2 / _LARGEST_ONSET
        onsets = np.maximum(onsets, _ONSET_LINGERS * np.append(onsets[1:], 0))
        head = float((heads @ np.exp(-surges) + _SMALLEST_HEAD) / max(texts.sum(), 1))
        return cls(head, surges, onsets, census.earlier_ranker)

    def terms(self, rank_bins: Integers, scores: Floats, ages: Integers | None = None) -> Terms:
        """Without `ages`, for arrivals to come."""
        # Height is measured from the head, so that one prior serves common and rare watches.
        height, scores = np.log(self.head / RANK_CENTRES[rank_bins]), scores.clip(*_SCORES[[0, -1]])
        # Carried on for ever, a doubtful slope would put most of a very rare kind in the tail.
        beyond, height = (height - _DEEPEST_MEASURED).clip(max=0), height.clip(_DEEPEST_MEASURED)
        level = np.ones(len(scores))
        trend = np.column_stack(
            [
                level,
                scores + 2,
                (scores + 2.5).clip(max=0),
                (height + 1).clip(max=2),
                (height + 2.5).clip(max=0),
                beyond,
                scores.clip(0),
            ]
        )
        # By Bayes's rule, a burst multiplies the odds at every score by its own size.
        surge = 0 * level if ages is None else self.surges[ages]
        slices = SLICE_EFFECTS[0 * rank_bins if ages is None else ages.clip(max=SLICES - 1)]
        onset = 0 * level if ages is None else self.onsets[ages]
        sudden = (
            _ONSET_DOUBT
            * onset[:, None]
            * np.eye(SLICES)[0 * rank_bins if ages is None else ages.clip(max=SLICES - 1)]
        )
        tilts = scores.clip(-6, 2), height.clip(-4, 2)
        earlier = 0 * level if ages is None else np.isin(ages, self.earlier_ranker)
        own_curve = earlier[:, None] * np.column_stack(
            [level, 0.4 * (tilts[0] + 2), 0.4 * (tilts[1] + 1)]
        )
        columns = [
            trend,
            RANK_WIGGLES[rank_bins],
            _SCORE_WIGGLES[np.searchsorted(_SCORES, scores)],
            *([own_curve] if self.earlier_ranker else []),
            surge[:, None] * np.column_stack([0.6 * level, 0.3 * tilts[0], 0.3 * tilts[1]]),
            sudden,
            0.25 * sudden * (tilts[1] + 1)[:, None],
            0.5 * slices,
            0.15 * slices * (tilts[0] + 1)[:, None],
            0.25 * slices * (tilts[1] + 1)[:, None],
        ]
        return Terms(surge + _ONSET_LIFT * onset, np.column_stack(columns))
