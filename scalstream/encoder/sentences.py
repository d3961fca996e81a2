"""Texts to embeddings."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from scalstream.encoder.files import ModelFiles
from scalstream.encoder.layout import POOLING, TOKENIZER
from scalstream.encoder.networks import load_network
from scalstream.encoder.pooling import read_pooling
from scalstream.encoder.tokens import MOST_TOKENS, ModelTokenizer
from scalstream.learning.embeddings import UNIT

_MOST_DIMENSIONS = 4096


class SentenceEncoder:
    """Gives each text a vector of length 127, as one signed byte for each dimension."""

    def __init__(self, files: ModelFiles, threads: int = 1) -> None:
        self.name = files.identity
        self.threads, self._files = threads, files
        self._tokenize = ModelTokenizer(files.folder / TOKENIZER)
        self._pool = read_pooling(files.folder / POOLING)
        self._network = load_network(files)
        # The hardest input there is, so that a model which would fail on some text fails now.
        probe = self._pool(self._network([self._tokenize.highest_id] * MOST_TOKENS))
        if not np.isfinite(probe).all():
            raise ValueError("its output is not finite")
        if len(probe) > _MOST_DIMENSIONS:
            raise ValueError(f"it has over {_MOST_DIMENSIONS:,} dimensions")
        self.dimensions = len(probe)

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads the same files, once."""
        return _loaded, (self._files,)

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        """Safe to call from several threads."""
        distinct = list(dict.fromkeys(texts))
        if self.threads > 1 and len(distinct) > 1:
            with ThreadPoolExecutor(self.threads, "encoder") as pool:
                embeddings = list(pool.map(self._encode, distinct))
        else:
            embeddings = list(map(self._encode, distinct))
        by_text = dict(zip(distinct, embeddings, strict=True))
        return [by_text[text] for text in texts]

    def _encode(self, text: str) -> bytes:
        # One text at a time: a quantised network scales its activations by the whole batch, so
        # in a batch a text's embedding would depend on its neighbours. It also spares padding.
        ids = self._tokenize(text)
        if not ids:
            return bytes(self.dimensions)
        vector = self._pool(self._network(ids))
        length = float(np.linalg.norm(vector)) or 1.0
        return bytes(np.rint(vector * (UNIT / length)).astype(np.int8))


@cache
def _loaded(files: ModelFiles) -> SentenceEncoder:
    return SentenceEncoder(files)
