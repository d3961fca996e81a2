"""Whole jobs with `text/instructions.py`, beside the same with scipy's products in its place."""

from collections.abc import Iterator
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared
from benchmarks.speed.stored_engine import BATCH
from scalstream.learning.features import features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.rows import WIDTH
from scalstream.text.counts import FEATURES
from scalstream.text.document import as_documents
from scalstream.text.weights import weigh

_DOCUMENTS = 200_000


def instructions(size: float) -> Iterator[Figure]:
    """They are worth their code while they gain a fifth on text to scores."""
    documents = as_documents(map(workload.text, range(int(_DOCUMENTS * size))))
    ranker, random = Ranker.of(features_of(documents[:10_000])), np.random.default_rng(0)
    for watches in (1, 24):
        models = [OnlineModel(random.random(WIDTH, np.float32), 0.0) for _ in range(watches)]
        ours, theirs = Stopwatch(), Stopwatch()
        ranker.scores(features_of(documents[:BATCH]), models)
        for at in range(0, len(documents), BATCH):
            with ours:
                ranker.scores(features_of(documents[at : at + BATCH]), models)
            with ExitStack() as plain:
                for module in ("learning.ranker", "text.passages"):
                    plain.enter_context(patch(f"scalstream.{module}.dot", _by_scipy))
                with theirs:
                    ranker.scores(features_of(documents[at : at + BATCH]), models)
        what = f"Text to scores for {watches}: our instructions, beside scipy's product"
        yield compared(
            what, len(documents), ours.seconds, theirs.seconds, 1.2 if watches > 1 else None
        )


def _by_scipy(counts, idf, weights):
    rows = weigh(counts, idf)
    return np.array([rows @ each[:FEATURES] for each in weights])
