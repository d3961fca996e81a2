"""Records from any of the topics to arrivals, each by its own topic's settings."""

from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from scalstream.config.daemon import Documents
from scalstream.config.topic_names import SEVERAL
from scalstream.engine.screening.arrivals import Arrival
from scalstream.sampling.keys import Secret
from scalstream.store.rows import Cursor, RowChanges
from scalstream.transport.decoding.changes import Change, changes_in
from scalstream.transport.decoding.records import Refusal, document_decoder
from scalstream.transport.decoding.versions import Recall, new_versions
from scalstream.transport.ports import Received

_ANY_SECRET = Secret(b"")


class DecodedTopics(NamedTuple):
    """What became of some records."""

    arrivals: list[Arrival]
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
    arrivals: list[Arrival] = []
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
            decoded, refused = document_decoder(place, settings, None, attribute_paths)(own)
            arrivals += decoded
        refusals += refused
    versions, rows = new_versions(changes, recall, secret)
    arrivals += versions
    if several or versions:
        arrivals.sort(key=attrgetter("time"))
    return DecodedTopics(arrivals, refusals, rows)


def by_topic(records: Sequence[Received]) -> dict[str, Sequence[Received]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.topic].append(record)
    return dict(sorted(grouped.items()))
