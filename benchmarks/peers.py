"""Other ways to alert on a stream and to estimate what it holds, for `compare`."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from river import active, feature_extraction, linear_model, optim
from scipy.stats import binomtest

from scalstream.estimation.evidence import Evidence
from scalstream.messages import Interval

Figures = dict[str, Interval | None]

_PAPERS_FACTOR = 1.05
_PRESUMED = 100


def horvitz_thompson(evidence: Evidence) -> Figures:
    """The textbook estimator on our own labels, with normal intervals. A text is one unit."""
    seen = evidence.sightings
    drawn = evidence.by_text(seen.drawn.astype(float)) > 0
    chances = np.where(drawn, 1 - (1 - evidence.chances) ** evidence.copies.clip(1), 1)
    relevant = evidence.verdicts == 1
    answered = 1 - np.isnan(evidence.verdicts[drawn]).mean()
    chances = np.where(drawn, chances * answered, 1)[relevant]
    copies = evidence.copies[relevant]
    caught = evidence.by_text(seen.copies * evidence.alerted[seen.rows])[relevant]

    def normal(total: float, residuals: np.ndarray, out_of: float) -> Interval | None:
        if not out_of:
            return None
        reach = 1.96 * math.sqrt((residuals / chances) ** 2 @ (1 - chances))
        low, value, high = np.clip((total + reach * np.array([-1, 0, 1])) / out_of, 0, 1)
        return Interval(value=value, low=low, high=high)

    found, hits = (copies / chances).sum(), (caught / chances).sum()
    return {
        "prevalence": normal(found, copies, evidence.documents.sum()),
        "recall": normal(hits, caught - copies * hits / max(found, 1), found),
        "precision": normal(hits, caught, evidence.documents[evidence.alerted].sum()),
    }


def papers_estimator(evidence: Evidence) -> Figures:
    """1.05 R̂ / N. The paper gives no interval, so the normal one is scaled with it."""
    textbook = horvitz_thompson(evidence)["prevalence"]
    return {"prevalence": Interval(**{end: min(_PAPERS_FACTOR * v, 1) for end, v in textbook})}


def uniform_sample(
    relevant: np.ndarray, alerted: np.ndarray, labels: int, random: np.random.Generator
) -> Figures:
    """So many labels spent at random on the window, with Wilson's intervals."""
    chosen = random.choice(len(relevant), labels, replace=False)
    relevant, alerted = relevant[chosen], alerted[chosen]

    def wilson(outcomes: np.ndarray) -> Interval | None:
        if not len(outcomes):
            return None
        low, high = binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(method="wilson")
        return Interval(value=outcomes.mean(), low=low, high=high)

    return {
        "prevalence": wilson(relevant),
        "recall": wilson(alerted[relevant]),
        "precision": wilson(relevant[alerted]),
    }


class EntropyLoop:
    """river's TFIDF, LogisticRegression and EntropySampler, held to the same budget and delay."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._tfidf, self._examples = feature_extraction.TFIDF(), []
        for text in texts:
            self._tfidf.learn_one(text)
            self._examples.append(self._tfidf.transform_one(text))

    def run(
        self, query: str, relevant: np.ndarray, label_share: float, delay: int, seed: int
    ) -> tuple[np.ndarray, int]:
        """Each document's predicted probability, and the labels spent. It starts as we do."""
        model = active.EntropySampler(linear_model.LogisticRegression(optim.SGD(0.5)), seed=seed)
        for presumed in self._examples[:_PRESUMED]:
            model.learn_one(self._tfidf.transform_one(query), True)
            model.learn_one(presumed, False)
        waiting, spent, chances = deque(), 0, []
        for place, example in enumerate(self._examples):
            while waiting and waiting[0] + delay <= place:
                asked = waiting.popleft()
                model.learn_one(self._examples[asked], bool(relevant[asked]))
            opinion, wants_label = model.predict_proba_one(example)
            chances.append(opinion[True])
            if wants_label and spent < label_share * place:
                waiting.append(place)
                spent += 1
        return np.array(chances), spent
