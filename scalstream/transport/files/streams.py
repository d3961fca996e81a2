"""Files and standard input standing in for Kafka: any that `formats.py` can cut."""

import hashlib
import json
import logging
import os
import select
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pydantic_core import to_json

from scalstream.config.values import STANDARD_INPUT
from scalstream.store.rows import Cursor, Outgoing, Output
from scalstream.transport.decoding.documents import in_parts
from scalstream.transport.decoding.parsing import UnusableRecordError, parse_bytes
from scalstream.transport.decoding.splitting import RawRecord
from scalstream.transport.files.formats import FileOptions, Splitter
from scalstream.transport.files.opening import Contents, unpacked
from scalstream.transport.ports import MOST_RECORD_BYTES, Batch, Received, UnavailableError

log = logging.getLogger(__name__)

CHUNK_BYTES = 128 << 10
_MOST_WHOLE_BYTES = 4 * CHUNK_BYTES
"""A longer list of documents is read in parts, each of which is a record."""
_PAUSE_SECONDS = 0.2


class StreamSource:
    """Standard input or a pipe. It cannot be read again, so each start is a new epoch."""

    def __init__(self, path: Path, options: FileOptions, chunk_bytes: int = CHUNK_BYTES) -> None:
        self._chunk_bytes = chunk_bytes
        self.name = "stdin" if path == STANDARD_INPUT else path.name
        self._path, self._options = path, options

    def read(self, cursor: Cursor | None) -> Generator[Batch, None, None]:
        epoch, number = cursor.epoch + 1 if cursor else 0, 0
        lines = Splitter(self.name, self._options)
        descriptor = os.dup(0) if self._path == STANDARD_INPUT else os.open(self._path, os.O_RDONLY)
        with os.fdopen(descriptor, "rb", buffering=0) as stream:
            at_end = False
            while not at_end:
                found: list[RawRecord] = []
                if select.select([stream], [], [], _PAUSE_SECONDS)[0]:
                    chunk = stream.read(self._chunk_bytes)
                    found, at_end = (lines.feed(chunk), False) if chunk else (lines.finish(), True)
                for group, is_last in _groups(found, at_end, self._options, self._chunk_bytes):
                    number += len(group)
                    reached = Cursor(source=self.name, epoch=epoch, offsets={0: number})
                    yield _batch(group, reached, is_last)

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
        options: FileOptions,
        *,
        follow: Callable[[], bool],
        required: bool,
        chunk_bytes: int = CHUNK_BYTES,
    ) -> None:
        # The name alone, so that moving the folder does not make the documents new.
        self.name = path.name
        self._path, self._options = path, options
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
                digest.update(b"".join(line + b"\n" for line, _, _ in again))
                number += len(again)
                differs = bool(again) and number == known and digest.hexdigest() != cursor.identity
                if at_end and not number and known:
                    # Editors empty a file before they write it again.
                    yield _batch([], cursor, at_end)
                    continue
                if differs or (at_end and number < known):
                    break
                if fresh:
                    digest.update(b"".join(line + b"\n" for line, _, _ in fresh))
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
        with self._path.open("rb") as raw, unpacked(raw, str(self._path)) as contents:
            lines = Splitter(contents.name, self._options, contents.inner_name)
            for chunk in self._chunks(raw.fileno(), contents):
                if chunk:
                    found = lines.feed(chunk)
                else:
                    found = lines.pause() if self._follow() else lines.finish()
                yield from _groups(found, not chunk, self._options, self._chunk_bytes)

    def _chunks(self, descriptor: int, contents: Contents) -> Iterator[bytes]:
        """An empty chunk marks the end as it now stands."""
        replaced = False
        while True:
            yield (chunk := contents.read(self._chunk_bytes))
            if not chunk:
                if replaced or not self._follow():
                    return
                time.sleep(_PAUSE_SECONDS)
                if os.lseek(descriptor, 0, os.SEEK_CUR) > os.fstat(descriptor).st_size:
                    return
                # A rotated file is read to its end before its successor.
                replaced = not self._is_at_path(descriptor)

    def _is_at_path(self, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), self._path.stat())
        except FileNotFoundError:
            return False


def _groups(
    records: list[RawRecord], at_end: bool, options: FileOptions, group_bytes: int
) -> Iterator[tuple[list[RawRecord], bool]]:
    """A table or an export comes all at once, and would hold up the daemon as one batch."""
    if sum([record[1] for record in records]) <= 2 * group_bytes:
        yield records, at_end
        return
    group: list[RawRecord] = []
    size = 0
    for record in (part for whole in records for part in _parts(whole, options.each)):
        if size >= group_bytes:
            yield group, False
            group, size = [], 0
        group.append(record)
        size += record[1]
    yield group, at_end


def _parts(record: RawRecord, each: str | None) -> list[RawRecord]:
    raw, size, number = record
    if each and _MOST_WHOLE_BYTES < size == len(raw):
        with suppress(UnusableRecordError):
            parts = map(to_json, in_parts(parse_bytes(raw), each))
            return [(part, len(part), number) for part in parts] or [record]
    return [record]


def _batch(lines: Sequence[RawRecord], cursor: Cursor, at_end: bool) -> Batch:
    now, first = time.time(), cursor.offsets.get(0, 0) - len(lines)
    records = [
        tuple.__new__(Received, (raw, size, now, number, 0, None, "", None))
        for number, (raw, size, _) in enumerate(lines, first)
    ]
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
