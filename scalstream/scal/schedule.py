"""How batches grow, and so what an audit costs. N and n alone decide it."""

from collections.abc import Iterator


def grown(batch_size: int) -> int:
    """Step 17: increase B by ⌈B / 10⌉."""
    return batch_size + -(-batch_size // 10)


def batch_sizes(documents: int, first: int = 1) -> Iterator[int]:
    """B in each round, until the documents are exhausted."""
    size = first
    while documents > 0:
        yield min(size, documents)
        documents, size = documents - size, grown(size)


def round_count(documents: int, first: int = 1) -> int:
    """The rounds of an audit of so many distinct texts.

    >>> round_count(200_000)
    85
    """
    return sum(1 for _ in batch_sizes(documents, first))


def label_count(documents: int, subsample: int) -> int:
    """The verdicts that an audit asks for, if it finds a relevant text before B exceeds n.

    An audit that finds nothing asks for no more, and one that finds its first late for less
    than twice as many.

    >>> label_count(758_116, 30)
    2632
    """
    return sum(min(size, subsample) for size in batch_sizes(documents))
