"""Which words say nothing by themselves, in whatever languages the stream is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scalstream.text.counts import Counts, count_words
from scalstream.text.hashing import FEATURES, FIRST_PHRASE
from scalstream.text.terms import Term

_ORDINARY = 0.75
"""This share of the stream, from the lowest score up, shows how it reads away from the topic."""
_COMMONEST = 300
"""Features. A word has two, and a language has about 150 function words."""
_LEAST_SHARE, _FEWEST_TEXTS = 0.01, 3
_PARTICLE_SHARE = 0.2
"""In a script without spaces, a character in so many texts is a particle, and no part of a word."""
_SHORT = 4
_SHARE_OF_LANGUAGE = 0.1
# A young stream shows too little, and one of news or logs seldom says "your".
_ENGLISH_WORDS = """
    a about after again against all already also although am among an and another any are aren as at
    be because been before being between both but by can cannot could couldn did didn do does doesn
    don during each either even ever every few for from had has hasn have haven having he her here
    him his how however i if in into is isn it its just less ll many may me might more most much
    must my neither no nor not now of off on once only onto or other our out over own per re same
    shall she should since so some still such than that the their them then there these they this
    those though through thus to too toward towards under unless until up upon us ve very via was
    wasn we well were what when where whether which while who whom whose why will with within
    without won would wouldn yet you your yours
"""
_ENGLISH = frozenset(_ENGLISH_WORDS.split())


@dataclass(frozen=True)
class CommonWords:
    """The commonest words of the texts that a watch passes over.

    A topic's own words may be common in the stream, but not in those texts.
    """

    ordinary: csr_array
    """1 where a text has a feature."""
    holding: NDArray[np.intp]
    """For each feature, the ordinary texts that have it."""
    common_from: float

    @classmethod
    def of(cls, stream: Counts, scores: NDArray[np.float32]) -> "CommonWords":
        texts = stream.select(np.argsort(scores)[: int(_ORDINARY * len(scores))])
        holding = np.bincount(texts.features, minlength=FEATURES)
        words = holding[:FIRST_PHRASE]
        commonest = np.sort(words[words > 0])[::-1][_COMMONEST : _COMMONEST + 1].tolist()
        least = max([*commonest, _LEAST_SHARE * len(texts), _FEWEST_TEXTS])
        entries = np.ones(len(texts.features), np.int32), texts.features, texts.starts
        return cls(csr_array(entries, shape=(len(texts), FEATURES)), holding, least)

    def among(self, terms: Sequence[Term]) -> set[str]:
        """`terms` are the distinct ones of one text."""
        counts, common, short = count_words([term.text for term in terms]), set(), {}
        particle_from = max(_PARTICLE_SHARE * self.ordinary.shape[0], _FEWEST_TEXTS)
        for term, (start, end) in zip(terms, pairwise(counts.starts), strict=True):
            holding = self.holding[features := counts.features[start:end]]
            if (
                start == end
                or holding.min() >= self.common_from
                or (term.unspaced and holding.max() >= particle_from)
                or term.text.casefold() in _ENGLISH
                or (len(term.text) == 1 and term.text.isascii())
            ):
                common.add(term.text)
            if start < end and len(term.text) <= _SHORT and not term.unspaced:
                short[term.text] = int(features[holding.argmin()])
        return common | self._common_in_their_language(short)

    def _common_in_their_language(self, short: dict[str, int]) -> set[str]:
        """For a language that is rare in the stream. Its texts share two other short words."""
        has = self.ordinary[:, list(short.values())].toarray()
        alike = has.sum(axis=1, keepdims=True) - has >= 2
        least = np.maximum(_SHARE_OF_LANGUAGE * alike.sum(axis=0), _FEWEST_TEXTS)
        return set(compress(short, (has * alike).sum(axis=0) >= least))
