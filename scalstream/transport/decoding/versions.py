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
    # Each path's text is remembered apart, since an update may leave some of them out.
    places = [
        [secret.seed("row", each.topic, each.row, at) >> 1 for at in range(len(each.parts))]
        for each in changes
    ]
    last = dict(recall({place for own in places for place in own})) if changes else {}
    arrivals: list[Arrival] = []
    texts: dict[int, int | None] = {}
    deleted, counts = {}, Counter[str]()
    for own, change in zip(places, changes, strict=True):
        is_new = False
        for place, part in zip(own, change.parts, strict=True):
            text = known = last.get(place)
            if change.is_deletion:
                text = None
            elif part is not None and not (known is None and change.is_as_before):
                text = secret.seed("text", place, part) >> 1
                is_new |= text != known
            if change.row:
                texts.pop(place, None)  # the order says which row changed last
                texts[place] = last[place] = text
        if change.is_deletion:
            counts["deleted"] += 1
            deleted[change.row] = change.topic
        elif change.arrival and is_new:
            arrivals.append(change.arrival)
        else:
            counts["unchanged"] += 1
    deleted.pop("", None)
    return arrivals, RowChanges(tuple(texts.items()), tuple(deleted.items()), dict(counts))
