"""Which of a text's words raise its score."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.text.counts import count_words
from scalstream.text.document import as_documents
from scalstream.text.unicode import SEPARATOR, SYMBOL, UNSPACED, character_kinds

_JOINERS = "-._@:/\\?=&%#+~"
_MOST_CHARACTERS = 20_000
_LEAST_SHARE_OF_TOP = 0.1
_TERM = re.compile(r"w+|u{1,2}|s")


@dataclass(frozen=True)
class Explainer:
    """A watch's model at one moment. It never changes, so any thread may use it."""

    model: OnlineModel
    ranker: Ranker

    def words(self, text: str, most: int = 8) -> list[tuple[str, float]]:
        """Words as the text spells them, each with what it adds to the logit, largest first."""
        text = text[:_MOST_CHARACTERS]
        row = self.ranker.rows(as_documents([text])).words
        added = row.data * self.model.weights[row.indices]
        by_feature = dict(zip(row.indices.tolist(), added.tolist(), strict=True))

        terms = _terms(text)
        spelling = {term.casefold(): term for term in reversed(terms)}
        words = [spelling[term.casefold()] for term in terms]
        # A feature is shared by the words that give rise to it alone, or else as neighbours.
        owners: dict[int, set[str]] = {}
        for groups in ({(word,) for word in words}, set(pairwise(words))):
            counts = count_words([" ".join(group) for group in groups])
            found: dict[int, set[str]] = defaultdict(set)
            for group, (start, end) in zip(groups, pairwise(counts.starts), strict=True):
                for feature in counts.features[start:end].tolist():
                    found[feature].update(group)
            owners = found | owners
        totals: dict[str, float] = defaultdict(float)
        for feature, sharing in sorted(owners.items()):
            for word in sharing:
                totals[word] += by_feature.get(feature, 0) / len(sharing)
        best = sorted(totals.items(), key=lambda item: (-item[1], item[0]))[:most]
        return [item for item in best if item[1] > max(_LEAST_SHARE_OF_TOP * best[0][1], 0)]


def _terms(text: str) -> list[str]:
    """Words, addresses and symbols; in a script without spaces, every pair of characters.

    >>> _terms("(See CVE-2021-44228.) 远程执行💣")
    ['See', 'CVE-2021-44228', '远程', '程执', '执行', '💣']
    """
    letters = {SEPARATOR: " ", UNSPACED: "u", SYMBOL: "s"}
    kinds = character_kinds()[np.fromiter(map(ord, text), np.intp, len(text))].tolist()
    shape = "".join(letters.get(kind, "w") for kind in kinds)
    terms, at = [], 0
    while match := _TERM.search(shape, at):
        start, at = match.span()
        terms.append(text[start:at].strip(_JOINERS))
        if shape.startswith("uuu", start):
            at -= 1
    return [term for term in terms if term]
