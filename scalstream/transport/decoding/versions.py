"""Tells the changes that give a row a new text from those that leave it alone."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence

from scalstream.engine.screening.arrivals import Arrival
from scalstream.sampling.keys import Secret
from scalstream.store.rows import RowChanges
from scalstream.transport.decoding.changes import Change

Recall = Callable[[Collection[int]], Mapping[int, int | None]]
"""From the hashes of some rows to the hash of each one's last text, where that is remembered."""


def new_versions(
    changes: Sequence[Change], recall: Recall, secret: Secret
) -> tuple[list[Arrival], RowChanges]:
    """It changes no memory. Whoever commits the arrivals must commit the second result too."""
    rows = [secret.seed("row", change.topic, change.row) >> 1 for change in changes]
    last, arrivals = dict(recall(set(rows))) if rows else {}, []
    texts: dict[int, int | None] = {}
    deleted, counts = {}, Counter[str]()
    for row, change in zip(rows, changes, strict=True):
        text = known = last.get(row)
        if change.is_deletion:
            text = None
            counts["deleted"] += 1
            deleted[change.row] = change.topic
        else:
            if change.arrival and not (known is None and change.is_as_before):
                text = secret.seed("text", row, change.arrival.document.text) >> 1
            if change.arrival and text != known:
                arrivals.append(change.arrival)
            else:
                counts["unchanged"] += 1
        if change.row:
            texts.pop(row, None)  # the order says which row changed last
            texts[row] = last[row] = text
    deleted.pop("", None)
    return arrivals, RowChanges(tuple(texts.items()), tuple(deleted.items()), dict(counts))
