"""The state file of a review or a study: its settings, its progress, and every label."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from scalstream.messages import Label

_APPLICATION_ID = int.from_bytes(b"scrv")
_FORMAT = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE entries (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE labels (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {_FORMAT};
    COMMIT;
"""


class ReviewStore:
    """Owns the SQLite file, and locks others out. A write has reached the disk when it returns."""

    def __init__(self, path: Path) -> None:
        self._path = path
        path.touch(0o600)
        self._database = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            self._claim()
        except BaseException:
            self._database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def entry(self, name: str) -> str | None:
        with self._transaction():
            row = self._database.execute("SELECT json FROM entries WHERE name = ?", [name])
            return next((json for (json,) in row.fetchall()), None)

    def set_entry(self, name: str, json: str) -> None:
        with self._transaction():
            self._database.execute("REPLACE INTO entries VALUES (?, ?)", [name, json])

    def labels(self) -> list[Label]:
        """Oldest first, the retracted ones too."""
        with self._transaction():
            rows = self._database.execute("SELECT json FROM labels ORDER BY number").fetchall()
        return [Label.model_validate_json(json) for (json,) in rows]

    def append(self, labels: Sequence[Label]) -> None:
        rows = [[label.model_dump_json(exclude_none=True)] for label in labels]
        with self._transaction():
            self._database.executemany("INSERT INTO labels (json) VALUES (?)", rows)

    def _claim(self) -> None:
        with self._transaction():
            # The lock is kept until the file is closed, or the process dies.
            self._database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            application, version, schema_changes = (
                self._database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
            if not schema_changes:
                self._database.executescript(_SCHEMA)
            elif application != _APPLICATION_ID:
                raise ValueError(f"{self._path} is not the state of a review")
            elif version > _FORMAT:
                raise ValueError(f"{self._path} was written by a newer scalstream; upgrade")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another scalstream is using it" if busy else str(error)
            raise OSError(0, cause, str(self._path)) from None
