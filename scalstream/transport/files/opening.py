"""A file's bytes, out of any compression or zip archive."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import IO, NamedTuple

from xopen import xopen

from scalstream.transport.tables.table import listed

ZIP = b"PK\x03\x04"
MOST_FILE_BYTES = 512 << 20
"""For what is read whole: a table, or one JSON object."""
_PARTS_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}


class Contents(NamedTuple):
    """What a file holds."""

    name: str
    """The file's name, for messages."""
    inner_name: str
    """Its suffix hints at the format."""
    stream: IO[bytes]

    def read(self, size: int) -> bytes:
        with _explained(self.name):
            return self.stream.read(size)


@contextmanager
def unpacked(file: io.BufferedReader, name: str) -> Iterator[Contents]:
    """Faults in the packing raise ValueError, here and in `Contents.read`."""
    with ExitStack() as stack:
        with _explained(name):
            contents = _unpack(file, name, stack)
        yield contents


def _unpack(file: io.BufferedReader, name: str, stack: ExitStack) -> Contents:
    if not file.peek(len(ZIP)).startswith(ZIP):
        return Contents(name, name, stack.enter_context(xopen(file, "rb", threads=0)))
    whole: IO[bytes] = file if file.seekable() else io.BytesIO(file.read(MOST_FILE_BYTES))
    archive = stack.enter_context(zipfile.ZipFile(whole))
    if _PARTS_OF_A_WORKBOOK & set(archive.namelist()):
        whole.seek(0)
        return Contents(name, name, whole)
    members = [each for each in archive.namelist() if _is_data(each)]
    if len(members) != 1:
        raise _ArchiveError(
            f"{name} holds {len(members)} files ({listed(members)}); a zip must hold just one"
        )
    if archive.getinfo(members[0]).flag_bits & 1:
        raise _ArchiveError(f"{name} needs a password; unpack it first")
    member = stack.enter_context(archive.open(members[0]))
    return Contents(name, members[0], stack.enter_context(xopen(member, "rb", threads=0)))


def _is_data(member: str) -> bool:
    """Archivers add folders, and macOS hidden files of its own."""
    return not member.endswith("/") and not PurePath(member).name.startswith(".")


class _ArchiveError(ValueError):
    """An archive that is whole, but of no use."""


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except _ArchiveError:
        raise
    except Exception as error:  # each codec has exception classes of its own
        raise ValueError(
            f"{name} cannot be read to its end, and is damaged or cut short: {error}"
        ) from error
