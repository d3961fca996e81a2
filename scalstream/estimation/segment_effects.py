"""How each segment departs from the whole's curve: a shift of its log odds, and a tilt.

Two numbers are few enough for an exact posterior on a grid, so the prior can have the heavy tails
that let one segment be unlike all the rest.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from scalstream.estimation.cells import Integers
from scalstream.estimation.posterior import Floats

_STEP = 0.25
_SHIFTS, _TILTS = np.mgrid[-8:8.1:_STEP, -3:2.6:_STEP].reshape(2, -1)
_SCALES = {0.3: 0.3, 0.7: 0.45, 1.5: 0.25}
"""How far segments differ in log odds, each with its prior weight. The labels choose."""
_TILT = 0.6
_ODD_SHARE = 0.15
"""The prior chance that a segment is unlike the rest, as when the ranker cannot read it."""
_SLOPES = np.linspace(-2, 2, 11)
_SLOPE_SCALE = 0.7


class Pools(NamedTuple):
    """Labels, pooled where they share a segment, a height and nearly a chance."""

    segments: Integers
    heights: Floats
    """What a tilt is multiplied by."""
    logits: Floats
    """By the whole's curve."""
    relevant: Floats
    labelled: Floats


def draw_effects(
    pools: Pools, trend: Floats, draws: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Shifts and tilts, by segment and draw. Shifts may follow the `trend`, up or down."""
    segments = len(trend)
    logits = (pools.logits[:, None] + _SHIFTS + pools.heights[:, None] * _TILTS).astype(np.float32)
    fits = pools.relevant[:, None] * logits - pools.labelled[:, None] * np.log1p(np.exp(logits))
    members = np.ones(len(fits)), (pools.segments, np.arange(len(fits)))
    likelihoods = softmax(csr_array(members, shape=(segments, len(fits))) @ fits, axis=1)

    choices = list(product(_SCALES, _SLOPES))
    posteriors = [likelihoods * _prior(scale, slope * trend) for scale, slope in choices]
    support = [
        np.log(_SCALES[scale]) - (slope / _SLOPE_SCALE) ** 2 / 2 + np.log(each.sum(axis=1)).sum()
        for (scale, slope), each in zip(choices, posteriors, strict=True)
    ]
    chosen = random.choice(len(choices), draws, p=softmax(support))
    places = np.zeros((segments, draws), np.intp)
    for choice in np.unique(chosen).tolist():
        own = np.flatnonzero(chosen == choice)
        for segment, sums in enumerate(posteriors[choice].cumsum(axis=1)):
            places[segment, own] = np.searchsorted(sums, sums[-1] * random.random(len(own)))
    jitter = random.uniform(-_STEP / 2, _STEP / 2, (2, segments, draws))
    return _SHIFTS[places] + jitter[0], _TILTS[places] + jitter[1]


def _prior(scale: float, centres: Floats) -> Floats:
    """For each centre, a row over the grid."""
    shifts = _SHIFTS - centres[:, None]
    usual = _student(shifts / scale, _TILTS / (_TILT * scale))
    odd = _student(shifts / 2, _TILTS + 0.7)
    prior: Floats = (1 - _ODD_SHARE) * usual + _ODD_SHARE * odd
    return prior


def _student(first: Floats, second: Floats) -> Floats:
    """With four degrees of freedom. Each row adds up to 1."""
    density = (1 + (first**2 + second**2) / 4) ** -3
    shares: Floats = density / density.sum(axis=1, keepdims=True)
    return shares
