"""Which segment a document is in, by a field's value, by a rule, or by its weight."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from scalstream.config.engine import MOST_RULES, MOST_WATCHES, Rule, Settings, Watch
from scalstream.estimation.cells import Integers, band_of
from scalstream.text.document import Document, column_of
from scalstream.text.numbers import number_or_nan
from scalstream.text.word_list import WordList

MISSING, BAD, OTHER, HIT, MISS = "missing", "bad", "other", "hit", "miss"
_NO = frozenset({"", "false", "f", "no", "n", "off", "null", "none", "nan"})
"""As tables and databases write it, where every value is a text."""
_HEAVIEST = 1e15
_LIGHTEST_CLASS = -20
_HEAVY = 3
"""Times the mean weight. So the boosts add at most a third to the chances, before pacing."""

SegmentCounts = dict[str, dict[str, dict[int, int]]]
"""Arrivals by a grouping's key, a segment's value and a band."""


@dataclass(frozen=True)
class ByField:
    """A segment for each value of a field."""

    path: str

    @property
    def key(self) -> str:
        return f"field {self.path}"

    def value_of(self, document: Document) -> str | None:
        """None if the field was not looked for."""
        value = attribute_of(document, self.path)
        return MISSING if value == "" else value


@dataclass(frozen=True)
class ByRule:
    """What a rule hits, and the rest. An edited rule is another one, and is counted afresh."""

    key: str
    rule: Rule
    words: WordList | None

    def value_of(self, document: Document) -> str | None:
        rule = self.rule
        if self.words:
            hit = self.words.is_in(document.text)
        elif (value := attribute_of(document, rule.field or "")) is None:
            return None
        elif rule.at_least is not None:
            hit = number_or_nan(value) >= rule.at_least
        elif rule.values:
            hit = value.casefold() in _folded(rule.values)
        else:
            hit = value.casefold() not in _NO and number_or_nan(value) != 0
        return HIT if hit else MISS


@dataclass(frozen=True)
class ByWeight:
    """A segment for each doubling of the weight, named by its exponent."""

    path: str

    @property
    def key(self) -> str:
        return f"weight {self.path}"

    def value_of(self, document: Document) -> str | None:
        if not (value := attribute_of(document, self.path)):
            return None if value is None else MISSING
        if not 0 <= (weight := number_or_nan(value)) <= _HEAVIEST:
            return BAD
        return str(max(math.frexp(weight)[1], _LIGHTEST_CLASS) if weight else _LIGHTEST_CLASS)

    def weight_of(self, document: Document) -> float:
        """A missing or bad one is 0."""
        weight = number_or_nan(attribute_of(document, self.path) or "")
        return weight if 0 <= weight <= _HEAVIEST else 0.0


Grouping = ByField | ByRule | ByWeight


@dataclass(frozen=True)
class Breakdown:
    """Which documents a watch covers, and how they are grouped for its estimates."""

    fields: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    weight: str | None = None
    only: Mapping[str, tuple[str, ...]] | None = None

    @classmethod
    def of(cls, settings: Settings, watch: Watch) -> "Breakdown":
        return cls(settings.segments, watch.rules, settings.weight, watch.only)

    @property
    def groupings(self) -> list[Grouping]:
        by_weight = [ByWeight(self.weight)] if self.weight else []
        by_rule = {grouping.key: grouping for grouping in map(by_rule_of, self.rules)}
        return [*map(ByField, self.fields), *by_rule.values(), *by_weight]


@lru_cache(maxsize=MOST_WATCHES * MOST_RULES)
def by_rule_of(rule: Rule) -> ByRule:
    digest = hashlib.blake2b(rule.model_dump_json(exclude={"name"}).encode(), digest_size=8)
    return ByRule(f"rule {digest.hexdigest()}", rule, WordList(rule.words) if rule.words else None)


def covers(only: Mapping[str, tuple[str, ...]] | None, document: Document) -> bool:
    return not only or bool(covered(only, [document])[0])


def covered(
    only: Mapping[str, tuple[str, ...]] | None, documents: Sequence[Document]
) -> NDArray[np.bool_]:
    found = np.ones(len(documents), bool)
    for path, values in (only or {}).items():
        own = [(each and each.get(path)) or MISSING for each in column_of(documents, "attributes")]
        wanted = {value for value in set(own) if value.casefold() in _folded(values)}
        found &= np.fromiter(map(wanted.__contains__, own), bool, len(own))
    return found


def attribute_of(document: Document, path: str) -> str | None:
    return document.attributes.get(path) if document.attributes else None


def boosts_of(weights: NDArray[np.float64], mean_weight: float) -> NDArray[np.float64]:
    """What π is multiplied by, so that no heavy document decides a weighted figure unseen."""
    boosts: NDArray[np.float64] = (weights / (_HEAVY * mean_weight or math.inf)).clip(1)
    return boosts


class GroupedBatch:
    """A batch's segments and weights, each found once for all watches."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._documents = documents
        self._grouped: dict[str, tuple[list[str], Integers]] = {}
        self._weights: dict[str, NDArray[np.float64]] = {}

    def covered(self, breakdown: Breakdown) -> NDArray[np.bool_]:
        return covered(breakdown.only, self._documents)

    def counts(
        self, groupings: Sequence[Grouping], cells: Integers, covered: NDArray[np.bool_]
    ) -> SegmentCounts:
        if not groupings:
            return {}
        bands, band_places = np.unique(band_of(cells[covered]), return_inverse=True)
        counts: SegmentCounts = {}
        for grouping in groupings:
            values, places = self._segments(grouping)
            pairs, totals = np.unique(
                places[covered] * len(bands) + band_places, False, False, True
            )
            own: dict[str, dict[int, int]] = defaultdict(dict)
            segments, its_bands = pairs // max(len(bands), 1), bands[pairs % max(len(bands), 1)]
            for at, band, total in zip(
                segments.tolist(), its_bands.tolist(), totals.tolist(), strict=True
            ):
                own[values[at]][band] = total
            counts[grouping.key] = dict(own)
        return counts

    def values_at(self, groupings: Sequence[Grouping], places: Integers) -> list[tuple[str, ...]]:
        columns = (
            [values[code] for code in codes[places].tolist()]
            for values, codes in map(self._segments, groupings)
        )
        return list(zip(*columns, strict=True)) or [()] * len(places)

    def weights(self, path: str) -> NDArray[np.float64]:
        if path not in self._weights:
            self._weights[path] = np.array(list(map(ByWeight(path).weight_of, self._documents)))
        return self._weights[path]

    def weight_sums(self, path: str, covered: NDArray[np.bool_]) -> dict[str, dict[str, float]]:
        """By the grouping's key and the segment."""
        values, places = self._segments(grouping := ByWeight(path))
        sums = np.bincount(places, self.weights(path) * covered, len(values)).tolist()
        return {grouping.key: {v: total for v, total in zip(values, sums, strict=True) if total}}

    def _segments(self, grouping: Grouping) -> tuple[list[str], Integers]:
        if grouping.key not in self._grouped:
            codes: dict[str, int] = {}
            values = (grouping.value_of(each) or MISSING for each in self._documents)
            places = np.array([codes.setdefault(value, len(codes)) for value in values], np.intp)
            self._grouped[grouping.key] = list(codes), places
        return self._grouped[grouping.key]


@lru_cache(maxsize=4096)
def _folded(values: tuple[str, ...]) -> frozenset[str]:
    return frozenset(value.casefold() for value in values)
