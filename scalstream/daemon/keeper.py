"""The engine and its state file, kept in step. The daemon has one; so has a command without it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from scalstream.config.daemon import Config
from scalstream.daemon.watchlist import Watchlist
from scalstream.engine.core import Engine
from scalstream.store.writer import Progress, Store


class Keeper:
    """It belongs to one thread."""

    def __init__(self, config: Config, store: Store, secret: str | None) -> None:
        self.config, self.store = config, store
        self.secret = store.secret(secret)
        self.watchlist = Watchlist(config.watches, store.watch_edits())
        self.progress = Progress()
        """What the next commit holds beside the engine's changes."""
        self.engine = self._load()

    def commit(self) -> None:
        self.progress.watch_edits = self.watchlist.take_changed_edits()
        self.store.commit(self.engine.drain(), self.progress)
        self.progress = Progress()

    def _load(self) -> Engine:
        watches = tuple(self.watchlist.watches)
        settings = self.config.settings.model_copy(update={"watches": watches})
        return Engine(settings, self.secret, self.store.records())


@contextmanager
def kept(config: Config) -> Iterator[Keeper]:
    """Holds the state file's lock. It makes the file if there is none yet."""
    secret = config.secret.reveal() if config.secret else None
    with closing(Store(config.state)) as store:
        yield Keeper(config, store, secret)
