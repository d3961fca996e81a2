"""Correct, retract and check, through the engine."""

import random

import pytest

from scalstream.messages import Alert, Label
from scalstream.refusals import RefusedError
from tests.labelling.team import DAY, MONDAY, Team, ids, is_relevant, texts


@pytest.fixture
def team():
    return Team().stream(500)


def test_a_correction_replaces_a_verdict_and_all_are_kept(team):
    (request,) = team.lease("a")
    for verdict, counts in ("relevant", True), ("not_relevant", False), ("retract", None):
        team.wait(1)
        team.answer(request, verdict, "a")
        assert team.case(request).verdict is counts
    kept = [(o.verdict, o.reviewer, o.judged - MONDAY) for o in team.case(request).opinions]
    assert kept == [("relevant", "a", 1), ("not_relevant", "a", 2), ("retract", "a", 3)]
    assert request.text not in texts(team.lease_all("b"))
    assert ids(team.lease("a")) == [request.id]


def test_nobody_can_retract_anothers_verdict(team):
    team.answer(team.topic[0], "relevant", "a")
    team.answer(team.topic[0], "retract", "b")
    assert team.case(team.topic[0]).verdict is True


def test_the_model_and_the_estimates_follow_corrections():
    team = Team().taught()
    found = [m for m in team.messages if hasattr(m, "guidance") and is_relevant(m.document_id)]

    def reading():
        prevalence = team.estimate().prevalence.value
        before = team.status.alerts["score"]
        team.stream(200)
        sent = [m for m in team.messages if isinstance(m, Alert) and m.trigger == "score"][before:]
        return prevalence, sum(alert.score > 0.5 for alert in sent)

    readings = [reading()]
    for verdict in "not_relevant", "relevant":
        for request in found:
            team.answer(request, verdict)
        readings.append(reading())
    (first, sure), (denied, sure_when_denied), (restored, sure_again) = readings
    assert denied < first / 4
    assert first == pytest.approx(1 / 12, rel=0.25)
    assert restored == pytest.approx(first, rel=0.15)
    assert sure_when_denied == 0
    assert min(sure, sure_again) > 5


def test_a_volunteered_label_teaches_and_stays_out_of_estimates():
    team = Team().taught(1000)
    before, found = team.estimate().prevalence.value, team.status.relevant_found
    for number in range(100):
        label = Label(watch="cards", document_id="x", text=f"cvv {number}", verdict="relevant")
        team.engine.label(label, team.now)
    assert team.status.relevant_found == found + 100
    assert team.estimate().prevalence.value == pytest.approx(before, rel=0.05)


def test_a_label_for_no_request_is_refused_and_changes_nothing(team):
    with pytest.raises(RefusedError):
        team.engine.label(Label(request_id="unknown", verdict="relevant"), team.now)
    assert team.status.labels_received == 0


@pytest.mark.parametrize("mark", ["id", "at"])
def test_a_repeated_label_does_not_undo_its_correction(team, mark):
    first, second = ({"id": "1"}, {"id": "2"}) if mark == "id" else ({"at": 1}, {"at": 2})
    for verdict, marked in ("relevant", first), ("not_relevant", second), ("relevant", first):
        team.answer(team.topic[0], verdict, "a", **marked)
    assert (team.case(team.topic[0]).verdict, team.status.labels_received) == (False, 2)


def test_a_verdict_that_comes_after_its_retraction_leaves_the_question_open(team):
    (request,) = team.lease("a")
    team.answer(request, "retract", "a", at=MONDAY + 2)
    team.answer(request, "relevant", "a", at=MONDAY + 1)
    assert (team.case(request).verdict, ids(team.lease("a"))) == (None, [request.id])


def _doubted(team):
    """Someone calls relevant what the model thinks is not. Nothing else is open."""
    team.taught(1000).wait(2 * DAY)
    team.stream(200)
    requests = team.lease_all("a")
    slip = next(request for request in requests if team.case(request).score < -1)
    for request in requests:
        team.answer(request, "relevant" if request is slip else "skip", "a")
    return slip


@pytest.mark.parametrize(("third", "counts"), [("relevant", True), ("not_relevant", False)])
def test_a_disagreement_goes_to_a_third_person_and_the_majority_counts(third, counts):
    team = Team(second_opinions=True)
    slip = _doubted(team)
    (second,) = team.lease_all("b")
    assert (second.text, team.lease_all("c")) == (slip.text, [])
    team.answer(second, "not_relevant", "b")
    assert team.case(slip).verdict is True  # in a tie, the oldest
    assert team.lease_all("a") == team.lease_all("b") == []
    team.answer(*team.lease_all("c"), third, "c")
    assert (team.case(slip).verdict, team.status.labels_pending) == (counts, 0)


def test_someone_alone_gives_their_own_second_opinion_but_not_at_once():
    team = Team(second_opinions=True)
    slip = _doubted(team)
    team.stream(200)
    *others, last = team.lease_all("a")
    assert len(others) > 5
    assert last.text == slip.text


def test_guidance_is_versioned_and_each_verdict_knows_which_it_was_given_under(team):
    (early,) = team.lease("a")
    team.answer(early, "relevant", "a")
    team.edit(guidance="Offers only.")
    team.restart()
    (late,) = team.lease("a")
    team.answer(late, "relevant", "a")
    assert (early.guidance, early.watch_revision) == (team.status.query, 1)
    assert (late.guidance, late.watch_revision) == ("Offers only.", 2)
    assert [team.case(each).requests[0].revision for each in (early, late)] == [1, 2]
    assert team.status.relevant_found == 2
    team.edit(max_alerts_per_day=5)
    assert team.status.revision == 2


def test_guidance_does_not_move_the_model():
    plain, guided = Team().taught(500), Team().taught(500)
    guided.edit(guidance="word1 word2 word3")
    alerts = [
        [(m.document_id, m.score) for m in team.stream(500).messages if isinstance(m, Alert)]
        for team in (plain, guided)
    ]
    assert alerts[0] == alerts[1] != []


def test_a_redefinition_withdraws_open_requests_and_keeps_late_answers_apart(team):
    request = team.topic[0]
    team.edit(definition=2)
    team.answer(request, "relevant")
    assert request.id not in ids(team.lease_all("a"))
    assert (team.status.relevant_found, team.case(request).verdict) == (0, True)


def _by_the_stated_rule(labels):
    """Each reviewer's latest stands; the majority counts, and in a tie whoever spoke first."""
    latest = {}
    for _, reviewer, verdict in sorted(labels):
        latest[reviewer] = verdict
    votes = [word == "relevant" for word in latest.values() if word not in ("skip", "retract")]
    if not votes:
        return None
    return votes[0] if 2 * sum(votes) == len(votes) else 2 * sum(votes) > len(votes)


@pytest.mark.parametrize("seed", range(3))
def test_dated_labels_give_the_same_verdicts_in_any_order_and_any_number_of_times(seed):
    lots, team = random.Random(seed), Team(seed).stream(500)
    words = ["relevant", "not_relevant"] * 2 + ["skip", "retract"]
    given = [
        (request, [(MONDAY + at, lots.choice("abc"), lots.choice(words)) for at in range(5)])
        for request in team.topic
    ]
    deliveries = [(request, label) for request, labels in given for label in labels]
    for request, (at, reviewer, verdict) in lots.sample(2 * deliveries, 2 * len(deliveries)):
        team.answer(request, verdict, reviewer, at)
    cases, expected = team.cases(), [_by_the_stated_rule(labels) for _, labels in given]
    assert [cases[request.id].verdict for request, _ in given] == expected
    assert team.status.labels_received == len(deliveries)
    assert team.status.relevant_found == expected.count(True)
