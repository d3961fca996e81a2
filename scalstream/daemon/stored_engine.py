"""The engine and its state file, kept in step. The daemon has one; so has a command without it."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pydantic import ValidationError

from scalstream.config.daemon import Config
from scalstream.daemon.encoding import TimedEncoder
from scalstream.daemon.gaps import marked
from scalstream.daemon.notifications.outbox import NotificationOutbox
from scalstream.daemon.watchlist import Watchlist
from scalstream.engine.core import Engine
from scalstream.learning.embeddings import Encoder
from scalstream.messages import Estimate, Event
from scalstream.store.database import damaged
from scalstream.store.writer import DaemonChanges, Store

log = logging.getLogger(__name__)


class StoredEngine:
    """An engine with its store, and the daemon's changes for the next commit. For one thread."""

    def __init__(
        self, config: Config, store: Store, secret: str | None, encoder: Encoder | None = None
    ) -> None:
        self.config, self.store = config, store
        self.encoder = TimedEncoder(encoder) if encoder else None
        self.secret = store.secret(secret)
        self.watchlist = Watchlist(config.watches, store.watch_edits())
        self.progress = DaemonChanges()
        self.gaps = store.gaps()
        with store.transaction() as db:
            self.notifications = NotificationOutbox(config.notifications.destinations, db)
        settings = config.settings.model_copy(update={"watches": tuple(self.watchlist.watches)})
        try:
            self.engine = Engine(
                settings, self.secret, store.records(), encoder=self.encoder, archive=store.archive
            )
        except (ValidationError, KeyError):
            raise damaged(store.path, "a record is unreadable or missing") from None
        # The file may be an old copy. Ids are made from these numbers, and one that was used
        # twice would let a label for one text count for another.
        self.engine.number_from(time.time_ns() // 1000)

    def commit(self, whole: bool = False) -> None:
        """With `whole`, no deletion is left for a later commit."""
        self.progress.watch_edits = self.watchlist.changed_edits()
        changes = self.engine.drain(whole)
        self.gaps += self.progress.gaps
        if self.gaps:
            changes.messages[:] = [
                marked(each, self.gaps) if isinstance(each, Estimate) else each
                for each in changes.messages
            ]
        # One transaction: the store's commit ends it.
        with self.store.transaction() as db:
            raised = [*changes.messages, *self.progress.sent_elsewhere]
            self.notifications.update(db, raised, time.time())
            self.store.commit(changes, self.progress)
        for event in (each for each in changes.messages if type(each) is Event):
            level = logging.INFO if event.kind in ("campaign", "withdrawal") else logging.WARNING
            log.log(level, event.summary, extra={"watch": event.watch, "kind": event.kind})
        self.progress = DaemonChanges()


@contextmanager
def open_engine(config: Config, encoder: Encoder | None = None) -> Iterator[StoredEngine]:
    """Holds the state file's lock. It makes the file if there is none yet."""
    secret = config.secret.reveal() if config.secret else None
    with closing(Store(config.state, config.most_alerts)) as store:
        yield StoredEngine(config, store, secret, encoder)
