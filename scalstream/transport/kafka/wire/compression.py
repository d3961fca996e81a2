"""Kafka's codecs, with a limit on what they unpack: a megabyte can hold gigabytes."""

import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import cramjam
import lz4.frame
import zstandard

MOST_BATCH_BYTES = 64 << 20

_GZIP, _SNAPPY, _LZ4, _ZSTD = 1, 2, 3, 4
_CHUNK_BYTES = 1 << 18
# Java's producer sends Snappy in blocks, after a header that begins like this.
_SNAPPY_BLOCKS, _SNAPPY_HEADER_BYTES = b"\x82SNAPPY\0", 16
_BLOCK_LENGTH = struct.Struct(">I")
_FAILURES = (
    EOFError,
    OSError,
    RuntimeError,
    cramjam.DecompressionError,
    struct.error,
    zlib.error,
    zstandard.ZstdError,
)


class OversizedError(ValueError):
    """The batch is too large to unpack."""

    def __init__(self) -> None:
        super().__init__(f"it unpacks to over {MOST_BATCH_BYTES:,} bytes")


def decompress(codec: int, packed: memoryview) -> bytes:
    """Raises OversizedError, or ValueError if the bytes are not of that codec."""
    chunks, size = [], 0
    try:
        for chunk in _snappy_chunks(packed) if codec == _SNAPPY else _chunks(codec, packed):
            chunks.append(chunk)
            if (size := size + len(chunk)) > MOST_BATCH_BYTES:
                raise OversizedError
    except _FAILURES:
        raise ValueError("it cannot be decompressed") from None
    return b"".join(chunks)


def _chunks(codec: int, packed: memoryview) -> Iterator[bytes]:
    source = io.BytesIO(packed)
    reader: Any
    if codec == _GZIP:
        reader = gzip.GzipFile(fileobj=source)
    elif codec == _LZ4:
        reader = lz4.frame.LZ4FrameFile(source)
    elif codec == _ZSTD:
        reader = zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)
    else:
        raise ValueError(f"its codec, number {codec}, is unknown")
    with reader:
        yield from iter(partial(reader.read, _CHUNK_BYTES), b"")


def _snappy_chunks(packed: memoryview) -> Iterator[bytes]:
    if packed[: len(_SNAPPY_BLOCKS)] != _SNAPPY_BLOCKS:
        yield _snappy_block(packed)
        return
    at = _SNAPPY_HEADER_BYTES
    while at < len(packed):
        start = at + _BLOCK_LENGTH.size
        at = start + _BLOCK_LENGTH.unpack_from(packed, at)[0]
        yield _snappy_block(packed[start:at])


def _snappy_block(packed: memoryview) -> bytes:
    block = bytes(packed)
    if cramjam.snappy.decompress_raw_len(block) > MOST_BATCH_BYTES:
        raise OversizedError
    return bytes(cramjam.snappy.decompress_raw(block))
