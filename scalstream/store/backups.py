"""Copies of the state file, each whole and checked before it takes its name."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from scalstream.store.database import (
    RESTORE,
    START_AFRESH,
    check_intact,
    explained,
    format_of,
    hold_lock,
    read_only,
    side_files,
    written_aside,
)
from scalstream.store.policies import mark_restored
from scalstream.store.reader import must_exist


def back_up(state: Path, target: Path, replace: bool) -> None:
    """One moment of the state, whether or not the daemon runs. It never waits for this."""
    own = (state, *side_files(state), Path(f"{state}.lock"))
    if target.resolve() in [path.resolve() for path in own]:
        raise ValueError(f"{target} is part of the state itself; name another file")
    if target.is_dir() or not target.parent.is_dir():
        raise ValueError(f"{target} is not a file's name in a folder that exists")
    if target.exists() and not replace:
        raise ValueError(f"{target} exists and is unchanged; --replace overwrites it")
    if any(path.exists() for path in side_files(target)):
        raise ValueError(f"{target} has a -wal file, so it is or was in use; name another file")
    with written_aside(target) as partial:
        _copy(must_exist(state), partial)


def restore(state: Path, backup: Path) -> Path | None:
    """Returns where the file that it replaces has gone. A bad backup changes nothing."""
    if not backup.is_file():
        raise ValueError(f"{backup} is not a file")
    if backup.resolve() == state.resolve():
        raise ValueError(f"{backup} is the state itself; name a backup")
    state = state.resolve()
    aside = Path(f"{state}.replaced-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}")
    with hold_lock(state), written_aside(state) as partial:
        try:
            _copy(backup, partial)
        except (OSError, ValueError) as error:
            kind = OSError if isinstance(error, OSError) else ValueError
            advice = str(error).replace(START_AFRESH, "").replace(RESTORE, "try another backup")
            raise kind(advice) from None
        if aside.exists():
            raise ValueError(f"{aside} exists; try again in a second")
        mark_restored(partial)
        _skip_action_numbers(partial)
        # The log goes with its own file: applied to another, it would destroy it.
        for old, new in zip((state, *side_files(state)), (aside, *side_files(aside)), strict=True):
            if old.exists():
                old.rename(new)
    return aside if aside.exists() else None


def _skip_action_numbers(path: Path) -> None:
    """An open inbox may remember a lost action, and must not undo another under its number."""
    with explained(path), closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM sqlite_sequence WHERE name = 'alert_actions'")
        db.execute(
            "INSERT INTO sqlite_sequence VALUES ('alert_actions', ?)", (time.time_ns() // 1000,)
        )


def _copy(source: Path, target: Path) -> None:
    with read_only(source) as db:
        format_of(db, source)
        db.execute("VACUUM INTO ?", (str(target.absolute()),))
    with read_only(target) as copy:
        check_intact(copy, source)
