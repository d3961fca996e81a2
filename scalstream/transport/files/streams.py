"""Files and standard input standing in for Kafka: one record a line, or one JSON array."""

import hashlib
import json
import logging
import lzma
import os
import select
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from xopen import xopen

from scalstream.config.values import STANDARD_INPUT
from scalstream.store.rows import Cursor, Outgoing, Output
from scalstream.transport.decoding.splitting import RawRecord, Splitter
from scalstream.transport.ports import MOST_RECORD_BYTES, Batch, Received, UnavailableError

log = logging.getLogger(__name__)

CHUNK_BYTES = 128 << 10
_PAUSE_SECONDS = 0.2


class StreamSource:
    """Standard input or a pipe. It cannot be read again, so each start is a new epoch."""

    def __init__(self, path: Path, *, holds_json: bool, chunk_bytes: int = CHUNK_BYTES) -> None:
        self._chunk_bytes = chunk_bytes
        self.name = "stdin" if path == STANDARD_INPUT else path.name
        self._path, self._holds_json = path, holds_json

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        epoch, number = cursor.epoch + 1 if cursor else 0, 0
        lines = Splitter(self.name, self._holds_json)
        descriptor = os.dup(0) if self._path == STANDARD_INPUT else os.open(self._path, os.O_RDONLY)
        with os.fdopen(descriptor, "rb", buffering=0) as stream:
            at_end = False
            while not at_end:
                found: list[RawRecord] = []
                if select.select([stream], [], [], _PAUSE_SECONDS)[0]:
                    chunk = stream.read(self._chunk_bytes)
                    found, at_end = (lines.feed(chunk), False) if chunk else (lines.finish(), True)
                number += len(found)
                reached = Cursor(source=self.name, epoch=epoch, offsets={0: number})
                yield _batch(found, reached, at_end)

    def acknowledge(self, cursor: Cursor) -> None:
        pass


class FileSource:
    """A file that is read once, across restarts.

    It is the same file for as long as it starts with the records that were read. Otherwise it is
    read from its start, in a new epoch. While `follow()` holds, its end is only a pause.
    """

    def __init__(
        self,
        path: Path,
        *,
        holds_json: bool,
        follow: Callable[[], bool],
        required: bool,
        chunk_bytes: int = CHUNK_BYTES,
    ) -> None:
        # The name alone, so that moving the folder does not make the documents new.
        self.name = path.name
        self._path, self._holds_json = path, holds_json
        self._follow, self._required, self._chunk_bytes = follow, required, chunk_bytes

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        cursor = cursor or Cursor(source=self.name)
        while True:
            last_pass = not self._follow()
            if self._required or self._path.exists():
                cursor = yield from self._read_from(cursor)
                self._required = False
            else:
                yield _batch([], cursor, at_end=True)
            if last_pass:
                return
            time.sleep(_PAUSE_SECONDS)

    def acknowledge(self, cursor: Cursor) -> None:
        pass

    def _read_from(self, cursor: Cursor) -> Generator[Batch, None, Cursor]:
        known, number, digest = cursor.offsets.get(0, 0), 0, hashlib.sha256()
        with closing(self._line_groups()) as groups:
            for lines, at_end in groups:
                again, fresh = lines[: max(known - number, 0)], lines[max(known - number, 0) :]
                digest.update(b"".join(line + b"\n" for line, _ in again))
                number += len(again)
                differs = bool(again) and number == known and digest.hexdigest() != cursor.identity
                if at_end and not number and known:
                    # Editors empty a file before they write it again.
                    yield _batch([], cursor, at_end)
                    continue
                if differs or (at_end and number < known):
                    break
                if fresh:
                    digest.update(b"".join(line + b"\n" for line, _ in fresh))
                    number += len(fresh)
                    reached = {"offsets": {0: number}, "identity": digest.hexdigest()}
                    cursor = cursor.model_copy(update=reached)
                yield _batch(fresh, cursor, at_end)
            else:
                return cursor
        log.warning("the file has changed, and is read from its start", extra={"file": self.name})
        return (yield from self._read_from(Cursor(source=self.name, epoch=cursor.epoch + 1)))

    def _line_groups(self) -> Generator[tuple[list[RawRecord], bool], None, None]:
        """Ends with the file or, when following it, once it is replaced."""
        lines = Splitter(str(self._path), self._holds_json)
        for chunk in self._chunks():
            if chunk:
                yield lines.feed(chunk), False
            else:
                yield lines.finish_if_whole() if self._follow() else lines.finish(), True

    def _chunks(self) -> Iterator[bytes]:
        """An empty chunk marks the end as it now stands."""
        with self._path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            replaced = False
            while True:
                try:
                    chunk = file.read(self._chunk_bytes)
                except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                    raise ValueError(f"{self._path} is damaged or cut short: {error}") from None
                yield chunk
                if not chunk:
                    if replaced or not self._follow():
                        return
                    time.sleep(_PAUSE_SECONDS)
                    if raw.tell() > os.fstat(raw.fileno()).st_size:
                        return
                    # A rotated file is read to its end before its successor.
                    replaced = not self._is_at_path(raw.fileno())

    def _is_at_path(self, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), self._path.stat())
        except FileNotFoundError:
            return False


def _batch(lines: Sequence[RawRecord], cursor: Cursor, at_end: bool) -> Batch:
    now, first = time.time(), cursor.offsets.get(0, 0) - len(lines)
    records = [Received(*line, now, number) for number, line in enumerate(lines, first)]
    return Batch(records, cursor, watermark=now, lag=0 if at_end else None)


class FileSink:
    """Appends each kind of message to a file of its own, such as label-requests.jsonl."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def send(self, messages: Sequence[Outgoing]) -> None:
        bodies: dict[Output, list[bytes]] = defaultdict(list)
        for message in messages:
            bodies[message.output].append(message.body + b"\n")
        for output, lines in bodies.items():
            path = self._folder / f"{output.replace('_', '-')}.jsonl"
            try:
                _append(path, b"".join(lines))
            except OSError as error:
                raise UnavailableError(f"cannot write {path}: {error.strerror}") from error

    def close(self) -> None:
        pass


def _append(path: Path, lines: bytes) -> None:
    with path.open("ab+") as file:
        end = file.seek(0, os.SEEK_END)
        if end and os.pread(file.fileno(), 1, end - 1) != b"\n":
            # A crash or a full disk cut the last message short. It is among those to be sent.
            start = file.seek(max(end - MOST_RECORD_BYTES, 0))
            whole, newline, partial = file.read().rpartition(b"\n")
            try:
                json.loads(partial)
                lines = b"\n" + lines
            except ValueError:
                file.truncate(start + len(whole) + len(newline))
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
