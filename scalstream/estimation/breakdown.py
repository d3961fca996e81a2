"""An estimate's figures by segment, for a team's own rules, and by weight."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scalstream.estimation.posterior import Floats, interval_of
from scalstream.estimation.segments import Segmentation, SegmentModel, SharedOut
from scalstream.messages import Interval, RuleFigures, Segment, Weighted

_SPREAD_IN_A_CLASS = 0.2
"""Weights that lie within a factor of two differ from their mean by about this part of it."""


class Weights(NamedTuple):
    """The weights in a segmentation by weight."""

    field: str
    by: Segmentation
    sums: Floats
    """For each segment."""
    of_texts: Floats
    missing: int
    bad: int


@dataclass(frozen=True)
class Segmentations:
    """All that one estimate is broken down by. Fields and rules go by their names."""

    fields: dict[str, Segmentation] = field(default_factory=dict)
    rules: dict[str, Segmentation] = field(default_factory=dict)
    """The first segment of each is what the rule hits."""
    weights: Weights | None = None

    def __bool__(self) -> bool:
        return bool(self.fields or self.rules or self.weights)


@dataclass(frozen=True)
class BreakdownFigures:
    """Each has the name of a field of `Estimate`."""

    segments: list[Segment] | None = None
    rules: list[RuleFigures] | None = None
    weighted: Weighted | None = None


def broken_down(by: Segmentations, model: SegmentModel | None) -> BreakdownFigures:
    """Without a model, as when nothing relevant has been found, there are only counts."""
    segments, rules = [], []
    for name, own in (by.fields | by.rules).items():
        shared = model.share_out(own) if model else None
        segments += _segments(name, own, shared)
        if name in by.rules:
            rules.append(_rule(name, own, shared))
    weighted = _weighted(by.weights, model) if by.weights else None
    return BreakdownFigures(segments or None, rules or None, weighted)


def _sizes(by: Segmentation) -> Sequence[int]:
    sizes: list[int] = np.bincount(by.segments, by.documents, len(by.values)).astype(int).tolist()
    return sizes


def _segments(name: str, by: Segmentation, shared: SharedOut | None) -> list[Segment]:
    segments = []
    for at, (value, size) in enumerate(zip(by.values, _sizes(by), strict=True)):
        figures = {}
        if shared and size:
            own = shared.relevant[:, at]
            figures = {
                "prevalence": interval_of(own.sum(axis=0) / size),
                "recall": _ratio(own[0], own.sum(axis=0)),
                "share": _ratio(own.sum(axis=0), shared.relevant.sum(axis=(0, 1))),
            }
        if size:
            segments.append(Segment(field=name, value=value, documents=size, **figures))
    return segments


def _rule(name: str, by: Segmentation, shared: SharedOut | None) -> RuleFigures:
    sizes = _sizes(by)
    if not shared:
        return RuleFigures(name=name, documents=sum(sizes), hits=sizes[0])
    (both, only_alerts), (only_rule, _) = shared.relevant
    relevant = shared.relevant.sum(axis=(0, 1))
    return RuleFigures(
        name=name,
        documents=sum(sizes),
        hits=sizes[0],
        recall=_ratio(both + only_rule, relevant),
        precision=interval_of((both + only_rule) / sizes[0]) if sizes[0] else None,
        only_alerts=_ratio(only_alerts, relevant),
        only_rule=_ratio(only_rule, relevant),
    )


def _weighted(weights: Weights, model: SegmentModel | None) -> Weighted:
    by, total, figures = weights.by, float(weights.sums.sum()), {}
    if model and total:
        shared = model.share_out(by)
        known = np.flatnonzero(shared.known >= 0)
        classes, own = by.of_texts[known], weights.of_texts[known]
        others = (shared.documents.sum(axis=0) - np.bincount(classes, None, len(by.values))).clip(1)
        means = (weights.sums - np.bincount(classes, own, len(by.values))).clip(0) / others
        spread = np.sqrt(shared.unknown * (1 - shared.unknown / others[:, None]).clip(0))
        noise = _SPREAD_IN_A_CLASS * spread * model.random.standard_normal(spread.shape)
        relevant = means @ (shared.unknown + noise).clip(0)
        for side in (0, 1):
            relevant[side] += (own * (shared.known[known] == side)) @ shared.known_relevant[known]
        figures = {
            "prevalence": interval_of((relevant.sum(axis=0) / total).clip(max=1)),
            "recall": _ratio(relevant[0], relevant.sum(axis=0)),
        }
    return Weighted(
        field=weights.field,
        documents=sum(_sizes(by)),
        total=total,
        missing=weights.missing,
        bad=weights.bad,
        **figures,
    )


def _ratio(part: Floats, whole: Floats) -> Interval | None:
    """Over the draws in which there is anything to divide. None if those are few."""
    if (filled := whole > 0).mean() < 0.25:
        return None
    return interval_of((part[filled] / whole[filled]).clip(max=1))
