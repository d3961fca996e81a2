"""The peer: what a team would write with river alone. It imports nothing of ours.

python -m benchmarks.speed.river_loop CORPUS TOPIC LABEL_SHARE
"""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from river import feature_extraction, linear_model


class RiverLoop:
    def __init__(self, label_share: float, is_relevant: Callable[[dict], bool]) -> None:
        self._tfidf, self._model = feature_extraction.TFIDF(), linear_model.LogisticRegression()
        self._every, self._is_relevant = round(1 / label_share), is_relevant
        self.documents = self.alerts = 0

    def feed(self, records: Iterable[bytes]) -> None:
        for record in records:
            document = json.loads(record)
            self._tfidf.learn_one(document["text"])
            features = self._tfidf.transform_one(document["text"])
            self.alerts += self._model.predict_proba_one(features)[True] > 0.5
            self.documents += 1
            if self.documents % self._every == 0:
                self._model.learn_one(features, self._is_relevant(document))


if __name__ == "__main__":
    corpus, topic, share = sys.argv[1:]
    with Path(corpus).open("rb") as lines:
        RiverLoop(float(share), lambda document: topic in document["topics"]).feed(lines)
