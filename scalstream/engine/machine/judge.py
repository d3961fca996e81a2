"""Puts a large sample to the machine, and acts on its verdicts: it asks people, and raises alerts.

People's draw on arrival is made as without a machine, under the same key, and never waits for it.
A verdict that leaves more doubt than its opposite would have raises the chance that the key is
held against. So a text's chance of being put to people is known, whatever the machine does.
"""

import math
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
from scipy.special import expit, logit

from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.budget.machine import MachineBudget
from scalstream.engine.labelling.draws import StreamDraws, chance_within
from scalstream.engine.machine.questions import Question, Questions
from scalstream.engine.machine.track_record import TrackRecord
from scalstream.engine.screening.digest import Digest
from scalstream.engine.state.context import Context, moment
from scalstream.engine.watches.priority import PriorityAllowance
from scalstream.engine.watches.quota import AlertQuota
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.estimation.cells import campaign_of, rank_bin_of, was_alerted, was_high
from scalstream.estimation.evidence import Outcome
from scalstream.estimation.raising import divide
from scalstream.estimation.threshold import Outlook
from scalstream.messages import Alert, Label, LabelRequest, MachineRequest
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.sampling.inclusion import Inclusion

_ID_PREFIX = "machine-"
_OUTCOMES = {"relevant": Outcome.YES, "not_relevant": Outcome.NO, "skip": Outcome.DECLINED}
_PATIENCE = 300
"""Seconds. While a question has waited longer, no alert is held back from high priority for it."""
_FEWEST_COMPARED = 20
"""Before it may raise an alert."""
_LEAST_LIFT = 2.0
"""A yes must multiply the odds by this much to raise an alert."""


@dataclass
class MachineJudge:
    """Asks the machine and takes its answers. It owns only the lines above which it raises."""

    _context: Context
    _watches: WatchRegistry
    _labels: LabelBudget
    _priority: PriorityAllowance
    _quota: AlertQuota
    _draws: StreamDraws
    _questions: Questions
    _record: TrackRecord
    budget: MachineBudget

    def __post_init__(self) -> None:
        assert self._context.settings.machine
        self._settings = self._context.settings.machine
        self._lines: dict[int, float] = {}
        self._chances: dict[int, Inclusion] = {}

    def ask(
        self,
        watch: RegisteredWatch,
        digest: Digest,
        time_slice: int,
        people: Inclusion,
        own: Inclusion,
        now: float,
    ) -> None:
        """About the new texts whose keys are under its `own` chances. Campaigns are for people."""
        known, self._chances[watch.number] = self._questions.of(watch.number), own
        chances, for_people = own.by_rank.tolist(), people.by_rank.tolist()
        for pick in digest.watches[watch.number].drawn:
            chance = chance_within(pick, chances)
            if pick.key >= chance or campaign_of(pick.cell) or known.knows(pick.fingerprint):
                continue
            number = self._context.number()
            question = Question(
                number=number,
                id=_ID_PREFIX + self._context.secret.name("question", number),
                watch=watch.number,
                slice=time_slice,
                cell=pick.cell,
                key=pick.key,
                fingerprint=pick.fingerprint,
                document=pick.arrival.document,
                score=pick.score,
                ranker=digest.ranker,
                probability=pick.probability,
                campaign=pick.campaign,
                chance=chance,
                people_chance=chance_within(pick, for_people),
                worth=min(chances[rank_bin_of(pick.cell)] / chance, 1) if pick.boost > 1 else 1,
                arrived=min(max(pick.arrival.time, digest.earliest), digest.latest),
                made=now,
            )
            self._questions.add(question)
            self.budget.charge(watch.number)
            self._record.note_question(watch.number)
            if self._settings.publish:
                self._context.send(self._request(question))

    def high_by_score(
        self, watch: RegisteredWatch, outlook: Outlook | None, share: float, now: float
    ) -> float:
        """Of an allowance of this share of the stream, the part that is spent on arrival."""
        self._lines.pop(watch.number, None)
        known, chances = self._record.reliability(watch.number), self._chances.get(watch.number)
        if not (self._settings.raise_alerts and chances and outlook and outlook.window_log_odds):
            return share
        if known is None or known.compared < _FEWEST_COMPARED:
            return share
        oldest = self._questions.of(watch.number).oldest
        prompt = oldest is None or now - oldest.made < _PATIENCE
        found, mistaken = (np.array(each[Outcome.YES]) for each in (known.relevant, known.other))
        judged = chances.by_rank * self._record.answering(watch.number) * prompt
        judged *= found >= _LEAST_LIFT * mistaken
        division = divide(share, np.array(outlook.window_log_odds), judged, found, mistaken)
        self._lines[watch.number] = division.line
        return division.by_score

    def is_named(self, reviewer: str | None) -> bool:
        return reviewer in self._settings.reviewers

    def gave(self, label: Label) -> bool:
        return _names_a_question(label) or self.is_named(label.reviewer)

    def oldest(self, count: int) -> list[MachineRequest]:
        return list(map(self._request, islice(self._questions, count)))

    def workload(self, watch: str | None) -> tuple[int, int]:
        """Its verdicts, and its open questions."""
        watches = self._watches.live.values() if watch is None else [self._watches.named(watch)]
        return (
            sum(self._record.verdicts(each.number) for each in watches),
            sum(len(self._questions.of(each.number).open) for each in watches),
        )

    def lease(self, reviewer: str, count: int, watch: str | None, now: float) -> list[LabelRequest]:
        if not count:
            self._questions.release(reviewer)
        only = None if watch is None else self._watches.named(watch).number
        until = now + self._context.settings.review.lease.total_seconds()
        return list(map(self._request, self._questions.lease(reviewer, count, only, now, until)))

    def subject_of(self, label: Label) -> Question | None:
        """None if its question is closed. It changes nothing."""
        if label.verdict == "retract":
            raise RefusedError("a machine's verdict cannot be retracted", "machine_label")
        if _names_a_question(label):
            return self._questions.by_id.get(label.request_id or "")
        if label.request_id is not None or label.text is not None:
            raise RefusedError(
                "this reviewer is a machine, and may answer only the machine's requests",
                "machine_label",
            )
        if (watch := self._watches.live.get(label.watch or "")) is None:
            raise NotFoundError("no watch has this name", "unknown_watch")
        own = self._questions.of(watch.number).open.values()
        named = [question for question in own if question.document.id == label.document_id]
        if len(named) > 1:
            raise RefusedError(
                "several texts have this document_id; give request_id", "ambiguous_document"
            )
        if not named:
            raise NotFoundError(
                "no open request to the machine has this document_id", "unknown_document"
            )
        return named[0]

    def answer(self, label: Label, now: float) -> None:
        """Its first word on a question stands. A skip is a missing verdict."""
        if (question := self.subject_of(label)) is None:
            return
        watch, outcome = self._watches.all[question.watch], _OUTCOMES[label.verdict]
        before = float(logit(min(max(question.probability, 1e-9), 1 - 1e-4)))
        rank_bin = rank_bin_of(question.cell)
        after = {each: before + self._record.lift(watch.number, each, rank_bin) for each in Outcome}
        convinces = outcome is Outcome.YES and after[outcome] - before >= math.log(_LEAST_LIFT)
        raised = convinces and self._may_raise(watch, question, after[outcome])
        self._questions.answer(question, outcome, raised)
        if outcome is Outcome.DECLINED:
            self._record.note_missing(watch.number)
        else:
            self._record.note_verdict(watch.number, outcome is Outcome.YES)
        if raised:
            self._priority.spend(watch, 1, by_score=False)
            self._quota.count_late(watch, "machine")
            self._context.send(_raised_alert(watch, question, after[outcome], now))
        # Labels are best spent in proportion to the doubt that is left (Neyman's allocation).
        opposite = {Outcome.YES: after[Outcome.NO], Outcome.NO: after[Outcome.YES]}
        factor = _doubt(after[outcome]) / _doubt(opposite.get(outcome, before))
        self._follow_up(watch, question, factor, now)

    def expire(self, now: float) -> None:
        before = now - self._settings.request_expiry.total_seconds()
        for question in list(takewhile(lambda each: each.made <= before, self._questions)):
            self._questions.close(question)
            self._record.note_missing(question.watch)

    def _may_raise(self, watch: RegisteredWatch, question: Question, log_odds: float) -> bool:
        is_low = was_alerted(question.cell) and not was_high(question.cell)
        likely = log_odds >= self._lines.get(watch.number, math.inf)
        dismissed = self._draws.was_dismissed(watch.number, question.fingerprint)
        allowed = watch.is_active and bool(self._priority.left(watch))
        return is_low and likely and allowed and not dismissed

    def _follow_up(
        self, watch: RegisteredWatch, question: Question, factor: float, now: float
    ) -> None:
        chance = min(factor * question.people_chance, question.chance)
        affordable = watch.is_active and self._labels.can_follow_up(watch, now)
        if chance > question.people_chance and affordable:
            place = question.ranker, question.slice, question.people_chance
            if self._draws.draw_again(watch.number, question.pick(chance), *place, now):
                self.budget.note_follow_up(watch.number)

    def _request(self, question: Question) -> MachineRequest:
        watch, document = self._watches.all[question.watch], question.document
        return MachineRequest(
            id=question.id,
            time=moment(question.made),
            watch=watch.settings.name,
            watch_revision=watch.revision,
            document_id=document.id,
            text=document.text,
            expires_at=moment(question.made + self._settings.request_expiry.total_seconds()),
            guidance=watch.settings.guidance or watch.settings.query,
            fields=document.fields or {},
        )


def _names_a_question(label: Label) -> bool:
    return (label.request_id or "").startswith(_ID_PREFIX)


def _doubt(log_odds: float) -> float:
    """The standard deviation of a document's relevance."""
    return 1 / (2 * math.cosh(log_odds / 2))


def _raised_alert(watch: RegisteredWatch, question: Question, log_odds: float, now: float) -> Alert:
    document, group = question.document, f"{question.fingerprint:016x}"
    return Alert(
        **watch.heading(now, "raised alert", question.number),
        document_id=document.id,
        group_id=group,
        campaign_id=f"{question.campaign:016x}" if question.campaign else group,
        score=float(expit(question.score)),
        probability=float(expit(log_odds)),
        priority="high",
        provisional=False,
        trigger="machine",
        text=document.text,
        fields=document.fields or {},
    )
