"""All that the coordinator keeps for one watch."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from scalstream.config.engine import Watch
from scalstream.engine.alerts import Byline
from scalstream.engine.context import Context, moment
from scalstream.engine.learner import Learner
from scalstream.engine.policy import KnownTexts
from scalstream.engine.tally import Tally
from scalstream.estimation.drift import DriftDetector
from scalstream.estimation.threshold import Outlook
from scalstream.messages import Estimate
from scalstream.review.calendar import DAY
from scalstream.review.cases import Case
from scalstream.review.docket import Docket
from scalstream.sampling.budget import Account
from scalstream.sampling.keys import Part

FEWEST_RELEVANT = 3
"""With fewer relevant verdicts a watch cannot aim at its target, and its alerts are provisional."""


@dataclass(slots=True)
class Revision:
    """The wording of a watch from some time on."""

    since: float | None
    query: str
    guidance: str


@dataclass(slots=True)
class Definition:
    watch: Watch
    revisions: list[Revision]
    """Oldest first, back through earlier definitions of the same name."""
    retired: bool = False
    """It was removed or redefined. Its labels stay on record."""


@dataclass(slots=True)
class SearchState:
    rounds: int = 0
    documents_seen: int = 0
    """When the last round began."""
    cases: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Ledger:
    """The small part of a watch's state, which changes with every batch."""

    account: Account = field(default_factory=Account)
    search: SearchState = field(default_factory=SearchState)
    outlook: Outlook | None = None
    alerts: dict[str, int] = field(default_factory=lambda: {"score": 0, "review": 0})
    alert_day: int = 0
    alerts_that_day: int = 0
    screened_that_day: dict[str, int] = field(default_factory=dict)
    """Those of them that screeners sent from their part of a cap, by era."""
    requested: dict[str, int] = field(
        default_factory=lambda: {"stream": 0, "search": 0, "audit": 0, "check": 0}
    )
    received_at_last_probe: int = 0
    received: int = 0
    expired: int = 0
    surprises: list[float] = field(default_factory=list)
    drift_signals: int = 0
    drifted_at: float | None = None
    drift_wants_audit: bool = False
    audits_completed: int = 0
    audited_at: tuple[float, int] | None = None
    """The time and the documents seen from which the next audit's wait is counted."""
    stream_estimate: Estimate | None = None
    audit_estimate: Estimate | None = None

    def turn_to(self, now: float) -> None:
        """Each UTC day's alerts are counted afresh."""
        if self.alert_day < now // DAY:
            self.alert_day, self.alerts_that_day, self.screened_that_day = int(now // DAY), 0, {}


class Watcher:
    def __init__(
        self,
        context: Context,
        number: int,
        definition: Definition,
        ledger: Ledger,
        cases: Iterable[Case] = (),
        tallies: Iterable[Tally] = (),
    ) -> None:
        self._context = context
        self.number, self.definition, self.ledger = number, definition, ledger
        self.docket = Docket(cases)
        self.tallies = {tally.slice: tally for tally in tallies}
        self.drift = DriftDetector(ledger.surprises)
        self.learner: Learner | None = None
        self.sighted: dict[int, Case] = {}
        self.lessons: dict[bool, list[Case]] = {True: [], False: []}
        self.unlearned: list[Case] = []
        """Cases with a verdict that the model has yet to see."""
        self.refit_wanted = False
        self._known = KnownTexts.none()
        self._known_changes: dict[int, int | None] = {}
        for case in self.docket.by_number.values():
            self._index(case)
            if case.lesson is not None:
                self.lessons[case.lesson].append(case)

    @property
    def watch(self) -> Watch:
        return self.definition.watch

    @property
    def revision(self) -> int:
        return len(self.definition.revisions)

    @property
    def lesson_count(self) -> int:
        return len(self.lessons[True]) + len(self.lessons[False])

    @property
    def provisional(self) -> bool:
        return self.ledger.outlook is None or len(self.lessons[True]) < FEWEST_RELEVANT

    @property
    def byline(self) -> Byline:
        return Byline(self.number, self.watch.name, self.revision, self.provisional)

    @property
    def known(self) -> KnownTexts:
        if self._known_changes:
            self._known, self._known_changes = self._known.changed(self._known_changes), {}
        return self._known

    def heading(self, now: float, *identity: Part) -> dict[str, Any]:
        """The fields that each of this watch's messages has."""
        return {
            "id": self._context.secret.name(self.number, *identity),
            "time": moment(now),
            "watch": self.watch.name,
            "watch_revision": self.revision,
        }

    def save(self) -> None:
        self._context.journal.save("ledger", self.number, self.ledger)

    def save_case(self, case: Case) -> None:
        self._index(case)
        self._context.journal.save("case", case.number, case)

    def relearn(self, case: Case, before: bool | None) -> None:
        """Follow a case whose lesson has changed."""
        if before is not None:
            self.lessons[before].remove(case)
            self.refit_wanted = True  # a step of gradient descent cannot be taken back
        if case.lesson is not None:
            self.lessons[case.lesson].append(case)
            self.unlearned.append(case)

    def tally_for(self, slice_number: int) -> Tally:
        if slice_number not in self.tallies:
            self.tallies[slice_number] = Tally(self._context.number(), self.number, slice_number)
        tally = self.tallies[slice_number]
        self._context.journal.save("tally", tally.number, tally)
        return tally

    def forget_slices(self, numbers: set[int]) -> None:
        for number in sorted(numbers & self.tallies.keys()):
            self._context.journal.remove("tally", self.tallies.pop(number).number)
        for case in list(self.sighted.values()):
            live = [seen for seen in case.sightings if seen.slice not in numbers]
            if len(live) < len(case.sightings):
                case.sightings = live
                self.save_case(case)

    def _index(self, case: Case) -> None:
        verdict = {True: 1, False: -1, None: 0}[case.verdict]
        self._known_changes[case.fingerprint] = verdict if case.tracked else None
        if case.sightings:
            self.sighted[case.number] = case
        else:
            self.sighted.pop(case.number, None)
