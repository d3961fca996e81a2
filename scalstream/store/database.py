"""The state file's format, and how it is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock

APPLICATION_ID = int.from_bytes(b"SCAL")

# Step i takes a file from format i to format i + 1. A released step never changes.
MIGRATIONS = (
    """
    CREATE TABLE records (
        kind TEXT NOT NULL, key INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (kind, key)
    );
    CREATE TABLE cursors (
        input TEXT NOT NULL, source TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (input, source)
    );
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        output TEXT NOT NULL, key TEXT NOT NULL, body BLOB NOT NULL
    );
    CREATE TABLE estimates (
        id TEXT NOT NULL, watch TEXT NOT NULL, kind TEXT NOT NULL, time REAL NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX estimates_by_watch ON estimates (watch, kind);
    CREATE TABLE recent_alerts (watch TEXT NOT NULL, time REAL NOT NULL, body TEXT NOT NULL);
    CREATE INDEX recent_alerts_by_watch ON recent_alerts (watch);
    CREATE TABLE watch_edits (name TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE label_origins (
        case_number INTEGER NOT NULL, label TEXT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (case_number, label)
    );
    CREATE TABLE counts (
        name TEXT NOT NULL, input TEXT NOT NULL, reason TEXT NOT NULL, total INTEGER NOT NULL,
        PRIMARY KEY (name, input, reason)
    );
    CREATE TABLE dead_letters (
        place INTEGER PRIMARY KEY, input TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
        rejected_at REAL NOT NULL, source TEXT NOT NULL, epoch INTEGER NOT NULL,
        partition INTEGER NOT NULL, offset INTEGER NOT NULL, time REAL NOT NULL,
        history INTEGER NOT NULL, key BLOB, value BLOB NOT NULL
    );
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    """,
)
FORMAT_VERSION = len(MIGRATIONS)

_ADVICE = {
    sqlite3.SQLITE_FULL: "free some space and start again; nothing that was committed is lost",
    sqlite3.SQLITE_CORRUPT: "restore the file from a backup",
    sqlite3.SQLITE_NOTADB: "check the `state` setting, or restore the file from a backup",
}


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into an OSError that names the file and what to do."""
    try:
        yield
    except sqlite3.Error as error:
        advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        raise OSError(f"state file {path}: {error}" + (f"; {advice}" if advice else "")) from error


def writer_lock(path: Path) -> BaseFileLock:
    # Resolved, so that two names for one file share one lock.
    return FileLock(f"{path.resolve()}.lock")


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file. Raises ValueError for a file that this version must leave alone."""
    application, version, tables = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (tables or version or application):
        raise ValueError(f"{path} is another program's database; check the `state` setting")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, from a newer scalstream; this one reads up to format"
            f" {FORMAT_VERSION}. Upgrade scalstream. The file is unchanged."
        )
    return int(version)


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with explained(path), closing(sqlite3.connect(uri, uri=True)) as connection:
        yield connection


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create or upgrade the file. The caller holds `writer_lock`."""
    if not path.exists():
        # It holds documents and the secret. SQLite gives its side files the same mode.
        path.touch(mode=0o600)
    with read_only(path) as reader:
        version = format_of(reader, path)
    with explained(path):
        connection = sqlite3.connect(path)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        for reached, step in enumerate(MIGRATIONS[version:], start=version + 1):
            connection.executescript(
                f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID};"
                f" PRAGMA user_version = {reached}; COMMIT;"
            )
    return connection
