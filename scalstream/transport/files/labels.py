"""Labels as CSV or JSON Lines: written to read back whole, and read as people save them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from scalstream.config.problems import describe
from scalstream.store.rows import LabelRow
from scalstream.text.document import Document
from scalstream.transport.decoding.documents import name_of
from scalstream.transport.decoding.paths import find
from scalstream.transport.decoding.times import TimeReader
from scalstream.transport.files.documents import DocumentFile, FileEntry, Reading
from scalstream.transport.files.verdicts import (
    VERDICT_NAMES,
    class_key,
    classes_in,
    keys_in,
    verdicts_of,
)
from scalstream.transport.tables.table import listed, plain_name
from scalstream.transport.tables.writing import replacing, unguarded, write_csv

COLUMNS = tuple(LabelRow.model_fields)
MOST_ROW_BYTES = 1_000_000
_OF_AN_EXPORT = {"id", "document_id", "watch"}


@dataclass
class LabelFile:
    """The labels in a file, and what was passed over."""

    rows: list[LabelRow] = field(default_factory=list)
    unjudged: int = 0
    without_text: int = 0
    disputed: list[str] = field(default_factory=list)
    """The places of rows that hold verdicts which disagree."""
    warnings: list[str] = field(default_factory=list)


def write_labels(path: Path, rows: Iterable[LabelRow]) -> int:
    """Replace the file whole, or not at all. Returns the number of rows."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".jsonl", ".ndjson"):
        raise ValueError(f"{path}: the name must end in .csv or .jsonl")
    records = [row.model_dump(mode="json") for row in rows]
    if suffix == ".csv":
        write_csv(path, COLUMNS, (list(record.values()) for record in records))
    else:
        with replacing(path) as opened:
            opened.writelines(f"{to_json(record).decode()}\n" for record in records)
    return len(records)


def read_labels(
    path: Path,
    watch: str | None,
    reading: Reading | None = None,
    verdict: str | None = None,
    relevant: Sequence[str] = (),
) -> LabelFile:
    """Raises ValueError, naming the first row that cannot be used.

    `watch` is given every row, whichever one watch the file names. `verdict` is a path, and
    `relevant` names the file's own classes.
    """
    reading, found, repeats = reading or Reading(), LabelFile(), Counter[bytes]()
    read_time, wanted = TimeReader(reading.dates), {class_key(name) for name in relevant}
    with DocumentFile(path, reading, [verdict or "verdict"]) as file:
        entries = list(file.read())
        if not entries and file.is_table:
            return found  # as an export of no labels is
        if not file.documents and not file.sample.has(file.layout.text[0]):
            file.require_documents()
        verdict_path, paths = _verdict_path(file, verdict), _other_paths(file)
        named = {name_of(find(entry.body, paths["watch"])) for entry in entries} - {""}
        if watch is not None and len(named) > 1:
            raise ValueError(
                f"{path} has labels of {listed(sorted(named))}, and --watch would mix them"
            )
        classes: set[str] = set()
        for entry in entries:
            try:
                classes.update(own := classes_in(find(entry.body, verdict_path)))
                if len(verdicts := verdicts_of(own, wanted)) != 1:
                    found.unjudged += not verdicts
                    found.disputed += [file.place(entry)] if verdicts else []
                    continue
                given = _cells(file, entry, paths, read_time) | {"verdict": verdicts.pop()}
                # An export may hold a verdict on a blank text, which must read back.
                if not given.setdefault("text", "").strip() and not given.keys() >= _OF_AN_EXPORT:
                    found.without_text += 1
                    continue
                if watch is not None:
                    given["watch"] = watch
                    given.pop("definition", None)
                found.rows.append(_row(given, repeats))
            except ValueError as error:
                problem = describe(error) if isinstance(error, ValidationError) else error
                raise file.fault(entry, problem) from None
        found.warnings = file.doubts()
        if verdict is None and plain_name(verdict_path) != "verdict":
            found.warnings.append(f"The verdicts are read from {verdict_path!r}; see --verdict.")
    if found.without_text and not found.rows:
        file.require_documents()
    if not classes:
        raise ValueError(f"{path}: the verdict column is empty")
    if unseen := sorted(wanted - keys_in(classes)):
        raise ValueError(f"{path} has no class {unseen[0]!r}, only {listed(sorted(classes))}")
    return found


def _verdict_path(file: DocumentFile, given: str | None) -> str:
    path = file.sample.spelt(given) if given else file.sample.named("verdict", VERDICT_NAMES)
    # Verdicts may begin after the sample, but only where the file has a place for them.
    if path is None or (file.is_table and not file.sample.has(path)):
        raise ValueError(
            f"{file.source} has no column {given or 'verdict'!r}; name the one with --verdict."
            f" {file.fields()}"
        )
    return path


def _other_paths(file: DocumentFile) -> dict[str, str]:
    paths = {name: file.sample.spelt(name) for name in COLUMNS if name not in ("text", "verdict")}
    return paths | {"id": file.layout.id}


def _cells(
    file: DocumentFile, entry: FileEntry, paths: dict[str, str], read_time: TimeReader
) -> dict[str, str]:
    cells = {name: name_of(find(entry.body, path)) for name, path in paths.items()}
    if isinstance(entry.outcome, Document):
        cells["text"] = entry.outcome.text
    elif isinstance(blank := find(entry.body, file.layout.text[0]), str):
        cells["text"] = blank
    if stamp := cells.pop("judged_at").strip():
        try:
            # The row's id is made from this, so one moment must have one spelling.
            cells["judged_at"] = read_time(stamp).isoformat()
        except ValueError as error:
            raise ValueError(f"judged_at {error}") from None
    return {name: unguarded(own) if file.is_table else own for name, own in cells.items() if own}


def _row(given: dict[str, str], repeats: Counter[bytes]) -> LabelRow:
    if "watch" not in given:
        raise ValueError("no watch is named; add a watch column, or give --watch")
    # Made from the row, so that importing a file twice adds nothing.
    identity = to_json([given.get(name) for name in ("text", "verdict", "reviewer", "judged_at")])
    repeats[own := given["watch"].encode() + identity] += 1
    given.setdefault("id", hashlib.blake2b(b"%d" % repeats[own] + own, digest_size=12).hexdigest())
    given.setdefault("document_id", given["id"])
    row = LabelRow.model_validate(given)
    if len(to_json(row)) > MOST_ROW_BYTES:
        raise ValueError(f"a label may take {MOST_ROW_BYTES:,} bytes")
    return row
