"""Erases the documents that a change stream has deleted. Each round searches the whole state."""

import logging
import time

from scalstream.daemon.maintenance.forgetting import forget
from scalstream.daemon.stored_engine import StoredEngine
from scalstream.store import changed_rows

log = logging.getLogger(__name__)

SHORTEST_PAUSE_SECONDS = 5
_PAUSE_PER_SECOND = 20
"""So that rounds take a twentieth of the main thread's time at most."""
_WIPE_SECONDS = 3600


class Deletions:
    """Owns the times of the next round, and of the next rewriting of the state file."""

    def __init__(self, stored: StoredEngine) -> None:
        self._stored = stored
        self._next_round = self._next_wipe = float("-inf")

    def erase_if_due(self, at_once: bool = False) -> bool:
        """Whether the outbox may have changed."""
        began, store = time.monotonic(), self._stored.store
        if began < self._next_round and not at_once:
            return False
        with store.transaction() as db:
            ids = changed_rows.deleted(db)
        if ids:
            forget(self._stored, ids, ())
            with store.transaction() as db:
                changed_rows.mark_erased(db)
        ended = time.monotonic()
        self._next_round = ended + max(SHORTEST_PAUSE_SECONDS, _PAUSE_PER_SECOND * (ended - began))
        if at_once or ended >= self._next_wipe:
            self._wipe()
        return bool(ids)

    def _wipe(self) -> None:
        store = self._stored.store
        with store.transaction() as db:
            if not changed_rows.awaits_wipe(db):
                return
        self._next_wipe = time.monotonic() + _WIPE_SECONDS
        try:
            store.wipe()
        except OSError as error:
            log.warning("old bytes may remain in the state file", extra={"problem": error})
        else:
            with store.transaction() as db:
                changed_rows.mark_wiped(db)
