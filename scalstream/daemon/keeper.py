"""The engine and its state file, kept in step. The daemon has one; so has a command without it."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from pydantic import ValidationError

from scalstream.config.daemon import Config
from scalstream.daemon.gaps import marked
from scalstream.daemon.watchlist import Watchlist
from scalstream.engine.changes import Job
from scalstream.engine.core import Engine
from scalstream.messages import Estimate
from scalstream.store.database import damaged
from scalstream.store.writer import Progress, Store

Result = TypeVar("Result")


class _ClearCache:
    """The worker may still hold what was erased."""

    def run(self, cache: dict[str, Any]) -> None:
        cache.clear()


class Keeper:
    """It belongs to one thread. Do not hold on to `engine`: `revise` replaces it."""

    def __init__(self, config: Config, store: Store, secret: str | None) -> None:
        self.config, self.store = config, store
        self.secret = store.secret(secret)
        self.watchlist = Watchlist(config.watches, store.watch_edits())
        self.progress = Progress()
        """What the next commit holds beside the engine's changes."""
        self.gaps = store.gaps()
        self._jobs: dict[int, Job] = {}
        self._revised = False
        self.engine = self._load()

    @property
    def jobs_pending(self) -> int:
        return len(self._jobs)

    def take_jobs(self) -> list[Job]:
        jobs = self.engine.take_jobs()
        self._jobs |= {id(job): job for job in jobs}
        if self._revised:
            jobs, self._revised = [_ClearCache(), *jobs], False
        return jobs

    def finish(self, job: Job, result: Any, now: float) -> None:
        """A job that an earlier engine asked for is dropped."""
        if self._jobs.pop(id(job), None) is not None:
            self.engine.finish(job, result, now)

    def commit(self, whole: bool = False) -> None:
        """With `whole`, no deletion is left for a later commit."""
        self.progress.watch_edits = self.watchlist.take_changed_edits()
        changes = self.engine.drain(whole)
        self.gaps += self.progress.gaps
        if self.gaps:
            changes.messages[:] = [
                marked(each, self.gaps) if isinstance(each, Estimate) else each
                for each in changes.messages
            ]
        self.store.commit(changes, self.progress)
        self.progress = Progress()

    def revise(self, edit: Callable[[sqlite3.Connection], Result]) -> Result:
        """Edit the stored state. If that changes it, go on from there as after a restart."""
        self.commit(whole=True)
        with self.store.transaction() as db:
            before, result = db.total_changes, edit(db)
            changed = db.total_changes > before
        if changed:
            del self.engine  # first, so that two are never in memory
            self._jobs, self._revised = {}, True
            self.engine = self._load()
        return result

    def _load(self) -> Engine:
        watches = tuple(self.watchlist.watches)
        settings = self.config.settings.model_copy(update={"watches": watches})
        try:
            engine = Engine(settings, self.secret, self.store.records())
        except (ValidationError, KeyError):
            raise damaged(self.store.path, "a record is unreadable or missing") from None
        # The file may be an old copy. Ids are made from these numbers, and one that was used
        # twice would let a label for one text count for another.
        engine.number_from(time.time_ns() // 1000)
        return engine


@contextmanager
def kept(config: Config) -> Iterator[Keeper]:
    """Holds the state file's lock. It makes the file if there is none yet."""
    secret = config.secret.reveal() if config.secret else None
    with closing(Store(config.state)) as store:
        yield Keeper(config, store, secret)
