"""python -m tests.store.killed_migrations STATE FOLDER: copies whose migration got a SIGKILL."""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from scalstream.store import database

_EVENLY_SPACED = 10


def migrate(source, path, before_statement):
    def add_functions(connection):
        real(connection)
        connection.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the disk
        connection.set_trace_callback(before_statement)

    real, database.add_functions = database.add_functions, add_functions
    connection = database.open_for_writing(shutil.copy(source, path))
    database.add_functions = real
    return connection


def kill_at(place):
    places = count()
    return lambda _: next(places) == place and os.kill(os.getpid(), signal.SIGKILL)


def main(source, folder):
    statements = []
    migrate(source, folder / "whole.db", statements.append).close()
    edges = [at for at, text in enumerate(statements) if text.strip() in ("BEGIN;", "COMMIT;")]
    for place in {*edges, *range(0, len(statements), len(statements) // _EVENLY_SPACED or 1)}:
        if not (child := os.fork()):
            migrate(source, folder / f"killed-{place}.db", kill_at(place))
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
