"""Records from any of the topics to arrivals, each by its own topic's settings."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from scalstream.config.daemon import Documents
from scalstream.config.topic_names import SEVERAL
from scalstream.engine.screening.arrivals import Arrivals
from scalstream.sampling.keys import Secret
from scalstream.store.rows import Cursor, RowChanges
from scalstream.transport.decoding.batches import decode_batch
from scalstream.transport.decoding.changes import Change, changes_in
from scalstream.transport.decoding.records import Refusal
from scalstream.transport.decoding.versions import Recall, new_versions
from scalstream.transport.ports import Columns, Received

_ANY_SECRET = Secret(b"")


class DecodedTopics(NamedTuple):
    """What became of some records."""

    arrivals: Arrivals
    refusals: list[Refusal]
    rows: RowChanges


def decode_topics(
    records: Sequence[Received],
    cursor: Cursor,
    layout: Documents,
    attribute_paths: Sequence[str] = (),
    recall: Recall = lambda _: {},
    secret: Secret = _ANY_SECRET,
) -> DecodedTopics:
    """By default, no row of a change stream is known from before these records."""
    several = cursor.source == SEVERAL
    parts: list[Arrivals] = []
    refusals: list[Refusal] = []
    changes: list[Change] = []
    for topic, own in (by_topic(records) if several else {cursor.source: records}).items():
        place, settings = cursor.of_topic(topic), layout.of_topic(topic)
        if settings.changes:
            # Records come by time, and a row's later change can carry an earlier one.
            own = sorted(own, key=attrgetter("offset"))
            changed, refused = changes_in(own, place, settings, attribute_paths, several)
            changes += changed
        else:
            decoded, refused = decode_batch(Columns.of(own), place, settings, attribute_paths)
            parts.append(decoded)
        refusals += refused
    versions, rows = new_versions(changes, recall, secret)
    arrivals = Arrivals.joined([*parts, Arrivals.of(versions)] if versions or not parts else parts)
    if several or versions:
        arrivals = arrivals[arrivals.times.argsort(kind="stable")]
    return DecodedTopics(arrivals, refusals, rows)


def by_topic(records: Sequence[Received]) -> dict[str, Sequence[Received]]:
    columns = Columns.of(records)
    return {name: columns[columns.topics == name] for name in sorted(set(columns.topics.tolist()))}
