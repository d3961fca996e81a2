"""Looks into the state file from any thread or process, whether or not the daemon runs."""

from bisect import bisect_left
from pathlib import Path

from filelock import Timeout

from scalstream.messages import Alert, Estimate
from scalstream.store.alerts.table import alert_at, newest
from scalstream.store.database import format_of, read_only, writer_lock
from scalstream.store.rows import Snapshot


def must_exist(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist; `scalstream run` starts the daemon")
    return path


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
            format_of(db, path)
            if row := db.execute(query).fetchone():
                return Snapshot.model_validate_json(row[0])
    raise ValueError(f"{path} holds no status yet; `scalstream run` starts the daemon")


def past_estimates(
    path: Path,
    watch: str | None,
    kind: str | None,
    limit: int,
    spread: bool = False,
    first_revision: int = 1,
) -> list[Estimate]:
    """Newest first. With `spread`, evenly spaced ones that reach back to the oldest."""
    with read_only(path) as db:
        db.execute("BEGIN")  # so that pruning cannot come between the two queries
        found = db.execute(
            "SELECT rowid FROM estimates WHERE watch = coalesce(?, watch)"
            " AND kind = coalesce(?, kind) ORDER BY rowid DESC LIMIT ?",
            (watch, kind, -1 if spread else limit),
        ).fetchall()

        def load(row: tuple[int]) -> Estimate:
            query = "SELECT body FROM estimates WHERE rowid = ?"
            return Estimate.model_validate_json(db.execute(query, row).fetchone()[0])

        if first_revision > 1:  # a watch's revisions only rise
            del found[
                bisect_left(found, True, key=lambda r: load(r).watch_revision < first_revision) :
            ]
        if len(found) > limit:
            found = [found[at * (len(found) - 1) // max(limit - 1, 1)] for at in range(limit)]
        return list(map(load, found))


def past_audit(path: Path, id: str) -> Estimate | None:
    with read_only(path) as db:
        query = "SELECT body FROM estimates WHERE kind = 'audit' AND id = ?"
        row = db.execute(query, (id,)).fetchone()
    return Estimate.model_validate_json(row[0]) if row else None


def recent_alerts(path: Path, watch: str | None, limit: int) -> list[Alert]:
    """Newest first."""
    with read_only(path) as db:
        db.execute("BEGIN")
        return [alert_at(db, number) for number in newest(db, watch, limit)]
