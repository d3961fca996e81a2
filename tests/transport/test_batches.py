"""Our reader of record batches, on bytes that kafka-python's builder wrote and we then damage."""

import random
import struct
import tracemalloc

import pytest
import zstandard
from crc32c import crc32c
from kafka.partitioner.default import murmur2
from kafka.record.memory_records import MemoryRecordsBuilder

from scalstream.transport.kafka.wire.batches import Fetched
from scalstream.transport.kafka.wire.record_writing import joined, key_hashes

HEADER_BYTES, FLAGS_AT, COUNT_AT = 61, 21, 57


class RawKey(str):
    """A header's key that kafka-python's producer sends as bytes which are not UTF-8."""

    def encode(self, *_):
        return b"\xff\xfe"


def batch(base, values, codec=0, magic=2, headers=()):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 30, offset=0 if magic == 2 else base)
    for value in values:
        builder.append(5000, b"key", value, list(headers))
    builder.close()
    return struct.pack(">q", base) + bytes(builder.buffer())[8:]


def rebuilt(whole, body, flags=0, count=1):
    """With a sound length and checksum."""
    made = bytearray(whole[:HEADER_BYTES] + body)
    struct.pack_into(">i", made, 8, len(made) - 12)
    struct.pack_into(">h", made, FLAGS_AT, flags)
    struct.pack_into(">i", made, COUNT_AT, count)
    struct.pack_into(">I", made, 17, crc32c(made[FLAGS_AT:]))
    return bytes(made)


def read(data, end, offset=0, **options):
    runs = list(Fetched(("posts", 3), data, offset, end, **options).runs())
    values = [record.value for run in runs for record in run.records]
    return values, [record for run in runs for record in run.damaged], runs[-1].end


def between_sound_ones(middle):
    return read(batch(0, [b"before"]) + middle + batch(3, [b"after"]), 4)


@pytest.mark.parametrize("codec", range(5))
def test_records_come_whole_from_the_offset_asked_for(codec):
    data = batch(10, [b"a", None, b"", b"d" * 300], codec, headers=[("é", b"v")])
    (run,) = Fetched(("posts", 3), data + data[:30], 11, 20, with_headers=True).runs()
    assert [record[:7] for record in run.records] == [
        (value, len(value or b""), 5.0, offset, 3, b"key", "posts")
        for offset, value in enumerate([None, b"", b"d" * 300], 11)
    ]
    assert (run.end, run.headers[13]) == (14, {"é": b"v"})
    first, rest = run.cut(1)
    assert (first.end, len(first.records), rest.end, len(rest.records)) == (12, 1, 14, 2)


def test_the_formats_before_kafka_0_11_are_read():
    assert read(batch(0, [b"a"], magic=0) + batch(1, [b"b"], magic=1), 2) == ([b"a", b"b"], [], 2)


def test_a_header_key_that_is_not_utf8_costs_its_record():
    values, damaged, end = between_sound_ones(batch(1, [b"x", b"y"], headers=[(RawKey(), b"")]))
    assert (values, end) == ([b"before", b"after"], 4)
    assert [(r.offset, r.value, r.problem[0]) for r in damaged] == [
        (1, b"x", "damaged_header"),
        (2, b"y", "damaged_header"),
    ]


SOUND = batch(1, [b"x", b"y"])


@pytest.mark.parametrize(
    "middle",
    [
        SOUND[:-2] + b"z\0",
        SOUND[:16] + b"\2" + bytes(len(SOUND) - 17),
        rebuilt(SOUND, SOUND[HEADER_BYTES:-3], count=2),
        rebuilt(SOUND, SOUND[HEADER_BYTES:], count=2**31 - 1),
        *(rebuilt(SOUND, b"no codec wrote this", flags=codec) for codec in range(1, 8)),
    ],
    ids=lambda _: "",
)
def test_a_damaged_batch_is_named_and_costs_only_itself(middle):
    values, (damaged,), end = between_sound_ones(middle)
    assert (values, end) == ([b"before", b"after"], 4)
    assert (damaged.topic, damaged.partition, damaged.value) == ("posts", 3, middle)
    assert damaged.problem[0] == "damaged_batch"
    assert "offsets 1 to 2" in damaged.problem[1]


@pytest.mark.parametrize("spoilt", [1, 3, 9])
@pytest.mark.parametrize("claimed", [-(2**63), 0, 1, 7, 15, 18, 2**40])
def test_a_damaged_first_offset_loses_and_doubles_nothing(spoilt, claimed):
    values = [b"%d" % offset for offset in range(20)]
    bases = [claimed if n == spoilt else 2 * n for n in range(10)]
    data = b"".join(batch(base, values[2 * n : 2 * n + 2]) for n, base in enumerate(bases))
    # A broker may begin its answer at the damaged batch, whatever later offset is asked for.
    for offset in range(20):
        runs = Fetched(("posts", 3), data, offset, 20).runs()
        found = [(record.offset, record.value) for run in runs for record in run.records]
        assert found == list(enumerate(values))[offset:]


@pytest.mark.parametrize("spoilt", range(3))
@pytest.mark.parametrize("length", [-1, 0, 55, 75, 2**31 - 1])
def test_a_batch_with_a_damaged_length_is_found_by_its_checksum(spoilt, length):
    parts = [bytearray(batch(2 * n, [b"a", b"b"])) for n in range(3)]
    struct.pack_into(">i", parts[spoilt], 8, length)
    assert read(b"".join(parts), 6) == ([b"a", b"b"] * 3, [], 6)


def test_gaps_left_by_compaction_move_no_record():
    data = b"".join(batch(base, [b"a", b"b"]) for base in (4, 9, 11, 30))
    (run,) = Fetched(("posts", 3), data, 0, 40).runs()
    assert run.records.offsets.tolist() == [4, 5, 9, 10, 11, 12, 30, 31]


def test_an_empty_control_batch_is_stepped_over():
    empty = rebuilt(SOUND, b"", flags=16 | 32, count=0)
    assert between_sound_ones(empty) == ([b"before", b"after"], [], 4)
    assert read(empty, 3, offset=1) == ([], [], 3)


def test_gigabytes_are_never_unpacked():
    bomb = rebuilt(SOUND, zstandard.compress(bytes(16 << 20)) * 256, flags=4)
    tracemalloc.start()
    try:
        values, (damaged,), _ = between_sound_ones(bomb)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert (values, damaged.problem[0]) == ([b"before", b"after"], "oversized_batch")


@pytest.mark.parametrize("check_crcs", [True, False])
def test_any_changed_byte_raises_nothing_and_reading_moves_on(check_crcs):
    parts = [batch(2 * n, [b"a" * 99, b"b"], n, headers=[("h", b"v")]) for n in range(5)]
    chance = random.Random(0)
    for _ in range(1500):
        data = bytearray(b"".join(parts))
        data[chance.randrange(len(data))] = chance.randrange(256)
        values, _, end = read(bytes(data), 10, check_crcs=check_crcs, with_headers=True)
        assert 0 < end <= 10
        assert not check_crcs or set(values) <= {b"a" * 99, b"b"}


def test_keys_hash_as_in_kafkas_own_producer():
    keys = [random.Random(size).randbytes(size) for size in range(40)]
    assert key_hashes(*joined(keys)).tolist() == [murmur2(key) & 0x7FFFFFFF for key in keys]
