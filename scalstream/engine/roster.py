"""The watches: adding, editing, redefining and removing one leaves the others alone."""

from collections import defaultdict
from collections.abc import Sequence

from scalstream.config.engine import Watch
from scalstream.engine.context import Context
from scalstream.engine.journal import Archive
from scalstream.engine.tally import Tally
from scalstream.engine.watcher import Definition, Ledger, Revision, SearchState, Watcher
from scalstream.review.cases import Case


class Roster:
    def __init__(self, context: Context, archive: Archive) -> None:
        self._context = context
        cases, tallies = defaultdict(list), defaultdict(list)
        for case in archive.take("case", Case).values():
            cases[case.watch].append(case)
        for tally in archive.take("tally", Tally).values():
            tallies[tally.watch].append(tally)
        ledgers = archive.take("ledger", Ledger)
        self.all = {
            number: Watcher(
                context, number, stored, ledgers[number], cases[number], tallies[number]
            )
            for number, stored in archive.take("watch", Definition).items()
        }
        """By number, the retired ones too."""
        self.live = {w.watch.name: w for w in self.all.values() if not w.definition.retired}

    @property
    def active(self) -> list[Watcher]:
        return [watcher for watcher in self.live.values() if not watcher.watch.paused]

    def set(self, watches: Sequence[Watch], now: float | None) -> list[Watcher]:
        """Return the watchers that retire. One that comes back resumes with its labels."""
        before, self.live = self.live, {watch.name: self._enlist(watch, now) for watch in watches}
        retiring = [
            watcher for name, watcher in before.items() if self.live.get(name) is not watcher
        ]
        for watcher in retiring:
            watcher.definition.retired = True
            watcher.learner = None
            # What passes meanwhile goes uncounted, so its window could not be continued.
            watcher.forget_slices(set(watcher.tallies))
            watcher.ledger.stream_estimate = None
            self._save(watcher)
        return retiring

    def _enlist(self, watch: Watch, now: float | None) -> Watcher:
        namesakes = [watcher for watcher in self.all.values() if watcher.watch.name == watch.name]
        revisions = max((w.definition.revisions for w in namesakes), key=len, default=[])
        revised = [*revisions, Revision(now, watch.query, watch.guidance)]
        watcher = next((w for w in namesakes if w.watch.definition == watch.definition), None)
        if watcher is None:
            number = self._context.number()
            watcher = Watcher(self._context, number, Definition(watch, revised), Ledger())
            self.all[number] = watcher
        elif watcher.watch == watch and not watcher.definition.retired:
            return watcher
        else:
            reseeded = _seeds(watcher.watch) != _seeds(watch)
            if (
                reseeded
                or watcher.watch.guidance != watch.guidance
                or watcher.revision < len(revisions)
            ):
                watcher.definition.revisions = revised
            if reseeded:
                watcher.refit_wanted, watcher.ledger.search = True, SearchState()
            watcher.definition.watch, watcher.definition.retired = watch, False
        self._save(watcher)
        return watcher

    def _save(self, watcher: Watcher) -> None:
        self._context.journal.save("watch", watcher.number, watcher.definition)
        watcher.save()


def _seeds(watch: Watch) -> object:
    return watch.query, watch.examples, watch.counterexamples
