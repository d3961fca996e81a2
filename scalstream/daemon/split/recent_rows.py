"""A screener's memory of change streams. It has no state, so it reads their recent past again."""

import time
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing

from scalstream.sampling.keys import Secret
from scalstream.store.rows import Partition, RowChanges
from scalstream.transport.decoding.topics import decode_topics
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.internals.consumer import Consumer
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.rereading import records_before
from scalstream.transport.kafka.split.notices import Notice

MOST_RECORDS_REREAD = 200_000


class RecentRows:
    """Holds only what is committed. In a new era offsets go back, so that needs a new one."""

    def __init__(self, notice: Notice, secret: Secret) -> None:
        self._cursor, self._layout, self._secret = notice.cursor, notice.layout, secret
        self._texts: OrderedDict[int, int] = OrderedDict()
        self._reached: dict[Partition, int] = {}

    def recall(self, rows: Collection[int]) -> dict[int, int | None]:
        return {row: self._texts.get(row) for row in rows}

    def note(self, changes: RowChanges, reached: Mapping[Partition, int]) -> None:
        self._reached |= reached
        for row, text in changes.texts:
            self._texts.pop(row, None)
            if text is not None:
                self._texts[row] = text
        while len(self._texts) > self._layout.remember_rows:
            self._texts.popitem(last=False)

    def catch_up(
        self, cluster: Cluster, receiver: RecordReceiver, offsets: Mapping[Partition, int]
    ) -> Iterator[None]:
        """Learn what came before these offsets. It yields now and then, to show that it lives."""
        ends = {
            partition: offset
            for partition, offset in offsets.items()
            if offset > self._reached.get(partition, 0)
            and self._layout.of_topic(partition[0]).changes
        }
        if not ends:
            return
        most = min(self._layout.remember_rows, MOST_RECORDS_REREAD)
        options = cluster.options.consumer | {"with_headers": receiver.needs_headers}
        with closing(connect(Consumer, options)) as consumer:
            for run in records_before(consumer, ends, most, self._reached):
                records, _ = receiver.receive([run], time.time())
                decoded = decode_topics(
                    records, self._cursor, self._layout, (), self.recall, self._secret
                )
                self.note(decoded.rows, {})
                yield
        self._reached |= ends
