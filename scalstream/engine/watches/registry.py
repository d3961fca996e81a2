"""The watches: adding, editing, redefining and removing one leaves the others alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from scalstream.config.engine import Watch, attribute_paths
from scalstream.engine.screening.segments import covers
from scalstream.engine.state.context import Context, moment
from scalstream.engine.watches.history import NameHistory
from scalstream.refusals import no_such_watch
from scalstream.sampling.keys import KeyPart
from scalstream.text.document import Document


@dataclass(slots=True)
class Revision:
    """The wording of a watch from some time on."""

    since: float | None
    query: str
    guidance: str


@dataclass(slots=True)
class Definition:
    """One meaning of a watch's name, as it is stored."""

    watch: Watch
    revisions: list[Revision]
    """Oldest first, back through earlier definitions of the same name."""
    retired: bool = False
    """It was removed or redefined. Its labels stay on record."""


@dataclass(frozen=True, eq=False)
class RegisteredWatch:
    """A definition with its number, under which the other parts keep their state for it."""

    number: int
    definition: Definition
    _context: Context

    @property
    def settings(self) -> Watch:
        return self.definition.watch

    @property
    def revision(self) -> int:
        return len(self.definition.revisions)

    @property
    def is_active(self) -> bool:
        return not (self.definition.retired or self.settings.paused)

    def covers(self, document: Document) -> bool:
        return not self.settings.only or covers(self.settings.only, document)

    def heading(self, now: float, *identity: KeyPart) -> dict[str, Any]:
        """The fields that each of this watch's messages has."""
        return {
            "id": self._context.message_id(self.number, *identity),
            "time": moment(now),
            "watch": self.settings.name,
            "watch_revision": self.revision,
        }


class WatchChanges(NamedTuple):
    """What a new list of watches has changed for the other parts."""

    retired: list[RegisteredWatch]
    reseeded: list[RegisteredWatch]
    """Their query, examples or counterexamples are new."""
    refiltered: list[RegisteredWatch]
    """Their `only` has changed."""


class WatchRegistry:
    """Owns the watches' definitions and revisions."""

    def __init__(self, context: Context) -> None:
        self._context, self._stored = context, context.records.table("watch", Definition)
        self.all = {n: RegisteredWatch(n, each, context) for n, each in self._stored.items()}
        """By number, the retired ones too."""
        self.live = {w.settings.name: w for w in self.all.values() if not w.definition.retired}

    @property
    def active(self) -> list[RegisteredWatch]:
        return [watch for watch in self.live.values() if watch.is_active]

    @property
    def attribute_paths(self) -> tuple[str, ...]:
        return attribute_paths(self._context.settings, (w.settings for w in self.live.values()))

    def named(self, name: str) -> RegisteredWatch:
        if name not in self.live:
            raise no_such_watch(name)
        return self.live[name]

    def still_means(self, name: str, revision: int) -> bool:
        return name in self.live and revision >= self.first_revision(self.live[name])

    def namesakes(self, name: str) -> list[RegisteredWatch]:
        """Every definition of the name. The one that ran last comes last."""
        found = (watch for watch in self.all.values() if watch.settings.name == name)
        return sorted(found, key=lambda watch: watch.revision)

    def history(self, name: str) -> NameHistory:
        namesakes = self.namesakes(name)
        revisions = namesakes[-1].definition.revisions if namesakes else []
        return NameHistory([w.settings for w in namesakes], [each.query for each in revisions])

    def first_revision(self, watch: RegisteredWatch) -> int:
        """Since which the name has meant this, without a break."""
        others = (w.revision for w in self.namesakes(watch.settings.name) if w is not watch)
        return max(others, default=0) + 1

    @property
    def removed(self) -> list[RegisteredWatch]:
        """The last definition of each name that is not in use."""
        in_order = sorted(self.all.values(), key=lambda watch: watch.revision)
        last = {watch.settings.name: watch for watch in in_order}
        return [watch for name, watch in last.items() if name not in self.live]

    def set(self, watches: Sequence[Watch], now: float | None) -> WatchChanges:
        """A retired watch that comes back resumes with its labels."""
        earlier = {watch: watch.settings for watch in self.all.values()}
        before, self.live = self.live, {each.name: self._register(each, now) for each in watches}
        retired = [watch for name, watch in before.items() if self.live.get(name) is not watch]
        for watch in retired:
            watch.definition.retired = True
            self._stored.save(watch.number, watch.definition)
        return WatchChanges(
            retired,
            reseeded=[w for w, old in earlier.items() if _seeds(w.settings) != _seeds(old)],
            refiltered=[w for w, old in earlier.items() if w.settings.only != old.only],
        )

    def _register(self, settings: Watch, now: float | None) -> RegisteredWatch:
        namesakes = self.namesakes(settings.name)
        revisions = namesakes[-1].definition.revisions if namesakes else []
        revised = [*revisions, Revision(now, settings.query, settings.guidance)]
        watch = _resumed(namesakes, settings)
        if watch is None:
            number, definition = self._context.number(), Definition(settings, revised)
            watch = self.all[number] = RegisteredWatch(number, definition, self._context)
        elif watch.settings == settings and not watch.definition.retired:
            return watch
        else:
            old = watch.settings
            reworded = _seeds(old) != _seeds(settings) or old.guidance != settings.guidance
            if reworded or old.only != settings.only or watch.revision < len(revisions):
                watch.definition.revisions = revised
            watch.definition.watch, watch.definition.retired = settings, False
        self._stored.save(watch.number, watch.definition)
        return watch


def _resumed(namesakes: list[RegisteredWatch], settings: Watch) -> RegisteredWatch | None:
    """A number may be used again for another meaning, so going back takes the old words too."""
    for watch in reversed(namesakes):
        old = watch.settings
        same_words = (old.query, old.guidance) == (settings.query, settings.guidance)
        if old.definition == settings.definition and (same_words or watch is namesakes[-1]):
            return watch
    return None


def _seeds(watch: Watch) -> object:
    return watch.query, watch.examples, watch.counterexamples
