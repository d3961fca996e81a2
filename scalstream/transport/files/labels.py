"""Labels as CSV or JSON Lines: written to read back whole, and read as people save them."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from scalstream.config.problems import describe
from scalstream.store.rows import LabelRow
from scalstream.transport.tables.reading import read_table
from scalstream.transport.tables.table import TEXT_NAMES, Table, listed, plain_name
from scalstream.transport.tables.writing import replacing, unguarded, write_csv

COLUMNS = tuple(LabelRow.model_fields)
MOST_ROW_BYTES = 1_000_000
_JSON = {".jsonl", ".ndjson", ".json"}
_VERDICTS = {
    **dict.fromkeys(("yes", "true", "1"), "relevant"),
    **dict.fromkeys(("no", "false", "0"), "not_relevant"),
}
_TIME = TypeAdapter(datetime)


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
    path: Path, watch: str | None, encoding: str = "utf-8", sheet: str | None = None
) -> tuple[list[LabelRow], int]:
    """The labels, and the number of rows without a verdict.

    Raises ValueError, naming the first row that cannot be used. `watch` is given every row,
    whichever one watch the file names.
    """
    table = read_table(path, (*TEXT_NAMES, "verdict"), encoding=encoding, sheet=sheet)
    columns = _columns(table)
    if not _JSON & {suffix.lower() for suffix in path.suffixes}:
        columns = {name: list(map(unguarded, cells)) for name, cells in columns.items()}
    if watch is not None and len(named := sorted(set(columns.get("watch", ())) - {""})) > 1:
        raise ValueError(f"{path} has labels of {listed(named)}, and --watch would mix them")
    rows, repeats = [], Counter[bytes]()
    for place, *cells in zip(table.places, *columns.values(), strict=True):
        given = {name: cell for name, cell in zip(columns, cells, strict=True) if cell}
        if not given.get("verdict", "").strip():
            continue
        if watch is not None:
            given["watch"] = watch
            given.pop("definition", None)
        try:
            rows.append(_row(given, repeats))
        except ValueError as error:
            problem = describe(error) if isinstance(error, ValidationError) else error
            raise ValueError(f"{path}, {place}: {problem}") from None
    if table.places and not rows:
        raise ValueError(f"{path}: the verdict column is empty")
    return rows, len(table.places) - len(rows)


def _columns(table: Table) -> dict[str, list[str]]:
    optional = [name for name in COLUMNS if name != "text" and table.find(name) is not None]
    try:
        text = table.text_column()
    except ValueError:
        text = "text"  # so that the error names the missing column
    return {"text": table.cells(text)} | {n: table.cells(n) for n in ("verdict", *optional)}


def _row(given: dict[str, str], repeats: Counter[bytes]) -> LabelRow:
    if "watch" not in given:
        raise ValueError("no watch is named; add a watch column, or give --watch")
    if not given.setdefault("text", "").strip() and "id" not in given:
        raise ValueError("the text is empty")
    verdict = plain_name(given["verdict"])
    given["verdict"] = _VERDICTS.get(verdict, verdict)
    if "judged_at" in given:
        given["judged_at"] = _zoned(given["judged_at"])
    # Made from the row, so that importing a file twice adds nothing.
    identity = to_json([given.get(name) for name in ("text", "verdict", "reviewer", "judged_at")])
    repeats[own := given["watch"].encode() + identity] += 1
    given.setdefault("id", hashlib.blake2b(b"%d" % repeats[own] + own, digest_size=12).hexdigest())
    given.setdefault("document_id", given["id"])
    row = LabelRow.model_validate(given)
    if len(to_json(row)) > MOST_ROW_BYTES:
        raise ValueError(f"a label may take {MOST_ROW_BYTES:,} bytes")
    return row


def _zoned(text: str) -> str:
    """Spreadsheets drop the zone, so a time without one is taken as UTC."""
    try:
        time = _TIME.validate_python(text.strip())
        # The row's id is made from this, so one moment must have one spelling.
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValidationError, OverflowError):
        raise ValueError("judged_at should be a time such as 2026-01-31T09:00:00Z") from None
