"""A machine judge in the engine, with people who make no mistakes."""

import json
import random

import pytest

from scalstream.messages import Alert, Label, LabelRequest, MachineRequest
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.refusals import RefusedError
from tests.engine.rig import CARDS, STREAM, of
from tests.split.test_stale_policies import SplitRig

WATCH = CARDS.model_copy(update={"priority_share": 0.05})
MACHINE = {"share": 0.6, "reviewers": ["model"]}


def subtle(count):
    """One text in twenty is relevant, and its words barely show it."""
    rng, made = random.Random(0), []
    for number in range(count):
        relevant = rng.random() < 0.05
        words = [f"word{rng.randrange(400)}" for _ in range(12)]
        words += ["stolen"] * (rng.random() < (0.4 if relevant else 0.15))
        topics = frozenset(["cards"] * relevant)
        made.append(LabelledDocument(f"d{number}", " ".join(words), None, topics))
    return made


SUBTLE = subtle(3000)


def erring(relevant, chance):
    return "relevant" if chance < (0.9 if relevant else 0.03) else "not_relevant"


class MachineRig(SplitRig):
    def __init__(self, judge=erring, screeners=0, **settings):
        budget = {"label_share": 0.12, "second_opinions": False}
        super().__init__(screeners, (WATCH,), **{"machine": MACHINE, "budget": budget} | settings)
        self.judge, self.said = judge, {}

    def answer_for_the_machine(self):
        for request in self.engine.machine_requests(10**6):
            name = request.document_id
            verdict = self.judge("cards" in self.topics[name], random.Random(name).random())
            self.said[name] = verdict
            self.engine.label(Label(request_id=request.id, verdict=verdict), self.now)
        self.settle()

    def run(self, made):
        for start in range(0, len(made), 250):
            self.send(made[start : start + 250])
            self.answer_for_the_machine()
            self.answer_all()
        return self


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def prevalence(made):
    return sum("cards" in each.topics for each in made) / len(made)


@pytest.fixture(scope="module")
def rig():
    return MachineRig().run(SUBTLE)


def test_its_errors_are_measured_and_corrected_and_the_interval_narrows(rig):
    estimate, machine = rig.estimate("cards"), rig.status("cards").machine
    alone = MachineRig(machine=None).run(SUBTLE)
    assert holds(estimate.prevalence, prevalence(SUBTLE[-estimate.documents :]))
    widths = [e.prevalence.high - e.prevalence.low for e in (estimate, alone.estimate("cards"))]
    assert widths[0] < 0.8 * widths[1]
    judged = [each for each in SUBTLE[-estimate.documents :] if each.id in rig.said]
    for figure, relevant in ((machine.recall, True), (machine.false_alarms, False)):
        said = [rig.said[each.id] for each in judged if bool(each.topics) == relevant]
        assert holds(figure, said.count("relevant") / len(said))
    assert machine.asked == len(rig.said) < 0.63 * len(SUBTLE)
    asked = [len(of(each.messages, LabelRequest, "cards")) for each in (rig, alone)]
    assert asked[0] < 1.05 * asked[1]
    assert alone.status("cards").machine is None


def test_a_cases_chance_is_the_whole_chance_that_people_were_asked(rig):
    drawn = [case for case in rig.stored("case") if case["chance"]]
    assert all(case["votes"] == ["cards" in rig.topics[case["document_id"]]] for case in drawn)
    yeses = [case for case in drawn if rig.said.get(case["document_id"]) == "relevant"]
    assert len(yeses) > 0.35 * list(rig.said.values()).count("relevant")
    found = [1 / case["chance"] for case in drawn if case["votes"][0]]
    doubt = sum(weight * (weight - 1) for weight in found) ** 0.5
    assert abs(sum(found) - prevalence(SUBTLE) * len(SUBTLE)) < 2.5 * doubt
    assert sum(1 / case["chance"] for case in drawn) == pytest.approx(len(SUBTLE), rel=0.2)


def test_it_raises_low_alerts_within_the_allowance(rig):
    alerts, estimate = of(rig.messages, Alert, "cards"), rig.estimate("cards")
    raised = [alert for alert in alerts if alert.trigger == "machine"]
    low = {alert.document_id for alert in alerts if alert.priority == "low"}
    assert len(raised) == rig.status("cards").alerts["machine"] > 30
    assert all(a.document_id in low and rig.said[a.document_id] == "relevant" for a in raised)
    high = {a.document_id for a in alerts if a.priority == "high" and a.trigger != "review"}
    assert len(high) < 0.056 * len(SUBTLE)
    window = SUBTLE[-estimate.documents :]
    caught = [each for each in window if each.id in high]
    assert estimate.high.alerts == len(caught)
    assert holds(estimate.high.precision, prevalence(caught))
    assert prevalence(caught) > 6 * prevalence(window)


@pytest.mark.parametrize(
    "judge",
    [
        lambda relevant, chance: "relevant",
        lambda relevant, chance: "skip" if chance < (0.7 if relevant else 0.02) else "not_relevant",
    ],
    ids=["always yes", "declines what is relevant"],
)
def test_a_bad_machine_misleads_nobody(judge):
    rig = MachineRig(judge).run(SUBTLE[:1250])
    status = rig.status("cards")
    assert holds(rig.estimate("cards").prevalence, prevalence(SUBTLE[:1250]))
    assert "machine" not in status.alerts
    assert sum(status.labels_requested.values()) < 0.14 * 1250


def test_people_never_wait_for_it_and_its_requests_expire_and_survive_a_restart():
    rig, alone = MachineRig(), MachineRig(machine=None)
    for each in (rig, alone):
        each.send(STREAM[:250])
    assert [r.document_id for r in rig.unanswered] == [r.document_id for r in alone.unanswered]
    before = rig.engine.machine_requests(10**6)
    rig.engine.label(Label(request_id=before[0].id, verdict="relevant"), rig.now)
    rig.settle()
    status = rig.status("cards").machine
    rig.restart()
    assert rig.engine.machine_requests(10**6) == before[1:]
    assert rig.status("cards").machine == status
    rig.now += 7 * 3600
    rig.settle()
    rig.engine.label(Label(request_id=before[1].id, verdict="relevant"), rig.now)
    after = rig.status("cards").machine
    assert (after.pending, after.missing, after.verdicts) == (0, len(before) - 1, status.verdicts)
    assert not rig.stored("question")

    rig.send(STREAM[250:500])
    assert rig.stored("question")
    rig.settings = rig.settings.model_copy(update={"machine": None})
    rig.restart()
    rig.settle()
    assert not rig.stored("question")


def test_its_verdicts_last_through_a_restart_and_leave_with_the_window(rig):
    assert 0.4 * 2000 < len(rig.stored("answer")) < 0.7 * 2000
    before, again = rig.estimate("cards").prevalence, rig.restarted()
    assert again.estimate("cards").prevalence.value == pytest.approx(before.value, rel=0.05)
    again.settings = again.settings.model_copy(update={"machine": None})
    again.restart()
    assert again.estimate("cards").prevalence.value == pytest.approx(before.value, rel=0.05)
    again.set_watches()
    assert "answer" not in {kind for kind, _ in again.records}


def test_a_marked_consumer_gets_its_own_requests_and_never_speaks_for_people():
    rig = MachineRig(machine=MACHINE | {"publish": True})
    rig.send(STREAM[:250])
    published = of(rig.messages, MachineRequest, "cards")
    for_people = next(each for each in rig.unanswered if type(each) is LabelRequest)
    assert rig.engine.lease("model", 3, rig.now) == published[:3]
    assert rig.engine.workload("model") == (0, len(published))
    named = {"watch": "cards", "document_id": published[0].document_id}
    for fault in (
        {"request_id": for_people.id},
        named | {"text": "volunteered"},
        {"request_id": published[0].id, "verdict": "retract"},
    ):
        with pytest.raises(RefusedError):
            rig.engine.label(Label(**{"verdict": "relevant", "reviewer": "model"} | fault), rig.now)
    by_id = Label(request_id=published[1].id, verdict="not_relevant")
    labels = [Label(**named, verdict="relevant", reviewer="model"), by_id, by_id]
    rig.engine.label_all(labels, rig.now)
    status = rig.status("cards")
    assert status.machine.verdicts == {"relevant": 1, "not_relevant": 1}
    assert (status.labels_received, status.relevant_found) == (0, 0)


def test_erasure_takes_its_requests_and_verdicts():
    rig = MachineRig()
    rig.send(STREAM[:250])
    answered, waiting = rig.engine.machine_requests(2)
    rig.engine.label(Label(request_id=answered.id, verdict="relevant"), rig.now)
    texts = rig.engine.texts_named({answered.document_id, waiting.document_id}, ())
    assert waiting.id in rig.engine.erase(texts).requests
    rig.settle()
    stored = json.dumps([record.body.decode() for record in rig.records.values()])
    assert not any(str(each) in stored for each in (answered.text, waiting.text, *texts))
    assert waiting not in rig.engine.machine_requests(10**6)


def test_screeners_draw_for_it_too():
    rig = MachineRig(screeners=2).run(SUBTLE[:2000])
    status = rig.status("cards")
    assert 0.5 * 2000 < status.machine.asked < 0.65 * 2000
    assert sum(status.labels_requested.values()) < 0.135 * 2000
    assert status.alerts["machine"] > 10
    assert holds(rig.estimate("cards").prevalence, prevalence(SUBTLE[:2000]))


def test_segments_and_weights_hold_although_heavy_documents_are_asked_about_more():
    def marked(number, each):
        views = 1000 if number % 12 == 1 and not each.topics else 1
        channel = "chat" if number % (2 if each.topics else 4) == 0 else "mail"
        return each._replace(attributes={"views": str(views), "channel": channel})

    made = [marked(*each) for each in enumerate(SUBTLE[:1500])]
    rig = MachineRig(segments=["channel"], weight="views").run(made)
    estimate = rig.estimate("cards")
    assert min(answer["worth"] for answer in rig.stored("answer")) < 0.5
    assert holds(estimate.prevalence, prevalence(made))
    assert len(estimate.segments) == 2
    for segment in estimate.segments:
        own = [each for each in made if each.attributes["channel"] == segment.value]
        assert holds(segment.prevalence, prevalence(own))


def test_a_daily_budget_is_kept():
    rig = MachineRig(machine={"verdicts_per_day": 400}, window="30d")
    for start in range(0, 3000, 125):
        rig.now += 3 * 3600
        rig.send(SUBTLE[start : start + 125])
    assert 0.8 * 1200 < rig.status("cards").machine.asked < 1200 + 0.6 * 400
