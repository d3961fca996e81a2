"""What raises a text's score: its words, its best passage, its meaning and its signals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.common_words import CommonWords
from scalstream.learning.features import DocumentFeatures
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.text.counts import FEATURES, Counts, count_words
from scalstream.text.document import Document, as_documents
from scalstream.text.terms import Term, passage_around, terms_of
from scalstream.text.weights import dot

PASSAGE_LENGTH = 280

_MOST_CHARACTERS = 100_000
_MOST_WORDS = 8
_LEAST_SHARE_OF_TOP = 0.15
_STREAM_TEXTS = 3000
_LONGER_THAN_FUNCTION_WORDS = 6
_LEAST_SIMILARITY = 0.15

Weighed = list[tuple[str, float]]


class Contributions(NamedTuple):
    """What each thing that the ranker reads adds to a logit, beyond what it does for most texts."""

    words: float
    meaning: float | None
    signals: dict[str, float]


@dataclass(frozen=True)
class Explainer:
    """A watch's model at one moment. It never changes, so any thread may use it."""

    model: OnlineModel
    ranker: Ranker
    stream: DocumentFeatures
    """Of recent texts, which show what is usual."""
    query: str

    def words(self, text: str) -> Weighed:
        """The telling words as the text spells them, with what each adds, largest first."""
        text = text[:_MOST_CHARACTERS]
        row = self.ranker.rows(as_documents([text])).words
        added = row.data * self.model.weights[row.indices]
        by_feature = dict(zip(row.indices.tolist(), added.tolist(), strict=True))

        terms = terms_of(text)
        first = {term.text.casefold(): term for term in reversed(terms)}
        silent = self._silent(list(first.values()))
        totals: dict[str, float] = defaultdict(float)
        for feature, owners in _owners([first[term.text.casefold()].text for term in terms]):
            for word in (telling := owners - silent):
                totals[word] += by_feature.get(feature, 0) / len(telling)
        best = sorted(totals.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WORDS]
        return [item for item in best if item[1] > max(_LEAST_SHARE_OF_TOP * best[0][1], 0)]

    def score(self, document: Document) -> float:
        return float(self.ranker.scores(self.ranker.features([document]), [self.model])[0, 0])

    def contributions(self, document: Document) -> Contributions:
        dense = self.ranker.dense(self.ranker.features([document]))[0]
        added = dense * self.model.weights[FEATURES : FEATURES + len(dense)]
        meaning, signals = np.split(added, [len(added) - 2 * len(self.ranker.signals)])
        words = self.score(document) - self.model.intercept - float(added.sum())
        names = [scale.name for scale in self.ranker.signals]
        return Contributions(
            words - float(np.median(self._stream_scores)),
            float(meaning.sum()) if self.ranker.meaning else None,
            dict(zip(names, signals.reshape(-1, 2).sum(axis=1).tolist(), strict=True)),
        )

    def most_similar(
        self, document: Document, others: Sequence[Document], most: int
    ) -> list[tuple[int, float]]:
        """Places among `others`, each with its cosine in words and meaning. Copies are left out."""
        features = self.ranker.features([document, *others])
        rows = self.ranker.weigh(features)
        cosines = (rows.words @ rows.words[[0]].T).toarray()[:, 0]
        if self.ranker.meaning:
            vectors = self.ranker.meaning.columns(features.vectors)
            lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(vectors[0])
            known = lengths > 0
            cosines[known] = (cosines[known] + (vectors @ vectors[0])[known] / lengths[known]) / 2
        distinct = np.unique(features.fingerprints, return_index=True)[1]
        close = [at for at in distinct.tolist() if at and cosines[at] >= _LEAST_SIMILARITY]
        close.sort(key=lambda at: (-cosines[at], at))
        return [(at - 1, min(float(cosines[at]), 1)) for at in close[:most]]

    def _silent(self, terms: list[Term]) -> set[str]:
        """Common words and bare numbers, unless the query has them and they are long."""
        asked = {term.text.casefold() for term in terms_of(self.query)}
        numbers = {term.text for term in terms if term.text.replace(".", "", 1).isdecimal()}
        return {
            word
            for word in self._common_words.among(terms) | numbers
            if len(word) < _LONGER_THAN_FUNCTION_WORDS or word.casefold() not in asked
        }

    @cached_property
    def _stream_words(self) -> Counts:
        return self.stream.words.select(np.arange(min(len(self.stream), _STREAM_TEXTS)))

    @cached_property
    def _stream_scores(self) -> NDArray[np.float32]:
        return dot(self._stream_words, self.ranker.idf, [self.model.weights]).ravel()

    @cached_property
    def _common_words(self) -> CommonWords:
        return CommonWords.of(self._stream_words, self._stream_scores)


def telling_passage(text: str, words: Weighed) -> tuple[int, int]:
    """The start and end of the passage with the most weight of these words, or else the first."""
    weights = {word.casefold(): weight for word, weight in words}
    found = [term for term in terms_of(text[:_MOST_CHARACTERS]) if term.text.casefold() in weights]
    best, most = (0, min(PASSAGE_LENGTH // 2, len(text))), 0.0
    for at, first in enumerate(found):
        seen: dict[str, float] = {}
        for last in found[at : at + _MOST_WORDS * 4]:
            if (stop := last.start + len(last.text)) - first.start > PASSAGE_LENGTH * 2 // 3:
                break
            seen[last.text.casefold()] = weights[last.text.casefold()]
            if (total := sum(sorted(seen.values()))) > most:
                best, most = (first.start, stop), total
    return passage_around(text, *best, PASSAGE_LENGTH)


def _owners(words: list[str]) -> list[tuple[int, set[str]]]:
    """Each feature, with the words that give rise to it alone, or else as neighbours."""
    owners: dict[int, set[str]] = {}
    for groups in ({(word,) for word in words}, set(pairwise(words))):
        counts = count_words([" ".join(group) for group in groups])
        found: dict[int, set[str]] = defaultdict(set)
        for group, (start, end) in zip(groups, pairwise(counts.starts), strict=True):
            for feature in counts.features[start:end].tolist():
                found[feature].update(group)
        owners = found | owners
    return sorted(owners.items())
