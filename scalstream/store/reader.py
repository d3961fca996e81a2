"""Looks into the state file from any thread or process, whether or not the daemon runs."""

from pathlib import Path

from filelock import Timeout

from scalstream.messages import Estimate
from scalstream.store.database import format_of, read_only, writer_lock
from scalstream.store.rows import Snapshot


def is_in_use(path: Path) -> bool:
    try:
        with writer_lock(path).acquire(timeout=0.2):
            return False
    except Timeout:
        return True


def last_snapshot(path: Path) -> Snapshot:
    """Raises ValueError if no daemon has left one."""
    if path.exists():
        with read_only(path) as db:
            query = "SELECT value FROM facts WHERE name = 'snapshot'"
            if format_of(db, path) and (row := db.execute(query).fetchone()):
                return Snapshot.model_validate_json(row[0])
    raise ValueError(f"{path} holds no status yet; `scalstream run` starts the daemon")


def past_estimates(path: Path, watch: str | None, kind: str | None, limit: int) -> list[Estimate]:
    """Newest first."""
    with read_only(path) as db:
        rows = db.execute(
            "SELECT body FROM estimates WHERE watch = coalesce(?, watch)"
            " AND kind = coalesce(?, kind) ORDER BY rowid DESC LIMIT ?",
            (watch, kind, limit),
        )
        return [Estimate.model_validate_json(body) for (body,) in rows]
