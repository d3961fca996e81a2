"""The watches that run: the config file's, and the changes made to them over HTTP.

For each setting, the later change wins. A change over HTTP holds, across restarts, until the config
file changes that setting, or its table is removed.
"""

import logging
from collections.abc import Mapping, Sequence

from scalstream.config.engine import MOST_WATCHES, Watch
from scalstream.daemon.watch_merge import merged
from scalstream.refusals import RefusedError
from scalstream.store.rows import WatchEdit

log = logging.getLogger(__name__)


class Watchlist:
    """Owns the changes made to watches over HTTP. It belongs to the main thread."""

    def __init__(self, configured: Sequence[Watch], edits: Mapping[str, WatchEdit]) -> None:
        self._edits, self._changed = dict(edits), False
        self.configure(configured)

    @property
    def by_name(self) -> dict[str, Watch]:
        latest = self._configured | {name: edit.watch for name, edit in self._edits.items()}
        return {name: watch for name, watch in latest.items() if watch}

    @property
    def watches(self) -> list[Watch]:
        return list(self.by_name.values())

    def is_edited(self, name: str) -> bool:
        return name in self._edits

    def configure(self, configured: Sequence[Watch]) -> None:
        self._configured = {watch.name: watch for watch in configured}
        for name, edit in list(self._edits.items()):
            if edit.configured != self._configured.get(name):
                self._follow_config(name, edit)
        for name in list(self.by_name)[MOST_WATCHES:][::-1]:
            log.error("too many watches; one added over HTTP is removed", extra={"watch": name})
            self._forget(name)
        if self._edits:
            overridden = {"watches": list(self._edits)}
            log.info("changes made over HTTP override the config", extra=overridden)

    def put(self, name: str, watch: Watch | None) -> None:
        """Add or replace a watch, or remove it with None."""
        if name not in self.by_name and len(self.by_name) >= MOST_WATCHES:
            raise RefusedError(f"a daemon runs at most {MOST_WATCHES} watches")
        self._keep(name, watch)

    def changed_edits(self) -> dict[str, WatchEdit] | None:
        """All edits, if the stored ones are out of date."""
        changed, self._changed = self._changed, False
        return dict(self._edits) if changed else None

    def _follow_config(self, name: str, edit: WatchEdit) -> None:
        """After the name's table was added, edited or removed."""
        watch, replaced = self._configured.get(name), ["all"]
        if edit.watch and watch:
            old = edit.configured or Watch(name=name, query=edit.watch.query)
            watch = merged(old, edit.watch, watch)
            if watch.query != self._configured[name].query != old.query:
                details = {"watch": name, "definition": watch.definition}
                log.warning("the config's query is for an earlier definition", extra=details)
            edited = {key: value for key, value in edit.watch if value != getattr(old, key)}
            replaced = [key for key, value in edited.items() if value != getattr(watch, key)]
        if replaced:
            details = {"watch": name, "settings": replaced}
            log.warning("the config replaces a change made over HTTP", extra=details)
        self._keep(name, watch)

    def _keep(self, name: str, watch: Watch | None) -> None:
        if watch == self._configured.get(name):
            self._forget(name)
        else:
            self._edits[name] = WatchEdit(watch=watch, configured=self._configured.get(name))
            self._changed = True

    def _forget(self, name: str) -> None:
        self._edits.pop(name, None)
        self._changed = True
