"""What a review of one file is about, and the documents that it takes from the file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from scalstream.config.engine import Target
from scalstream.messages import Model
from scalstream.offline.local_review.store import ReviewStore
from scalstream.transport.tables.reading import read_table
from scalstream.transport.tables.table import TEXT_NAMES, Table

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
    """The columns whose cells are joined into the document. By default, found by name."""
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

    @classmethod
    def read(cls, path: Path, plan: Plan) -> "TableDocuments":
        table = read_table(path, plan.text or TEXT_NAMES, encoding=plan.encoding, sheet=plan.sheet)
        columns = plan.text or (table.text_column(),)
        for name in plan.show:
            table.cells(name)
        texts = [_joined(cells) for cells in zip(*map(table.cells, columns), strict=True)]
        if not (rows := [row for row, text in enumerate(texts) if text]):
            raise ValueError(f"{path} has no text in {' or '.join(map(repr, columns))}")
        ids = table.places if table.find("id") is None else table.cells("id")
        return cls(table, rows, [texts[row] for row in rows], [ids[row] for row in rows])

    def fields(self, position: int, columns: Sequence[str]) -> dict[str, str]:
        cells = self.table.rows[self.rows[position]]
        found = [at for at in map(self.table.find, columns) if at is not None]
        return {self.table.columns[at]: cells[at] for at in found}

    @property
    def digest(self) -> str:
        """A hash of the texts. It ignores white space, which saving the file again may change."""
        digest = hashlib.sha256()
        for text in self.texts:
            digest.update(" ".join(text.split()).encode() + b"\n")
        return digest.hexdigest()


def _joined(cells: Sequence[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, cells)))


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
    plan = plan.model_copy(update={"digest": documents.digest})
    if before and before.digest != plan.digest:
        raise ValueError(f"{folder} began on other texts than {path} holds now; {afresh}")
    return plan, documents, before is None
