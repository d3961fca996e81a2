"""JSON and JSON Lines."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from scalstream.text.surrogates import whole_characters
from scalstream.transport.tables.grid import holds_any
from scalstream.transport.tables.table import MOST_COLUMNS, Table, listed

# A byte-order mark between records is left by joining files end to end.
_GAP = re.compile(r"[\s\ufeff]*")


def read_records(source: str, text: str, expected: Collection[str]) -> Table:
    """Objects one after another, or a list of them, which may be wrapped in an object."""
    try:
        records = list(_values(text))
        if len(records) == 1 and (inner := _list_in(source, records[0][1], expected)) is not None:
            records = [(f"record {number}", value) for number, value in enumerate(inner, 1)]
        flat = [dict(_cells_of(source, place, record)) for place, record in records]
    except json.JSONDecodeError as error:
        raise ValueError(f"{source}, line {error.lineno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(f"{source}: the JSON is nested too deeply") from None
    if not flat:
        raise ValueError(f"{source} is empty")
    columns = list(dict.fromkeys(name for record in flat for name in record))
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"{source} has over {MOST_COLUMNS:,} different fields")
    rows = [[record.get(name, "") for name in columns] for record in flat]
    return Table(source, columns, rows, [place for place, _ in records])


def _values(text: str) -> Iterator[tuple[str, Any]]:
    decoder, line, start, end = json.JSONDecoder(strict=False), 1, 0, 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        value, end = decoder.raw_decode(text, start)
        yield f"line {line}", value


def _list_in(source: str, value: Any, expected: Collection[str]) -> list[Any] | None:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        return None
    if holds_any([name for name, field in value.items() if isinstance(field, str)], expected):
        return None
    lists = [name for name, v in value.items() if isinstance(v, list) and v and type(v[0]) is dict]
    if len(lists) > 1:
        raise ValueError(f"{source} holds several lists of records, {listed(lists)}; keep one")
    return value[lists[0]] if lists else None


def _cells_of(source: str, place: str, record: Any) -> Iterator[tuple[str, str]]:
    if isinstance(record, str):
        record = {"text": record}
    if not isinstance(record, dict):
        raise ValueError(f'{source}, {place}: expected an object such as {{"text": "..."}}')
    return _flattened(record, "")


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is None:
            yield whole_characters(prefix + name), ""
        else:
            cell = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield whole_characters(prefix + name), whole_characters(cell)
