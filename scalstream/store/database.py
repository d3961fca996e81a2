"""The state file's format, and how it is opened."""

import glob
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from scalstream.store.alerts.schema import ALERT_TABLES, ALERTS_WITHOUT_RANDOM_KEYS, add_functions
from scalstream.store.archive_schema import ARCHIVE_TABLES
from scalstream.store.changed_rows import CHANGE_TABLES
from scalstream.store.notifications import NOTIFICATION_TABLES
from scalstream.store.period_schema import PERIOD_TABLES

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
    CREATE TABLE gaps (
        documents_seen INTEGER NOT NULL, noticed REAL NOT NULL, records INTEGER NOT NULL
    );
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    """,
    # From here on, records may also hold embeddings, signals, priorities and campaigns.
    CHANGE_TABLES + PERIOD_TABLES + NOTIFICATION_TABLES + ALERT_TABLES,
    ALERTS_WITHOUT_RANDOM_KEYS + ARCHIVE_TABLES,
)
FORMAT_VERSION = len(MIGRATIONS)
WRITER_WAIT_SECONDS = 120
"""For the write lock, which Litestream may hold while it copies the whole file."""
_CHECKED_WHOLE_BYTES = 16 << 20
_HISTORY_TABLES = ("archived_", "label_origins", "period_", "alert")
"""How their names begin. Checking these in a large file would slow each start more and more."""

RESTORE = "`scalstream restore` puts a backup in its place"
START_AFRESH = "delete it to start afresh, or "
_NOTHING_LOST = "nothing that was committed is lost"
_WRITABLE = "this user must be able to write the file and its folder"
_ADVICE = {
    sqlite3.SQLITE_FULL: f"free some space and start again; {_NOTHING_LOST}",
    sqlite3.SQLITE_IOERR: f"check the disk, free some space and start again; {_NOTHING_LOST}",
    sqlite3.SQLITE_CORRUPT: RESTORE,
    sqlite3.SQLITE_NOTADB: f"check its name. If it is damaged, {RESTORE}",
    sqlite3.SQLITE_CANTOPEN: _WRITABLE,
    sqlite3.SQLITE_READONLY: _WRITABLE,
}


def damaged(path: Path, symptom: str) -> OSError:
    return OSError(f"state file {path} is damaged ({symptom}); {RESTORE}")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into an OSError that names the file and what to do."""
    try:
        yield
    except sqlite3.Error as error:
        if not (code := getattr(error, "sqlite_errorcode", 0)) and "UTF-8" in str(error):
            raise damaged(path, "a row is unreadable") from None  # the message quotes the row
        advice = _ADVICE.get(code & 0xFF)
        raise OSError(f"state file {path}: {error}" + (f"; {advice}" if advice else "")) from error
    except ValidationError:
        raise damaged(path, "a row is unreadable") from None


def side_files(path: Path) -> tuple[Path, Path]:
    """SQLite's write-ahead log and its index."""
    return Path(f"{path.resolve()}-wal"), Path(f"{path.resolve()}-shm")


def writer_lock(path: Path) -> BaseFileLock:
    # Resolved, so that two names for one file share one lock.
    return FileLock(f"{path.resolve()}.lock")


def hold_lock(path: Path) -> AbstractContextManager[object]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # `scalstream status` holds the lock for an instant, to see whether it is free.
        return writer_lock(path).acquire(timeout=1)
    except Timeout:
        raise OSError(f"another scalstream is running on {path}; stop it first") from None


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Raises ValueError for a file that this version must leave alone."""
    application, version, pages = connection.execute(
        "SELECT application_id, user_version, page_count"
        " FROM pragma_application_id, pragma_user_version, pragma_page_count"
    ).fetchone()
    if not pages:
        # Starting afresh would hide the loss of every label.
        raise ValueError(f"{path} is empty; {START_AFRESH}{RESTORE}")
    if application != APPLICATION_ID:
        raise ValueError(f"{path} is another program's database; check its name")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, from a newer scalstream; this one reads up to format"
            f" {FORMAT_VERSION}. Upgrade scalstream. The file is unchanged."
        )
    return int(version)


def check_intact(connection: sqlite3.Connection, path: Path, table: str | None = None) -> None:
    """Reads the whole file, or one table with its indexes."""
    scope = 1 if table is None else _quoted(table)
    if connection.execute(f"PRAGMA integrity_check({scope})").fetchone() != ("ok",):
        raise damaged(path, "it fails SQLite's integrity check")


def _check_before_a_start(connection: sqlite3.Connection, path: Path) -> None:
    if format_of(connection, path) < FORMAT_VERSION or path.stat().st_size <= _CHECKED_WHOLE_BYTES:
        check_intact(connection, path)
        return
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
    for (name,) in tables.fetchall():
        if not name.startswith(_HISTORY_TABLES):
            check_intact(connection, path, name)


def _quoted(text: str) -> str:
    """For a pragma, which takes no parameters."""
    return "'" + text.replace("'", "''") + "'"


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with explained(path), closing(sqlite3.connect(uri, uri=True)) as connection:
        # By default a large sort goes to the system's temporary folder, texts and all.
        connection.execute("PRAGMA temp_store = MEMORY")
        yield connection


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """An empty file that takes the name once it is whole and on the disk.

    Its mode is 0600, since it holds documents and the secret. SQLite's side files get the same.
    """
    descriptor, name = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        yield Path(name)
        os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Create or upgrade the file. The caller holds `writer_lock`."""
    _remove_partial_copies(path.resolve())
    if not path.exists():
        _create(path.resolve())
    with read_only(path) as reader:
        version = format_of(reader, path)
        _check_before_a_start(reader, path)
    with explained(path):
        connection = sqlite3.connect(path, WRITER_WAIT_SECONDS, isolation_level="IMMEDIATE")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")  # text that leaves the window is zeroed
        connection.execute("PRAGMA journal_size_limit = 67108864")
        # A commit of many alerts fits in the cache, and several come between two checkpoints.
        connection.execute("PRAGMA cache_size = -8000")
        connection.execute("PRAGMA wal_autocheckpoint = 2000")
        with temporary_files_beside(connection, path):
            _migrate(connection, version)
    return connection


@contextmanager
def temporary_files_beside(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """For VACUUM and migrations, whose copies hold texts and can be too large for memory.

    The folder is the whole process's, but only the writer uses it. SQLite unlinks each such file
    as it opens it, so a kill leaves none behind. At other times it keeps them in memory.
    """
    connection.execute("PRAGMA temp_store = MEMORY")
    with suppress(UnicodeEncodeError):  # SQL cannot name a folder whose name is not UTF-8
        connection.execute(f"PRAGMA temp_store_directory = {_quoted(str(path.resolve().parent))}")
        connection.execute("PRAGMA temp_store = FILE")
    try:
        yield
    finally:
        connection.execute("PRAGMA temp_store = MEMORY")


def _remove_partial_copies(path: Path) -> None:
    """A killed `restore` leaves one, whose texts `forget` would not reach."""
    for copy in path.parent.glob(f"{glob.escape(path.name)}.{'[!.]' * 8}.partial*"):
        copy.unlink(missing_ok=True)


def _create(path: Path) -> None:
    for left_behind in side_files(path):
        left_behind.unlink(missing_ok=True)
    with written_aside(path) as partial, explained(path), closing(sqlite3.connect(partial)) as db:
        _migrate(db, 0)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    add_functions(connection)
    for reached, step in enumerate(MIGRATIONS[version:], start=version + 1):
        connection.executescript(
            f"BEGIN; {step}; PRAGMA application_id = {APPLICATION_ID};"
            f" PRAGMA user_version = {reached}; COMMIT;"
        )
