"""Gathers the tallies' counts by segment, and the cases' segments, for an estimate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scalstream.engine.labelling.cases import Case
from scalstream.engine.screening.segments import (
    BAD,
    HIT,
    MISS,
    MISSING,
    OTHER,
    Breakdown,
    ByField,
    ByWeight,
    Grouping,
    boosts_of,
    by_rule_of,
)
from scalstream.engine.stream.tallies import MOST_SEGMENTS, Tally, by_size, mean_weight
from scalstream.estimation.breakdown import Segmentations, Weights
from scalstream.estimation.segments import Segmentation

AgedTallies = Sequence[tuple[int, Tally]]


def gather_segmentations(
    breakdown: Breakdown, aged: AgedTallies, cases: Sequence[Case]
) -> Segmentations:
    """Those that have counted a document. The arguments are as for `gather_evidence`."""
    tallies, fields, rules, weights = [tally for _, tally in aged], {}, {}, None
    for path in breakdown.fields:
        values = by_size(tallies, ByField(path).key)
        named = [value for value in values if value != OTHER][:MOST_SEGMENTS]
        if values:
            fields[path] = _gathered(ByField(path), [*named, OTHER], aged, cases)
    for rule in breakdown.rules:
        if by_size(tallies, by_rule_of(rule).key):
            rules[rule.name] = _gathered(by_rule_of(rule), [HIT, MISS], aged, cases)
    if breakdown.weight and by_size(tallies, ByWeight(breakdown.weight).key):
        weights = _weights(ByWeight(breakdown.weight), aged, cases)
    return Segmentations(fields, rules, weights)


def _gathered(
    grouping: Grouping, values: list[str], aged: AgedTallies, cases: Sequence[Case]
) -> Segmentation:
    """The last of the values takes all that are not among them."""
    places, rest = {value: at for at, value in enumerate(values)}, len(values) - 1
    counted = {tally.slice: tally.segments.get(grouping.key, {}) for _, tally in aged}
    entries = [
        (places.get(value, rest), age, band, count)
        for age, tally in aged
        for value, bands in sorted(counted[tally.slice].items())
        for band, count in sorted(bands.items())
    ]

    def segment_of(case: Case) -> int:
        own = next((counted.get(seen.slice) for seen in case.sightings if seen.drawn), None)
        if not own or (value := grouping.value_of(case.document)) is None:
            return -1
        return places.get(value, rest) if value in own else rest if OTHER in own else -1

    segments, ages, bands, documents = np.array(entries, np.intp).T
    sizes = np.bincount(ages, documents, max(age for age, _ in aged) + 1)
    return Segmentation(
        values,
        segments,
        ages,
        bands,
        documents.astype(np.float64),
        of_texts=np.array(list(map(segment_of, cases)), np.intp),
        whole_ages=tuple(age for age, tally in aged if sizes[age] == tally.documents),
    )


def _weights(grouping: ByWeight, aged: AgedTallies, cases: Sequence[Case]) -> Weights:
    tallies = [tally for _, tally in aged]
    exponents = sorted(map(int, set(by_size(tallies, grouping.key)) - {MISSING, BAD}))
    by = _gathered(grouping, [*map(str, exponents), MISSING, BAD], aged, cases)
    sizes, trend = np.bincount(by.segments, by.documents, len(by.values)), np.zeros(len(by.values))
    if exponents:
        centred = np.array(exponents) - np.average(exponents, weights=sizes[:-2])
        trend[:-2] = centred / max(np.sqrt(np.average(centred**2, weights=sizes[:-2])), 1)
    sums = [sum(t.weights.get(grouping.key, {}).get(v, 0.0) for t in tallies) for v in by.values]
    own = np.array([grouping.weight_of(case.document) for case in cases], np.float64)
    # A text that was certain to be drawn may have been so without any boost.
    certain = np.array([(case.chance or 1) >= 1 for case in cases], bool)
    boosts = np.where(certain, 1, boosts_of(own, mean_weight(tallies, grouping.key)))
    by = replace(by, trend=trend.clip(-4, 4), boosts=boosts)
    return Weights(grouping.path, by, np.array(sums), own, int(sizes[-2]), int(sizes[-1]))
