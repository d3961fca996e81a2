"""Writes schemas/, and the tables after the marker in the reference pages, from the code."""

import json
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from scalstream import messages
from scalstream.config.daemon import Config
from scalstream.config.loading import table_of
from scalstream.web.metrics import FAMILIES
from scalstream.web.screener import SCREENER_FAMILIES

ROOT = Path(__file__).parent.parent
MARKER = "<!-- `make reference` writes everything below this line. -->\n"
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
READ = {"document": messages.InputRecord, "label": messages.Label}
PUBLISHED = {
    "alert": messages.Alert,
    "label-request": messages.LabelRequest,
    "machine-request": messages.MachineRequest,
    "estimate": messages.Estimate,
    "event": messages.Event,
    "dead-letter": messages.DeadLetter,
    "notification": messages.Notification,
}


def generated() -> dict[Path, str]:
    files = {}
    for name, model in (READ | PUBLISHED).items():
        schema = model.model_json_schema(mode="validation" if name in READ else "serialization")
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
        files[ROOT / "schemas" / f"{name}.json"] = json.dumps(schema, indent=2) + "\n"
    pages = {"configuration": _settings(), "messages": _messages(), "metrics": _metrics()}
    for name, lines in pages.items():
        path = ROOT / "docs" / f"{name}.md"
        prose = path.read_text(encoding="utf-8").partition(MARKER)[0]
        files[path] = prose + MARKER + "".join(f"{line}\n" for line in lines)
    return files


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> Iterator[str]:
    yield ""
    for row in (header, ("---",) * len(header), *rows):
        cells = (" ".join(cell.split()).replace("|", "\\|") for cell in row)
        yield f"| {' | '.join(cells)} |"


def _choices(field: FieldInfo) -> str:
    values = [v for v in getattr(field.annotation, "__args__", ()) if isinstance(v, str)]
    return f" One of {', '.join(f'`{value}`' for value in values)}." if values else ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, timedelta):
        seconds = field.default.total_seconds()
        unit, length = next(unit for unit in _UNITS.items() if seconds % unit[1] == 0)
        return f'`"{seconds / length:g}{unit}"`'
    return "" if field.default is None else f"`{json.dumps(field.default, default=str)}`"


def _settings(model: type[BaseModel] = Config, path: str = "", many: bool = False) -> Iterator[str]:
    title = f"`[[{path}]]`" if many else f"`[{path}]`"
    yield from ("", f"### {title}", "", model.__doc__) if path else ("", "### Top level")
    fields = model.model_fields.items()
    rows = [
        (f"`{name}`", _default(field), (field.description or "") + _choices(field))
        for name, field in fields
        if not table_of(field)
    ]
    if rows:
        yield from _table(("Setting", "Default", "Meaning"), rows)
    for name, field in fields:
        if inner := table_of(field):
            yield from _settings(inner, f"{path}.{name}".lstrip("."), field.default == ())


def _messages() -> Iterator[str]:
    parts = {
        "high priority": messages.HighPriority,
        "trade-off point": messages.TradeoffPoint,
        "segment": messages.Segment,
        "rule figures": messages.RuleFigures,
        "weighted": messages.Weighted,
        "audit details": messages.AuditDetails,
        "paper figures": messages.PaperFigures,
        "origin": messages.Origin,
        "summary": messages.NotificationSummary,
    }
    for name, model in (READ | PUBLISHED | parts).items():
        yield from ("", f"### {name.replace('-', ' ').capitalize()}")
        if model.__doc__:
            yield from ("", model.__doc__)
        yield from _table(
            ("Field", "Meaning"),
            (
                (f"`{field_name}`", (field.description or "") + _choices(field))
                for field_name, field in model.model_fields.items()
            ),
        )


def _metrics() -> Iterator[str]:
    return _table(
        ("Metric", "Labels", "Meaning"),
        (
            (f"`scalstream_{f.name}`", ", ".join(f.labels), f.meaning)
            for f in (*FAMILIES, *SCREENER_FAMILIES)
        ),
    )


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
