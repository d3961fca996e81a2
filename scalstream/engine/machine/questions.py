"""What the machine has been asked and has answered, for as long as the window holds it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.digest import Pick
from scalstream.engine.state.context import Context
from scalstream.estimation.evidence import Outcome
from scalstream.sampling.clock_hours import hour_of
from scalstream.text.document import Document

Place = tuple[int, int, Outcome, bool]
"""A slice, a cell, an outcome, and whether that raised an alert."""


@dataclass(slots=True)
class Question:
    """An arrival that awaits the machine's verdict, with what was recorded of it on arrival."""

    number: int
    id: str
    watch: int
    slice: int
    cell: int
    key: float
    fingerprint: int
    document: Document
    score: float
    ranker: str
    probability: float
    campaign: int
    chance: float
    """That the machine was asked."""
    people_chance: float
    """That people were asked at once, whatever the machine would say."""
    worth: float
    """1, or less by as much as its weight raised `chance`."""
    arrived: float
    made: float
    leased_to: str | None = None
    leased_until: float = 0.0

    def pick(self, chance: float) -> Pick:
        """As if screening had drawn it for people with this chance."""
        identity = Arrival(self.document, self.arrived, 0), self.key, self.fingerprint
        return Pick(*identity, self.score, self.cell, chance, self.probability, self.campaign)


@dataclass(slots=True)
class MachineAnswer:
    """What the machine made of one text, in the place of the arrival that it was asked about."""

    number: int
    watch: int
    slice: int
    cell: int
    fingerprint: int
    outcome: Outcome
    raised: bool
    worth: float
    hour: int = 0
    """In which the arrival came."""

    @property
    def place(self) -> Place:
        return self.slice, self.cell, self.outcome, self.raised


class WatchQuestions:
    """The indexes of one watch's questions and answers. A text has at most one of either."""

    def __init__(self) -> None:
        self.open: dict[int, Question] = {}
        """By fingerprint, oldest first."""
        self.answers: dict[int, MachineAnswer] = {}
        """By fingerprint."""
        self.counts: Counter[Place] = Counter()
        self.worths: dict[Place, float] = defaultdict(float)
        """The answers' number, and the sum of their `worth`."""

    def knows(self, fingerprint: int) -> bool:
        return fingerprint in self.open or fingerprint in self.answers

    @property
    def oldest(self) -> Question | None:
        return next(iter(self.open.values()), None)


class Questions:
    """Owns the open questions and the answers."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._questions = context.records.table("question", Question)
        self._answers = context.records.table("answer", MachineAnswer)
        self._by_watch: dict[int, WatchQuestions] = defaultdict(WatchQuestions)
        self.by_id: dict[str, Question] = {}
        """Oldest first."""
        for question in self._questions.values():
            self._index(question)
        for answer in self._answers.values():
            self._count(answer)
        if context.settings.machine is None:  # it was switched off, and they hold texts
            for question in list(self):
                self.close(question)

    def of(self, watch: int) -> WatchQuestions:
        return self._by_watch[watch]

    def __iter__(self) -> Iterator[Question]:
        return iter(self.by_id.values())

    def add(self, question: Question) -> None:
        self._questions.save(question.number, question)
        self._index(question)

    def lease(
        self, reviewer: str, count: int, watch: int | None, now: float, until: float
    ) -> list[Question]:
        """The oldest, so that which of them are answered never depends on their keys."""
        free = (
            each
            for each in self
            if watch in (None, each.watch)
            and (each.leased_to == reviewer or each.leased_until <= now)
        )
        for question in (leased := list(islice(free, count))):
            if question.leased_to != reviewer or question.leased_until < (now + until) / 2:
                question.leased_to, question.leased_until = reviewer, until
                self._questions.save(question.number, question)
        return leased

    def release(self, reviewer: str) -> None:
        for question in self:
            if question.leased_to == reviewer:
                question.leased_to, question.leased_until = None, 0.0
                self._questions.save(question.number, question)

    def close(self, question: Question) -> None:
        del self.by_id[question.id], self.of(question.watch).open[question.fingerprint]
        self._questions.remove(question.number)

    def answer(self, question: Question, outcome: Outcome, raised: bool) -> None:
        self.close(question)
        place = question.number, question.watch, question.slice, question.cell
        answer = MachineAnswer(*place, question.fingerprint, outcome, raised, question.worth)
        answer.hour, log = hour_of(question.arrived), self._context.periods
        self._answers.save(answer.number, answer)
        self._count(answer)
        worth = float(f"{answer.worth:.1g}")  # rounded, so that an hour has few rows
        log.answers[answer.hour, answer.watch, outcome.value, worth][answer.cell] += 1
        log.texts.add((answer.watch, answer.fingerprint))

    def drop_slices(self, watch: int, slices: Collection[int]) -> int:
        """Returns how many open questions went with them."""
        own = self.of(watch)
        unanswered = [question for question in own.open.values() if question.slice in slices]
        for question in unanswered:
            self.close(question)
        for answer in [each for each in own.answers.values() if each.slice in slices]:
            self._remove(answer)
        return len(unanswered)

    def erase(self, fingerprints: Collection[int]) -> list[Question]:
        """As if it had never been asked about these texts. Returns the open questions."""
        erased = [question for question in self if question.fingerprint in fingerprints]
        for question in erased:
            self.close(question)
        for answer in [each for each in self._answers.values() if each.fingerprint in fingerprints]:
            self._remove(answer)
        return erased

    def turn_back(self, seconds: float) -> None:
        for question in self:
            question.made, question.leased_until = question.made - seconds, 0.0
            self._questions.save(question.number, question)

    def _index(self, question: Question) -> None:
        self.by_id[question.id] = self.of(question.watch).open[question.fingerprint] = question

    def _count(self, answer: MachineAnswer) -> None:
        own = self.of(answer.watch)
        own.answers[answer.fingerprint] = answer
        own.counts[answer.place] += 1
        own.worths[answer.place] += answer.worth

    def _remove(self, answer: MachineAnswer) -> None:
        own, place = self.of(answer.watch), answer.place
        del own.answers[answer.fingerprint]
        own.counts[place] -= 1
        own.worths[place] -= answer.worth
        if not own.counts[place]:
            del own.counts[place], own.worths[place]
        self._answers.remove(answer.number)
