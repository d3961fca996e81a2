"""The documents in a file, for every command that reads one from start to end."""

import logging
import os
import re
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from scalstream.config.daemon import Config, Documents, Files
from scalstream.config.values import STANDARD_INPUT
from scalstream.text.document import Document, DocumentColumns
from scalstream.transport.decoding.batches import is_plain, names_and_texts, plain_objects
from scalstream.transport.decoding.discovery import FileSample, discover
from scalstream.transport.decoding.documents import (
    EMPTY_TEXT,
    UNUSED,
    document_reader,
    items_of,
)
from scalstream.transport.decoding.parsing import (
    UnusableRecordError,
    bytes_to_text,
    parse_bytes,
    unquoted,
)
from scalstream.transport.decoding.splitting import Items, RawRecord
from scalstream.transport.decoding.times import DateOrder
from scalstream.transport.files.formats import SUPPORTED, FileOptions, Splitter
from scalstream.transport.files.opening import MOST_FILE_BYTES, unpacked
from scalstream.transport.ports import MOST_RECORD_BYTES
from scalstream.transport.tables.rows import TableRows
from scalstream.transport.tables.table import TEXT_NAMES, listed, plain_name

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 17
_SAMPLE_RECORDS = 1000
_GROUP_RECORDS = 250
_WITHOUT_TEXT = (EMPTY_TEXT, "no_text", "wrong_type")
_END_TAG = re.compile(r"</(p|div|span|a|li|td)>", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """How to read a file."""

    layout: Documents = field(default_factory=Documents)
    encoding: str = "utf-8"
    sheet: str | None = None
    dates: DateOrder | None = None

    def options(self, columns: Collection[str] = ()) -> FileOptions:
        layout = self.layout
        paths = layout.text if "text" in layout.model_fields_set else TEXT_NAMES
        # A path may lead into the JSON that a column holds.
        choices = [choice for path in (*paths, *columns) for choice in (path, *path.split("|"))]
        names = {plain_name(name) for path in choices for name in (path, path.partition(".")[0])}
        is_json = layout.format == "json"
        return FileOptions(
            is_json,
            names if is_json else (),
            self.encoding,
            self.sheet,
            MOST_FILE_BYTES if layout.each else MOST_RECORD_BYTES,
            layout.each,
        )


class FileEntry(NamedTuple):
    """One would-be document of a file."""

    number: int
    """Of its record's line or row, or of the record in an array."""
    item: int | None
    """From 1, if the record holds a list."""
    body: Any
    outcome: Document | UnusableRecordError

    @property
    def name(self) -> str:
        """For a document without an id."""
        return str(self.number) if self.item is None else f"{self.number}:{self.item}"


class FileDocuments(NamedTuple):
    """Entries that are documents, by column."""

    numbers: Sequence[int]
    items: Sequence[int | None]
    bodies: Sequence[Any]
    documents: Sequence[Document]

    def entry(self, at: int) -> FileEntry:
        return FileEntry(self.numbers[at], self.items[at], self.bodies[at], self.documents[at])


class DocumentFile:
    """Reads a file once. Faults raise ValueError, with the file, the place and the cause.

    `columns` are other names that a table's header may have. Paths that `reading` leaves open are
    found in the first records, and are then in `layout`.
    """

    def __init__(
        self,
        path: Path | str,
        reading: Reading | None = None,
        columns: Collection[str] = (),
        *,
        may_wrap: bool = True,
    ) -> None:
        reading = reading or Reading()
        self.source, self._given = str(path), reading.layout
        self.documents, self.without_text = 0, 0
        self._first_without_text: FileEntry | None = None
        self._file = self._record_groups(Path(path), reading.options(columns))
        self._rest = chain.from_iterable(self._file)
        try:
            self._first = list(islice(self._rest, _SAMPLE_RECORDS))
            values = []
            for raw, _, _ in self._first if reading.layout.format == "json" else ():
                with suppress(UnusableRecordError):
                    values.append(parse_bytes(raw))
            self.layout, self.sample = discover(
                self.source, values, reading.layout, each=may_wrap and not self.is_table
            )
        except ValueError:
            self.close()
            raise
        self._is_wrapped = self.layout.each != reading.layout.each

    layout: Documents
    sample: FileSample

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    @property
    def is_table(self) -> bool:
        return isinstance(self._splitter.cutter, TableRows)

    def place(self, entry: FileEntry) -> str:
        if self._is_wrapped and entry.item:
            return f"record {entry.item}"
        unit = self._splitter.cutter.unit if self._splitter.cutter else "line"
        return f"{unit} {entry.number}" + (f", item {entry.item}" if entry.item else "")

    def fault(self, entry: FileEntry, problem: object) -> ValueError:
        return ValueError(f"{self.source}, {self.place(entry)}: {problem}")

    def entries(
        self, attribute_paths: Sequence[str] = (), limited: bool = False
    ) -> Iterator[FileEntry]:
        """All of them, usable or not. `limited` refuses a document that Kafka could not carry."""
        return self._entries(chain(self._first, self._rest), attribute_paths, limited)

    def _entries(
        self, records: Iterable[RawRecord], attribute_paths: Sequence[str], limited: bool = False
    ) -> Iterator[FileEntry]:
        each, read = self.layout.each, document_reader(self.layout, attribute_paths, limited)
        is_text = self.layout.format == "text"
        parse = bytes_to_text if is_text else parse_bytes
        for raw, size, number in records:
            value: Any = None
            try:
                if size > MOST_FILE_BYTES:
                    raise UnusableRecordError("too_large", f"over {MOST_FILE_BYTES >> 20} MiB")
                value = parse(raw)
                if is_text or (type(value) is dict and not each and UNUSED not in value):
                    yield tuple.__new__(FileEntry, (number, None, value, read(value, "")))
                    continue
                items = items_of(value, each)
            except UnusableRecordError as error:
                yield FileEntry(number, None, value, error)
                continue
            for place, body in enumerate(items, 1):
                item = None if isinstance(items, tuple) else place
                body = {"text": body} if type(body) is str else body
                try:
                    if body is not None or item is None:
                        yield FileEntry(number, item, body, read(body, ""))
                except UnusableRecordError as error:
                    yield FileEntry(number, item, body, error)

    def read(self, attribute_paths: Sequence[str] = ()) -> Iterator[FileEntry]:
        """The documents, and the records without a text. Any other is a fault."""
        return self._checked(self.entries(attribute_paths))

    def read_in_groups(self, attribute_paths: Sequence[str] = ()) -> Iterator[FileDocuments]:
        """The documents that `read` gives. Plain ones are decoded by column, which is faster."""
        records = chain(self._first, self._rest)
        may_be_plain = is_plain(self.layout) and not attribute_paths
        while group := _next_group(records):
            raws, sizes, numbers = zip(*group, strict=True)
            if may_be_plain and max(sizes) <= MOST_FILE_BYTES:
                names, texts = names_and_texts(bodies := plain_objects(raws), self.layout)
                if all(texts):
                    self.documents += len(texts)
                    documents = DocumentColumns.made_of(names, texts)
                    yield FileDocuments(numbers, [None] * len(texts), bodies, documents)
                    continue
            entries = self._checked(self._entries(group, attribute_paths))
            found = (entry for entry in entries if type(entry[3]) is Document)
            while some := list(islice(found, _GROUP_RECORDS)):
                yield FileDocuments(*zip(*some, strict=True))

    def _checked(self, entries: Iterable[FileEntry]) -> Iterator[FileEntry]:
        for entry in entries:
            if type(entry[3]) is Document:
                self.documents += 1
            elif not self.passes_over(entry):
                raise self.broken(entry)
            yield entry

    def passes_over(self, entry: FileEntry) -> bool:
        """Counts an entry that lacks nothing but a text."""
        if getattr(entry.outcome, "reason", None) not in _WITHOUT_TEXT:
            return False
        self.without_text += 1
        self._first_without_text = self._first_without_text or entry
        return True

    def broken(self, entry: FileEntry) -> ValueError:
        advice = ""
        if getattr(entry.outcome, "reason", None) == "not_utf8":
            advice = "; save it as UTF-8, or name its encoding, as in --encoding windows-1252"
        elif not self.sample.paths() and not self._first[0][0].lstrip().startswith((b"{", b"[")):
            advice = f"; {SUPPORTED}. A table needs a header that has 'text', or the name in --text"
        return self.fault(entry, f"{entry.outcome}{advice}")

    def require_documents(self) -> None:
        """Call it at the end."""
        if self.documents:
            return
        if not (first := self._first_without_text):
            raise ValueError(f"{self.source} is empty, or holds no documents")
        if self.layout.each and first.item is None:
            problem = f"no record has a list at {self.layout.each!r}; see --each"
            paths = FileSample(self.source, [first.body]).paths(deep=True)
            raise ValueError(f"{self.source}: {problem}. Its fields are {listed(paths)}")
        if "text" in self._given.model_fields_set or self.sample.has(self.layout.text[0]):
            problem = f"has no text in {' or '.join(map(repr, self.layout.text))}; see --text"
        else:
            problem = "has no column that is clearly the text; name it with --text"
        if self.sample.paths(deep=True) != self.sample.paths():
            problem += ", and any list of documents with --each"
        raise ValueError(f"{self.source} {problem}. {self.fields()}")

    def fields(self) -> str:
        kind = "columns" if self.is_table else "fields"
        owner = f"In {self.layout.each!r}, the" if self._is_wrapped else "Its"
        return f"{owner} {kind} are {listed(self.sample.paths(deep=not self.is_table))}"

    def doubts(self) -> list[str]:
        """Signs that the file is misread."""
        cutter, layout = self._splitter.cutter, self.layout
        found = list(cutter.warnings) if isinstance(cutter, TableRows) else []
        for path in layout.text:
            texts, start = self.sample.texts(path), f"{self.source}: most texts at {path!r}"
            if 2 * sum(unquoted(text) is not text for text in texts) > len(texts):
                found.append(f"{start} are JSON, and are read as they are; a path can go into them")
            elif not layout.html and 2 * len(list(filter(_END_TAG.search, texts))) > len(texts):
                found.append(f"{start} have markup; see --html, or documents.html")
            elif self.sample.is_one_list(path):
                found.append(f"{self.source}: the list at {path!r} is read as one text; see --each")
        return found

    def warnings(self) -> list[str]:
        """What the user should know, once all is read."""
        found = self.doubts()
        if first := self._first_without_text:
            found.append(
                f"{self.source}: records without a text, left out: {self.without_text:,}."
                f" The first is {self.place(first)}."
            )
        return found

    def _record_groups(
        self, path: Path, options: FileOptions
    ) -> Generator[list[RawRecord], None, None]:
        opened = os.fdopen(os.dup(0), "rb") if path == STANDARD_INPUT else path.open("rb")
        with opened, unpacked(opened, self.source) as contents:
            options = options._replace(most_bytes=MOST_FILE_BYTES)
            self._splitter = splitter = Splitter(self.source, options, contents.inner_name)
            while chunk := contents.read(_CHUNK_BYTES):
                yield splitter.feed(chunk)
            last = splitter.finish()
            if isinstance(splitter.cutter, Items) and splitter.cutter.is_open:
                raise ValueError(f"{self.source} is cut short: its JSON array does not end")
            yield last


def _next_group(records: Iterator[RawRecord]) -> list[RawRecord]:
    group, size = [], 0
    for record in islice(records, _GROUP_RECORDS):
        group.append(record)
        if (size := size + record[1]) > _CHUNK_BYTES:
            break
    return group


def reading_of(files: Files, layout: Documents) -> Reading:
    return Reading(layout, files.encoding, files.sheet)


def with_paths_found(config: Config) -> Config:
    """With the text's path, and an export's one list, filled in from the input file."""
    files, layout = config.files, config.documents
    if files is None or layout.format != "json" or not (path := files.documents).is_file():
        return config
    if layout.changes:
        return config
    # A file that grows has just one record at first, too.
    may_wrap = not files.follow or path.suffix.lower() in (".json", ".zip")
    try:
        with DocumentFile(path, reading_of(files, layout), may_wrap=may_wrap) as file:
            found, warnings, is_json = file.layout, file.doubts(), not file.is_table
    except ValueError:
        return config  # Reading meets the fault in its turn, after the records before it.
    for warning in warnings:
        log.warning("the file may be misread", extra={"problem": warning})
    if is_json and "text" not in layout.model_fields_set and found.text != layout.text:
        # Its first records, such as a log's opening message, may be unlike those to come.
        found = found.model_copy(update={"text": (f"text|{found.text[0]}",)})
    if found != layout:
        log.info("found the paths", extra=found.model_dump(include={"text", "each", "id"}))
    return config.model_copy(update={"documents": found})
