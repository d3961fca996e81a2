"""Probes of the context effect and agreement between reviewers, from the queue to the metrics."""

import random
from itertools import cycle, groupby
from types import SimpleNamespace

import numpy as np
import pytest

from scalstream.engine.labelling.cases import Case, Opinion, ProbePlace, Request, Ticket
from scalstream.engine.labelling.checks import agreement
from scalstream.engine.labelling.probes import STRETCH, context_effect
from scalstream.offline.simulation.reviewers import Habits, SimulatedReviewer
from scalstream.web.metrics import FAMILIES
from tests.labelling.team import DAY, HOUR, Team, is_relevant, truthful


def metric(team, name):
    """By the labels after the watch's: the value, and the two ends of its interval."""
    snapshot = SimpleNamespace(engine=team.engine.status(team.now))
    families = {family.name: family for family in FAMILIES}
    rows = [families[f"{name}{end}_ratio"].rows(snapshot) for end in ("", "_lower", "_upper")]
    return {each[0][1:-1]: [row[-1] for row in each] for each in zip(*rows, strict=True)}


def worked(habits, sittings, **budget):
    """Three people take turns. Returns the team, and what each sitting was shown."""
    team, seen = Team(outstanding=1, label_share=0.3, **budget), []
    people = [(name, SimulatedReviewer(habits, seed)) for seed, name in enumerate("abc")]
    for _, (name, person) in zip(range(sittings), cycle(people)):
        team.stream(500).wait(HOUR)
        seen.append(
            team.work(name, lambda r, p=person: p.judge(is_relevant(r.document_id), r.text))
        )
    return team, seen


@pytest.fixture(scope="module")
def fair():
    return worked(Habits(), 8, probe_share=0.25)


def test_without_opting_in_there_are_no_probes_and_no_figure():
    team, _ = worked(Habits(), 2)
    assert "probe" not in team.status.labels_requested
    assert metric(team, "context_effect")[()] == [None] * 3


def test_probes_keep_to_their_share_and_come_as_unbroken_stretches(fair):
    team, sittings = fair
    spent, cases = team.status.labels_requested, team.cases()
    assert 0.15 < spent["probe"] / sum(spent.values()) <= 0.25
    placings = {r.id: r.placing for case in cases.values() for r in case.requests}

    def half(request):
        return (placing := placings[request.id]) and (placing.pair, placing.rich)

    for sitting in sittings:
        for (_, rich), stretch in (group for group in groupby(sitting, half) if group[0]):
            stretch = list(stretch)
            assert [placings[r.id].measured for r in stretch] == [False] * 10 + [True] * 4
            assert {is_relevant(r.document_id) for r in stretch[:10]} == {rich}


def test_fair_reviewers_show_no_effect_and_the_figure_survives_a_restart(fair):
    team, _ = fair
    value, low, high = before = metric(team, "context_effect")[()]
    assert low < value == 0 < high
    assert not any("stricter" in note for note in team.status.notes)
    team.restart()
    assert metric(team, "context_effect")[()] == before


def test_strict_reviewers_are_found_out():
    team, _ = worked(Habits(strictness=0.9, memory=10), 12, probe_share=0.25)
    value, low, high = metric(team, "context_effect")[()]
    assert 0 < low < value < high
    assert any("stricter" in note for note in team.status.notes)


def test_answers_to_probes_move_no_verdict():
    team = Team(probe_share=0.25)
    known = set()

    def contrary(request):
        again = request.text in known
        known.add(request.text)
        return "relevant" if is_relevant(request.document_id) != again else "not_relevant"

    team.taught(3000, contrary)
    assert team.status.labels_requested["probe"] >= 2 * STRETCH
    for case in team.cases().values():
        assert case.verdict == case.training_label == is_relevant(case.document_id)


def test_a_stretch_that_its_reviewer_leaves_goes_to_nobody_else():
    team = Team(outstanding=1, probe_share=0.25)
    team.stream(2000).work("a", most=100)
    while len(team.case(request := team.lease("a")[0]).requests) == 1:
        team.answer(request, truthful(request), "a")
        team.stream(50)
    team.wait(DAY)
    assert team.status.labels_expired == 1
    assert request.id not in [each.id for each in team.lease_all("b")]


def _pair(number, verdict, readers=("a", "b")):
    """Both stretches, answered in order. `verdict` takes whether the stretch is rich."""
    measured = [Case(0, 0, 0, "", "") for _ in range(4)]
    for rich, reviewer in zip((True, False), readers, strict=True):
        for place, case in enumerate([Case(0, 0, 0, "", "") for _ in range(10)] + measured):
            placing = ProbePlace(number, rich, case in measured)
            request = Request(f"{rich} {place}", "", "probe", 0, 0, placing=placing)
            case.requests.append(request)
            case.add(Opinion(request.id, verdict(rich), reviewer, place, None))
            yield Ticket(case, request)


def test_the_effects_interval_covers_the_truth():
    lots = random.Random(0)

    def verdict(rich):
        return "relevant" if lots.random() < (0.42 if rich else 0.54) else "not_relevant"

    effects = [
        context_effect([ticket for number in range(12) for ticket in _pair(number, verdict)])
        for _ in range(150)
    ]
    assert np.mean([effect.value for effect in effects]) == pytest.approx(0.12, abs=0.025)
    assert np.mean([effect.low <= 0.12 <= effect.high for effect in effects]) > 0.92
    assert np.mean([effect.high - effect.low for effect in effects]) < 0.5


@pytest.mark.parametrize("fault", [{"reviewer": "c"}, {"judged": 99}, {"judged": -2 * HOUR}])
def test_a_stretch_counts_only_if_one_person_read_it_in_order_at_one_sitting(fault):
    tickets = [ticket for number in range(2) for ticket in _pair(number, lambda _: "relevant")]
    assert context_effect(tickets)
    for name, value in fault.items():
        setattr(tickets[0].case.opinions[0], name, value)
    assert context_effect(tickets) is None


def _checked(first, second, reviewers="ab"):
    case = Case(0, 0, 0, "", "")
    for id, verdict, reviewer in zip("12", (first, second), reviewers, strict=True):
        case.requests.append(Request(id, "", "check", 0, 0))
        case.add(Opinion(id, verdict, reviewer, 0, None))
    return case


def test_agreement_counts_only_random_checks_by_another_person():
    fair = [_checked("relevant", "relevant")] * 9 + [_checked("relevant", "not_relevant")]
    unfair = [
        (_checked("relevant", "not_relevant"), 0.9),  # checked only because it was suspect
        (_checked("relevant", "relevant", "aa"), 0.0),
        (_checked("relevant", "skip"), 0.0),
    ]
    found = agreement([(case, 0.0) for case in fair] + unfair)
    assert found["not_relevant"] is None
    assert dict(found["relevant"]) == pytest.approx(
        {"value": 0.9, "low": 0.619, "high": 0.989}, abs=1e-3
    )


@pytest.mark.parametrize("slip", [0.0, 0.2])
def test_agreement_is_published_with_its_interval(slip):
    team, person = Team(second_opinions=True, label_share=0.5), SimulatedReviewer(Habits(slip), 0)
    assert metric(team, "reviewer_agreement")["relevant",] == [None] * 3
    team.taught(3000, lambda r: person.judge(is_relevant(r.document_id), r.text))
    figures = metric(team, "reviewer_agreement")
    value, low, high = figures["relevant",]
    assert low < value <= high
    assert (high < 0.8) if slip else (value == figures["not_relevant",][0] == 1 and low > 0.85)
