"""How our own processes collect garbage. A program that embeds us decides for itself."""

import gc


def collect_seldom() -> None:
    """By default a batch sets off many collections, and some walk every case.

    The engine frees what it drops by reference counts alone, so they would find next to nothing.
    Rarer ones than these would each hold up the alerts for long.
    """
    gc.set_threshold(30_000, 10, 100)
