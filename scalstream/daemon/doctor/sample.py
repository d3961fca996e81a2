"""Reads real records as the daemon would, and finds the text where the config misses it."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any

from scalstream.config.daemon import Config, Documents
from scalstream.config.engine import attribute_paths
from scalstream.config.topic_names import TOPIC_FIELD
from scalstream.config.values import STANDARD_INPUT
from scalstream.daemon.doctor.fields import check_fields
from scalstream.daemon.doctor.findings import Findings, ok, problem, warning
from scalstream.store.rows import Cursor
from scalstream.text.document import Document
from scalstream.transport.decoding.changes import is_change_event, row_in
from scalstream.transport.decoding.documents import EMPTY_TEXT, items_of
from scalstream.transport.decoding.parsing import UnusableRecordError, parse_json
from scalstream.transport.decoding.paths import find, signals_in
from scalstream.transport.decoding.topics import decode_topics
from scalstream.transport.files.documents import reading_of, with_paths_found
from scalstream.transport.files.streams import FileSource
from scalstream.transport.ports import Received

SAMPLE_SIZE = 200
_DEEPEST_SUGGESTED = 6
_CURSOR = Cursor(source="")


def check_file(config: Config) -> Findings:
    assert config.files
    path = config.files.documents
    if path == STANDARD_INPUT or path.is_fifo():
        yield ok("They come through a pipe, so none was sampled.")
        return
    layout = with_paths_found(config).documents
    if layout.text != config.documents.text:
        yield ok(f"The text is read from {' and '.join(layout.text)}. See documents.text.")
    source = FileSource(
        path, reading_of(config.files, layout).options(), follow=lambda: False, required=True
    )
    with closing(source.read(None)) as batches:
        records = list(islice(chain.from_iterable(b.records for b in batches), SAMPLE_SIZE))
    yield from check_records(records, layout)
    yield from check_fields(config, documents_in(records, source.name, layout, config))


def documents_in(
    records: Sequence[Received], source: str, layout: Documents, config: Config
) -> list[Document]:
    """With the fields that the config reads."""
    paths = attribute_paths(config, config.watches)
    decoded = decode_topics(records, Cursor(source=source), layout, paths)
    return [arrival.document for arrival in decoded.arrivals]


def check_records(records: Sequence[Received], layout: Documents) -> Findings:
    records = [record for record in records if record.value is not None]
    if not records:
        yield warning("There is no record yet, so the paths in [documents] are unchecked.")
        return
    bodies: list[dict[str, Any]] = []
    for record in records:
        with suppress(UnusableRecordError):
            items = (
                [row_in(record)] if layout.changes else items_of(parse_json(record), layout.each)
            )
            bodies += [body for body in items if isinstance(body, dict)]
    if not layout.changes and any(map(is_change_event, bodies)):
        yield warning(
            "The records are a change stream, and each update would count as a document."
            " Set documents.changes = true."
        )
    arrivals, refusals, rows = decode_topics(records, _CURSOR, layout)
    names, usable = [arrival.document.id for arrival in arrivals], len(records) - len(refusals)
    if rows.counts:
        yield ok(f"{sum(rows.counts.values())} of {len(records)} changes bring no new text.")
    if layout.changes and usable and not rows.texts:
        yield warning("No key or id names the rows, so updates cannot be told. See documents.id.")
    failures = Counter(error.reason for _, error in refusals)
    details = {error.reason: str(error) for _, error in refusals}
    if names:
        yield ok(f"{usable} of {len(records)} sampled records are usable.")
    report = (
        problem if 2 * max(len(names), usable if layout.changes else 0) < len(records) else warning
    )
    if empty := failures.pop(EMPTY_TEXT, 0):
        yield (ok if names else problem)(
            f"{empty} of {len(records)} have a blank text, which is no document."
        )
    for reason, count in failures.most_common():
        advice = _advice(reason, bodies)
        yield report(f"{count} of {len(records)} would be dead letters: {details[reason]}.{advice}")
    if layout.format == "text" and len(bodies) == len(records):
        yield warning('The records are JSON, and are read whole. Remove documents.format = "text".')
    if layout.format == "json" and names:
        yield from _check_paths(bodies, layout)
    if 2 * len(set(names)) < len(names) and not layout.changes:
        yield warning(
            f"{len(names)} documents share {len(set(names))} ids. Each still counts, but alerts"
            " will be hard to trace. See documents.id and documents.id_from_key."
        )


def _check_paths(bodies: Sequence[dict[str, Any]], layout: Documents) -> Findings:
    paths = {"text": layout.text, "pass_on": layout.pass_on}
    if not layout.id_from_key and not layout.changes:
        paths["id"] = (layout.id,)
    for path in layout.signals:
        if not any(signals_in(body, [path]) for body in bodies):
            yield warning(f"No sampled record has a number at {path!r}. See documents.signals.")
    for setting, own in paths.items():
        for path in own:
            if TOPIC_FIELD not in path and all(find(body, path) is None for body in bodies):
                yield warning(f"No sampled record has {path!r}. See documents.{setting}.")


def _advice(reason: str, bodies: Sequence[dict[str, Any]]) -> str:
    if reason == "not_json" and not bodies:
        return ' For plain text, set documents.format = "text".'
    words = Counter[str]()
    for body in bodies if reason in ("no_text", "wrong_type") else ():
        for path, text in _texts(body, ()):
            words[path] += len(text) if " " in text or not text.isascii() else 1
    if not words:
        return ""
    return f" Most of the text is at documents.text = {json.dumps(words.most_common(1)[0][0])}."


def _texts(value: Any, path: tuple[str, ...], depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield ".".join(path), value
    elif isinstance(value, dict) and depth < _DEEPEST_SUGGESTED:
        for name, inner in value.items():
            yield from _texts(inner, (*path, name), depth + 1)
    elif isinstance(value, list) and depth < _DEEPEST_SUGGESTED:
        for inner in value:
            yield from _texts(inner, path, depth + 1)
