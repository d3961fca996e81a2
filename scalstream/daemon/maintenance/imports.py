"""Import rows of labels, in the running daemon or straight into the state file."""

import time
from collections.abc import Sequence

from scalstream.config.daemon import Config
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.messages import Label
from scalstream.refusals import RefusedError
from scalstream.store.rows import LabelOrigin, LabelRow


def import_rows(stored: StoredEngine, rows: Sequence[LabelRow], now: float) -> int:
    """Returns how many were new. Raises RefusedError before any is taken."""
    watches = stored.watchlist.by_name
    for name, definition in {(row.watch, row.definition) for row in rows}:
        if name not in watches:
            raise RefusedError(f"no watch is named {name!r}; --watch names the one to import into")
        if definition not in (None, watches[name].definition):
            raise RefusedError(
                f"some labels are for definition {definition} of {name!r}, which now has"
                f" definition {watches[name].definition}; --watch imports them all the same"
            )
    # Without its request's id a label is volunteered, which keeps it out of estimates.
    labels = [Label.model_validate(dict(row) | {"request_id": None}) for row in rows]
    cases = stored.engine.import_labels(labels, now)
    for row, case in zip(rows, cases, strict=True):
        if case is not None:
            stored.progress.label_origins[case, row.id] = LabelOrigin.model_validate(dict(row))
    return len(cases) - cases.count(None)


def import_while_stopped(config: Config, rows: Sequence[LabelRow]) -> int:
    """All or none. It makes the state file if there is none yet."""
    with open_engine(config) as stored:
        imported = import_rows(stored, rows, time.time())
        stored.commit()
    return imported
