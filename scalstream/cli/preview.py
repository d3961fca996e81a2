import os
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG
from scalstream.cli.reading import EachPath, Html, IdPath, Sheet, TextPaths, reading_from
from scalstream.cli.terminal import warn

if TYPE_CHECKING:
    from scalstream.config.daemon import Config
    from scalstream.text.document import Document
    from scalstream.transport.decoding.topics import DecodedTopics
    from scalstream.transport.files.documents import Reading

_MOST_FAULTS_SHOWN = 5


def preview(
    file: Annotated[
        Path | None, typer.Argument(help="A file, or - for standard input. Default: the config's.")
    ] = None,
    text: TextPaths = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    encoding: Annotated[str | None, typer.Option(help="The file's, if it is not UTF-8.")] = None,
    sheet: Sheet = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The most documents to print.")] = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="Read as this config's daemon would."),
    ] = None,
) -> None:
    """Print the documents of a file or a topic as they would be screened, as JSON lines."""
    from pydantic_core import to_json

    from scalstream.config.loading import load_config

    settings = None
    if config or file is None:
        settings = load_config(config or Path(os.environ.get("SCALSTREAM_CONFIG", DEFAULT_CONFIG)))
    if settings and settings.files:
        file = file or settings.files.documents
        encoding, sheet = encoding or settings.files.encoding, sheet or settings.files.sheet
    base = settings.documents if settings else None
    reading = reading_from(text, id, each, html, encoding or "utf-8", sheet, base=base)
    if file and reading.layout.changes:
        documents = _of_changes(file, reading)
    elif file:
        documents = _of_file(file, reading)
    else:
        assert settings
        documents = _of_topics(settings.model_copy(update={"documents": reading.layout}))
    for document in islice(documents, limit):
        extras = {"fields": document.fields, "signals": document.signals}
        line = {"id": document.id, "text": document.text} | {k: v for k, v in extras.items() if v}
        sys.stdout.buffer.write(to_json(line) + b"\n")
    sys.stdout.buffer.flush()


def _of_file(path: Path, reading: "Reading") -> Iterator["Document"]:
    """A broken record is named, and the others are still shown."""
    from scalstream.text.document import Document
    from scalstream.transport.files.documents import DocumentFile

    faults: list[ValueError] = []
    broken = 0
    with DocumentFile(path, reading) as file:
        if file.layout.text != reading.layout.text and not file.is_table:
            warn(
                f"The text is at {' and '.join(file.layout.text)}. For a topic, set documents.text."
            )
        for entry in file.entries(limited=True):
            if isinstance(found := entry.outcome, Document):
                file.documents += 1
                yield found if found.id else found._replace(id=entry.name)
            elif not file.passes_over(entry) and (broken := broken + 1) <= _MOST_FAULTS_SHOWN:
                faults.append(file.broken(entry))
    if faults and not file.documents:
        raise faults[0]
    file.require_documents()
    for line in (*file.warnings(), *map(str, faults[:-1])):
        warn(line)
    if faults:
        raise ValueError(f"{faults[-1]}. Unusable records in all: {broken:,}")


def _of_changes(path: Path, reading: "Reading") -> Iterator["Document"]:
    from scalstream.config.values import STANDARD_INPUT
    from scalstream.store.rows import Cursor
    from scalstream.transport.decoding.topics import decode_topics
    from scalstream.transport.files.streams import FileSource, StreamSource

    options, last = reading.options(), dict[int, int | None]()
    is_pipe = path == STANDARD_INPUT or path.is_fifo()
    source = (
        StreamSource(path, options)
        if is_pipe
        else FileSource(path, options, follow=lambda: False, required=True)
    )

    def recall(rows: Collection[int]) -> dict[int, int | None]:
        return {row: last.get(row) for row in rows}

    for batch in source.read(None):
        cursor = Cursor(source=source.name)
        decoded = decode_topics(batch.records, cursor, reading.layout, (), recall)
        last.update(decoded.rows.texts)
        _warn_of(source.name, len(batch.records), decoded)
        yield from (arrival.document for arrival in decoded.arrivals)


def _of_topics(config: "Config") -> Iterator["Document"]:
    """The newest records of each."""
    from scalstream.daemon.doctor.topics import newest_documents

    assert config.kafka
    sampled = shown = 0
    for topic, records, decoded in newest_documents(config):
        if decoded is None:
            raise ValueError(f"{topic} cannot be read; `scalstream doctor` says why")
        _warn_of(topic, records, decoded)
        sampled, shown = sampled + records, shown + len(decoded.arrivals)
        yield from (arrival.document for arrival in decoded.arrivals)
    if not shown:
        topics = " or ".join(config.kafka.topics.wanted)
        raise ValueError(f"{topics} has no usable document among its newest {sampled:,} records")


def _warn_of(source: str, records: int, decoded: "DecodedTopics") -> None:
    details = Counter(str(error) for _, error in decoded.refusals)
    for detail, count in details.most_common(_MOST_FAULTS_SHOWN):
        warn(f"{source}: {count:,} of {records:,} records cannot be used: {detail}.")
