"""The bytes that a broker sent for one partition, as records. Damage costs only its own batch.

kafka-python's reader stops for good at the first fault, names no offset, unpacks without a limit,
and costs ten times as much. The layout is at https://kafka.apache.org/documentation/#recordbatch
"""

import logging
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from crc32c import crc32c
from kafka import errors
from kafka.record import MemoryRecords

from scalstream.store.rows import Partition
from scalstream.transport.kafka.wire import record_index as column
from scalstream.transport.kafka.wire.compression import MOST_BATCH_BYTES, OversizedError, decompress
from scalstream.transport.kafka.wire.record_index import Table, headers_in, index_records
from scalstream.transport.ports import Columns, Received

log = logging.getLogger(__name__)

MOST_BATCH_RECORDS = 1_000_000

_FRAME = struct.Struct(">qi4xb")
_HEADER = struct.Struct(">12xixIhiqqq6xi")
_LENGTH_ENDS, _CHECKSUM_ENDS = 12, 21
_CODEC, _BROKER_TIME, _TRANSACTIONAL, _CONTROL = 7, 8, 16, 32
_RUN_BYTES = 1 << 20
_NO_RECORDS = Columns.of([])
_BAD_HEADER = "damaged_header", "the key of a header is not UTF-8"


class Run(NamedTuple):
    """What some consecutive offsets of one partition hold."""

    partition: Partition
    end: int
    """The offset after them. Transaction markers and aborted records are stepped over."""
    records: Columns = _NO_RECORDS
    """Their times are the records' own timestamps, however odd."""
    damaged: Sequence[Received] = ()
    """Each has a `problem`. For a whole batch, its value is that batch."""
    headers: Mapping[int, Mapping[str, bytes]] = {}
    """By offset, if they were asked for."""
    leader_epoch: int = -1
    size: int = 0
    """How many bytes were unpacked for it."""
    in_doubt: bool = False
    """The damage may have been done on the way, and a second fetch would tell."""

    def cut(self, most: int) -> "tuple[Run, Run | None]":
        """The first records, and the rest."""
        if len(self.records) <= most:
            return self, None
        at = int(self.records.offsets[most])
        early = [record for record in self.damaged if record.offset < at]
        return (
            self._replace(end=at, records=self.records[:most], damaged=early),
            self._replace(records=self.records[most:], damaged=self.damaged[len(early) :], size=0),
        )


class _Body(NamedTuple):
    """A batch that has passed its checks. The first six are a row for `index_records`."""

    size: int
    records: int
    base: int
    end: int
    stamp: int
    same_stamp: int
    data: bytes | memoryview
    frame: memoryview


@dataclass
class Fetched:
    """A broker's answer for one partition."""

    partition: Partition
    data: bytes
    offset: int
    """What was asked for. The first batch may begin earlier."""
    high_watermark: int
    aborted: Sequence[tuple[int, int]] = ()
    """The first offset and the producer of each transaction that is to be left out."""
    check_crcs: bool = True
    with_headers: bool = False

    def runs(self) -> Iterator[Run]:
        """Each ends later than the last. It unpacks only as far as it is asked."""
        reached = self.offset
        for run in self._runs():
            if run.end > reached:
                yield run
                reached = run.end
        if reached == self.offset and self.data:
            yield self.unreadable("the broker sent no whole batch for it")

    def unreadable(self, problem: str) -> Run:
        """Gives up on the one offset that was asked for."""
        frame, error = memoryview(self.data), ValueError(problem)
        return self._damaged_run(frame, self.offset, self.offset + 1, error, in_doubt=True)

    def _runs(self) -> Iterator[Run]:
        aborted, aborting = sorted(self.aborted, reverse=True), set()
        bodies: list[_Body] = []
        size, reached, epoch = 0, self.offset, -1
        previous: int | None = None
        for frame, base, magic, following in self._frames():
            if magic != 2 or len(frame) < _HEADER.size:
                yield self._run(bodies, reached, epoch)
                yield (run := self._old_run(frame, base, magic, following, reached))
                bodies, size, reached, previous = [], 0, run.end, None
                continue
            header = _HEADER.unpack_from(frame)
            own_epoch, checksum, flags, last, stamp, latest, producer, count = header
            # Holding the GIL, since winning it back can take milliseconds.
            is_intact = not self.check_crcs or crc32c(frame[_CHECKSUM_ENDS:], 0, 0) == checksum
            if is_intact:
                base = self._true_base(base, last + 1, previous, following)
            end = base + last + 1
            is_intact = is_intact and 0 <= base < end <= self.high_watermark
            previous = end if is_intact else None
            while aborted and aborted[-1][0] <= base:
                aborting.add(aborted.pop()[1])
            if flags & _CONTROL:  # compaction may have left it empty, so it is never opened
                aborting.discard(producer)
            try:
                if not is_intact:
                    # Its own end is believed only if its count agrees, or records could be lost.
                    end = following or (end if count == last + 1 else 0)
                    raise ValueError("its checksum or its offsets are wrong")
                if end <= reached:
                    continue
                if own_epoch != epoch or size > _RUN_BYTES:
                    yield self._run(bodies, reached, epoch)
                    bodies, size, epoch = [], 0, own_epoch
                if not (flags & _CONTROL or (flags & _TRANSACTIONAL and producer in aborting)):
                    data, same = _unpacked(frame, flags & _CODEC, count), flags & _BROKER_TIME
                    stamp = latest if same else stamp
                    bodies.append(_Body(len(data), count, base, end, stamp, same, data, frame))
                    size += len(data)
            except ValueError as error:
                if following is not None and following <= reached:
                    continue
                yield self._run(bodies, reached, epoch)
                yield (run := self._damaged_run(frame, reached, end, error, not is_intact))
                bodies, size, end = [], 0, run.end
            reached = end
        yield self._run(bodies, reached, epoch)

    def _true_base(self, base: int, span: int, previous: int | None, following: int | None) -> int:
        """No checksum covers a first offset, so it is held against the batches on either side.

        `previous` is where the one before it ends. Believing a wrong one would skip records.
        """
        limit = self.high_watermark if following is None else following
        if previous is None:
            is_too_late = following is not None and base > self.offset and base + span > limit
            true = limit - span if is_too_late and limit >= span else base
        elif base < previous or base + span > limit >= previous + span:
            true = previous if base < previous or following is None else limit - span
        else:
            return base
        if true != base:
            self._warn_of_damage("first offset", true)
        return true

    def _frames(self) -> Iterator[tuple[memoryview, int, int, int | None]]:
        """Each whole batch, its first offset, its format, and the next one's first offset."""
        data, start = memoryview(self.data), 0
        head = _FRAME.unpack_from(data) if len(data) >= _FRAME.size else None
        while head:
            base, length, magic = head
            end = start + _LENGTH_ENDS + length
            is_whole = start + _FRAME.size <= end <= len(data)
            head = self._head_at(end) if is_whole else None
            if not head and end != len(data) and (size := _size_by_checksum(data[start:])):
                if start + size != end:
                    self._warn_of_damage("length", base)
                is_whole, end, head = True, start + size, self._head_at(start + size)
            if not is_whole:
                return
            following = head[0] if head and 0 < head[0] < self.high_watermark else None
            yield data[start:end], base, magic, following
            start = end

    def _head_at(self, at: int) -> tuple[int, int, int] | None:
        """None unless it looks like a batch's. The next fetch begins there, and deals with it."""
        if len(self.data) - at < _FRAME.size:
            return None
        base, length, magic = _FRAME.unpack_from(self.data, at)
        is_old = magic in (0, 1) and 0 < base < self.high_watermark
        return (base, length, magic) if magic == 2 or is_old else None

    def _warn_of_damage(self, field: str, offset: int) -> None:
        topic, number = self.partition
        details = {"topic": topic, "partition": number, "offset": offset, "field": field}
        log.warning("read a batch whose header is damaged", extra=details)

    def _run(self, bodies: list[_Body], end: int, epoch: int) -> Run:
        if not bodies:
            return Run(self.partition, end, leader_epoch=epoch)
        data = b"".join([body.data for body in bodies])
        table = np.array([body[:6] for body in bodies], np.int64)
        index = index_records(np.frombuffer(data, np.uint8), table)
        index = index[index[:, column.OFFSET].searchsorted(self.offset) :]
        records = self._columns(data, index)
        damaged, headers, is_usable = list[Received](), {}, np.ones(len(index), bool)
        least_flag = column.HAS_HEADERS if self.with_headers else column.WIDE_HEADER
        for at in (index[:, column.FLAG] >= least_flag).nonzero()[0].tolist():
            row = index[at].tolist()
            if row[column.FLAG] == column.MALFORMED:
                body, error = bodies[row[column.BATCH]], ValueError("its records are malformed")
                start, is_usable[at] = max(body.base, self.offset), False
                damaged += self._damaged_run(body.frame, start, body.end, error, False).damaged
                continue
            pairs = headers_in(data, max(row[column.VALUE], row[column.VALUE_END]))
            try:
                headers[row[column.OFFSET]] = {key.decode(): value for key, value in pairs}
            except UnicodeDecodeError:
                damaged.append(records[at]._replace(problem=_BAD_HEADER))
                is_usable[at] = False
        usable = records[is_usable] if damaged else records
        return Run(self.partition, end, usable, damaged, headers, epoch, len(data))

    def _columns(self, data: bytes, index: Table) -> Columns:
        (topic, number), count = self.partition, len(index)
        topics = np.empty(count, object)
        topics[:] = topic
        return Columns(
            values=_slices(data, index, column.VALUE),
            sizes=(index[:, column.VALUE_END] - index[:, column.VALUE]).clip(0),
            times=index[:, column.STAMP] / 1000,
            offsets=index[:, column.OFFSET].copy(),
            partitions=np.full(count, number),
            keys=_slices(data, index, column.KEY),
            topics=topics,
            problems=np.empty(count, object),
        )

    def _old_run(
        self, frame: memoryview, last: int, magic: int, following: int | None, reached: int
    ) -> Run:
        """From before Kafka 0.11. Such a batch bears its last offset."""
        try:
            found = [each for each in _old_records(frame, magic) if each.offset >= reached]
            if not 0 <= last < self.high_watermark:
                raise ValueError("its offsets are wrong")
        except ValueError as error:
            end = last + 1 if magic in (0, 1) else following or 0
            return self._damaged_run(frame, reached, end, error, in_doubt=True)
        records = Columns.of(
            [self._received(r.value, r.offset, r.key, (r.timestamp or 0) / 1000) for r in found]
        )
        return Run(self.partition, max(last + 1, reached), records, size=int(records.sizes.sum()))

    def _damaged_run(
        self, frame: memoryview, start: int, end: int, error: ValueError, in_doubt: bool
    ) -> Run:
        end = end if start < end <= self.high_watermark else start + 1
        is_oversized = isinstance(error, OversizedError)
        problem = (
            "oversized_batch" if is_oversized else "damaged_batch",
            f"the batch at offsets {start} to {end - 1} cannot be read: {error}",
        )
        damaged = self._received(bytes(frame), start)._replace(problem=problem)
        size = MOST_BATCH_BYTES if is_oversized else len(frame)
        return Run(self.partition, end, damaged=[damaged], size=size, in_doubt=in_doubt)

    def _received(
        self, value: bytes | None, offset: int, key: bytes | None = None, time: float = 0
    ) -> Received:
        topic, number = self.partition
        return Received(value, len(value or b""), time, offset, number, key, topic)


def _size_by_checksum(data: memoryview) -> int | None:
    """Of the batch at the start, whose length may be damaged. None if it is not there whole.

    The broker cannot find such a batch, nor the next few, so this may be the only sight of them.
    """
    if len(data) < _HEADER.size:
        return None
    base, _, magic = _FRAME.unpack_from(data)
    _, checksum, _, last, *_ = _HEADER.unpack_from(data)
    following = bytes(data).find(((base + last + 1) % 2**64).to_bytes(8), _HEADER.size)
    size = following if following > 0 else len(data)
    return size if magic == 2 and crc32c(data[_CHECKSUM_ENDS:size], 0, 0) == checksum else None


def _unpacked(frame: memoryview, codec: int, count: int) -> bytes | memoryview:
    if not 0 <= count <= MOST_BATCH_RECORDS:
        raise ValueError(f"it claims to hold {count:,} records")
    body = frame[_HEADER.size :]
    data = decompress(codec, body) if codec and body else body
    if count > len(data):  # or a few bytes could have a large index made
        raise ValueError("its records are malformed")
    return data


def _slices(data: bytes, index: Table, first: int) -> Any:
    starts, ends = index[:, first], index[:, first + 1]
    if (absent := ends < starts).all():
        return np.empty(len(index), object)
    bounds = zip(starts.tolist(), ends.tolist(), strict=True)
    slices = np.fromiter([data[start:end] for start, end in bounds], object, len(index))
    slices[absent] = None
    return slices


def _old_records(frame: memoryview, magic: int) -> list[Any]:
    try:
        if magic not in (0, 1) or not (batch := MemoryRecords(frame).next_batch()).validate_crc():
            raise ValueError("its checksum or its format is wrong")
        if batch.compression_type:
            # Only to learn that it is safe: its value, after a key that is always absent.
            decompress(batch.compression_type, frame[26 + 8 * magic :])
        return list(batch)
    except (errors.KafkaError, AssertionError, IndexError, RuntimeError, struct.error):
        raise ValueError("its records are malformed") from None
