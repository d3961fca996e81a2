"""A batch of records to arrivals. Plain ones go from column to column, and the rest singly."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from pydantic_core import from_json

from scalstream.config.daemon import Documents
from scalstream.engine.screening.arrivals import Arrival, Arrivals
from scalstream.store.rows import Cursor
from scalstream.text.document import DocumentColumns
from scalstream.transport.decoding.documents import SURELY_SMALL, UNUSED
from scalstream.transport.decoding.records import Refusal, document_decoder
from scalstream.transport.ports import Columns


def decode_batch(
    records: Columns, cursor: Cursor, layout: Documents, attribute_paths: Sequence[str] = ()
) -> tuple[Arrivals, list[Refusal]]:
    """The same as `document_decoder` gives."""
    decode = document_decoder(cursor, layout, None, attribute_paths)
    if attribute_paths or not is_plain(layout):
        singly, refusals = decode(records)
        return Arrivals.of(singly), refusals
    is_small = (records.sizes <= SURELY_SMALL) & ~records.problems.astype(bool)
    bodies = plain_objects(np.where(is_small, records.values, b"").tolist())
    names, texts = names_and_texts(bodies, layout)
    for at in [at for at, name in enumerate(names) if not name] if "" in names else ():
        names[at] = f"{cursor.source}:{records.partitions[at]}:{records.offsets[at]}"
    sources = np.empty(len(records), object)
    sources.fill(f"{cursor.source}#{cursor.epoch}")
    documents = DocumentColumns.made_of(names, texts)
    arrivals = Arrivals(documents, records.times, records.offsets, records.partitions, sources)
    if all(texts):
        return arrivals, []

    is_done = np.array(list(map(bool, texts)))
    places, others, refusals = is_done.nonzero()[0].tolist(), list[Arrival](), []
    for at, record in zip((~is_done).nonzero()[0].tolist(), records[~is_done], strict=True):
        singly, refused = decode([record])
        places += [at] * len(singly)
        others += singly
        refusals += refused
    arrivals = Arrivals.joined([arrivals[is_done], Arrivals.of(others)])
    return arrivals[np.argsort(places, kind="stable")], refusals


def is_plain(layout: Documents) -> bool:
    """Whether a document is just a name and a text, each at a field of its record."""
    more = layout.each or layout.html or layout.pass_on or layout.signals or layout.id_from_key
    is_field = not {".", "|", "*"} & set(layout.id)
    return layout.format == "json" and len(layout.text) == 1 and is_field and not more


def plain_objects(values: Sequence[bytes | None]) -> list[dict[str, Any]]:
    """An empty one for each value that is not one well-formed JSON object."""
    bodies = []
    for value in values:
        try:
            body = from_json(value or b"", cache_strings="keys")
        except ValueError:
            body = None
        bodies.append(body if type(body) is dict and UNUSED not in body else {})
    return bodies


def names_and_texts(
    bodies: Sequence[dict[str, Any]], layout: Documents
) -> tuple[list[str], list[str]]:
    """For a plain layout. A text is "" where the record needs a closer look."""
    text_path, id_path = layout.text[0], layout.id
    texts = [
        text if type(text := body.get(text_path)) is str and not text.isspace() else ""
        for body in bodies
    ]
    names = [body.get(id_path) for body in bodies]
    if set(map(type, names)) != {str}:
        for at, name in enumerate(names):
            if name is not None and type(name) not in (str, int):
                texts[at] = ""
        names = ["" if name is None else str(name) for name in names]
    return cast(list[str], names), texts
