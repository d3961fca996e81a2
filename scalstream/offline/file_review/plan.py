"""What a review of one file is about, and the documents that it takes from the file."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from scalstream.config.daemon import Documents
from scalstream.config.engine import Target
from scalstream.messages import Model
from scalstream.offline.local_review.store import ReviewStore
from scalstream.text.document import Document
from scalstream.transport.decoding.discovery import flattened
from scalstream.transport.decoding.paths import find
from scalstream.transport.files.documents import DocumentFile, Reading
from scalstream.transport.tables.table import MOST_COLUMNS, Table

STATE_NAME, RANKED_NAME, REPORT_NAME = "review.db", "ranked.csv", "report.html"
_FIXED = {"query": "--query", "subsample": "--subsample", "seed": "--seed", "encoder": "--encoder"}


class Plan(Model):
    """A review's options. They are stored with it, so that resuming needs none."""

    model_config = ConfigDict(str_strip_whitespace=True)

    query: str = Field(pattern=r"\S")
    guidance: str = ""
    target: Target = 0.9
    subsample: int = Field(default=10, ge=2, le=10_000)
    seed: int = 0
    text: tuple[str, ...] = ()
    """The paths whose texts are joined into the document. By default, found by name."""
    id: str | None = None
    each: str | None = None
    html: bool = False
    show: tuple[str, ...] = ()
    """The columns shown beside it."""
    encoding: str = "utf-8"
    sheet: str | None = None
    encoder: str = "none"
    digest: str = ""
    """A hash of the documents. They must not change, since the audit knows them by position."""


@dataclass(frozen=True)
class TableDocuments:
    """The documents in a table, and the row that each came from."""

    table: Table
    rows: list[int]
    """Those that hold some text. The other lists have an entry for each."""
    texts: list[str]
    ids: list[str]
    shown: list[dict[str, str]]
    paths: tuple[str, ...]
    """Where the texts were found."""
    warnings: list[str]

    @classmethod
    def read(cls, path: Path, plan: Plan) -> "TableDocuments":
        given = plan.model_dump(include={"text", "id", "each", "html"}, exclude_defaults=True)
        with DocumentFile(path, Reading(Documents(**given), plan.encoding, plan.sheet)) as file:
            entries = list(file.read())
        file.require_documents()
        bodies = [entry.body if isinstance(entry.body, dict) else {} for entry in entries]
        found = {at: e.outcome for at, e in enumerate(entries) if isinstance(e.outcome, Document)}
        show = [file.sample.spelt(name) for name in plan.show]
        for name in show:
            if name not in file.sample.paths() and all(find(body, name) is None for body in bodies):
                raise ValueError(f"{path} has no column {name!r}. {file.fields()}")
        return cls(
            _table_of(str(path), bodies, [entry.number for entry in entries]),
            list(found),
            [document.text.strip() for document in found.values()],
            [document.id or file.place(entries[at]) for at, document in found.items()],
            [{name: _cell(find(bodies[at], name)) for name in show} for at in found],
            file.layout.text,
            file.doubts(),
        )

    def as_cells(self) -> "TableDocuments":
        """As the first release read them, for a review that it began: JSON stays as text."""
        columns = [
            at
            for path in self.paths
            for at, name in enumerate(self.table.columns)
            if f"{path}.".startswith(f"{name}.")
        ]
        cells = ([self.table.rows[row][at].strip() for at in columns] for row in self.rows)
        return replace(self, texts=["\n\n".join(filter(None, own)) for own in cells])

    @property
    def digest(self) -> str:
        """A hash of the texts. It ignores white space, which saving the file again may change."""
        digest = hashlib.sha256()
        for text in self.texts:
            digest.update(" ".join(text.split()).encode() + b"\n")
        return digest.hexdigest()


def _table_of(source: str, bodies: Sequence[dict[str, Any]], numbers: list[int]) -> Table:
    flat = [flattened(body) for body in bodies]
    columns = list(dict.fromkeys(name for record in flat for name in record))
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"{source} has over {MOST_COLUMNS:,} different fields")
    rows = [[_cell(record.get(name)) for name in columns] for record in flat]
    return Table(source, columns, rows, numbers)


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def default_folder(file: Path) -> Path:
    return file.parent / f"{file.name}.review"


def stored_plan(store: ReviewStore) -> Plan | None:
    stored = store.entry("plan")
    return None if stored is None else Plan.model_validate_json(stored)


def prepare(path: Path, folder: Path, options: dict[str, Any]) -> tuple[Plan, TableDocuments, bool]:
    """Join the options given now to those of the review in `folder`, and say if that is new.

    It writes nothing.
    """
    before = None
    if (folder / STATE_NAME).exists():
        with ReviewStore(folder / STATE_NAME) as store:
            before = stored_plan(store)
    if before is None and "query" not in options:
        path.stat()
        raise ValueError('say what to look for, as in --query "stolen card data for sale"')
    plan = Plan.model_validate((before.model_dump() if before else {}) | options)
    afresh = "to start another review, name a new folder with --out"
    for name, flag in _FIXED.items():
        if before and getattr(before, name) != getattr(plan, name):
            raise ValueError(f"{folder} began with {flag} {getattr(before, name)!r}; {afresh}")
    documents = TableDocuments.read(path, plan)
    if before and before.digest != documents.digest:
        documents = documents.as_cells()
    plan = plan.model_copy(update={"digest": documents.digest})
    if before and before.digest != plan.digest:
        raise ValueError(f"{folder} began on other texts than {path} holds now; {afresh}")
    return plan, documents, before is None
