"""Finding near-copies with our compiled MinHash, beside datasketch's."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared
from scalstream.text.counts import count_and_sign
from scalstream.text.minhash import HASHES
from scalstream.text.near_copies import CampaignFinder

_DOCUMENTS = 40_000


def near_copies(size: float) -> Iterator[Figure]:
    """Ours includes the tokeniser, with which it shares a pass."""
    from datasketch import MinHash, MinHashLSH

    finder, index = CampaignFinder(), MinHashLSH(num_perm=HASHES, params=(8, 3))
    ours, theirs, documents = Stopwatch(), Stopwatch(), int(_DOCUMENTS * size)
    for numbers in workload.chunks(range(-1000, documents), 1000):
        if not numbers.start:  # the first turn only loads the compiled code
            ours, theirs = Stopwatch(), Stopwatch()
        texts = list(map(workload.text, numbers))
        with ours:
            counts, signatures = count_and_sign(texts, (1, 2))
            finder.add(signatures, counts.fingerprints, np.zeros(len(texts)), ())
        with theirs:
            signed = MinHash.bulk(
                [text.lower().encode().split() for text in texts], num_perm=HASHES
            )
            for number, signature in zip(numbers, signed, strict=True):
                if not index.query(signature):
                    index.insert(number, signature)
    yield compared("Near-copies, beside datasketch", documents, ours.seconds, theirs.seconds, 5)
