"""Lease, answer, skip, expire, correct, retract and check, through the engine."""

import random
from collections import Counter

import pytest

from scalstream.engine.changes import LabelRejectedError
from scalstream.messages import Alert, Label
from tests.review.team import DAY, HOUR, MINUTE, MONDAY, Team, is_relevant, truthful


@pytest.fixture
def team():
    return Team().stream(500)


def ids(requests):
    return [request.id for request in requests]


def texts(requests):
    return {request.text for request in requests}


def test_a_lease_is_one_reviewers_until_it_runs_out_even_across_a_restart(team):
    held = team.lease("a", 5)
    team.restart()
    team.wait(9 * MINUTE)
    assert ids(team.lease("a", 5)) == ids(held)
    team.wait(9 * MINUTE)
    assert not texts(team.lease_all("b")) & texts(held)
    team.wait(2 * MINUTE)
    assert texts(team.lease_all("b")) > texts(held)
    assert team.lease("a") == []


def test_the_waiting_count_is_what_can_be_leased():
    team = Team(outstanding=10, second_opinions=True).taught(500).stream(1500)
    team.lease("b", 7)
    team.work("a", lambda request: "relevant", most=20)
    waiting = team.engine.workload("a")
    assert waiting == (20, len(team.lease_all("a")))
    assert 0 < waiting[1] < team.status.labels_pending - 17


def test_renewing_a_lease_puts_off_expiry_and_takes_no_memory(team):
    deadlines = team.engine._roster.live["cards"].docket._expiries
    (request,), before = team.lease("a"), len(deadlines)
    for _ in range(1000):
        team.now += 9 * MINUTE
        team.lease("a")
    assert len(deadlines) == before
    team.settle()
    assert (team.status.labels_pending, ids(team.lease("a"))) == (1, [request.id])


def test_published_requests_are_left_to_the_topic_while_it_has_consumers():
    team = Team(outstanding=10).stream(500)
    assert len(team.topic) == 10
    team.answer(team.topic[0], "skip")
    leased = team.lease("a", 15)
    team.answer(team.topic[9], "skip")
    team.settle()
    assert (len(leased), len(team.topic)) == (15, 20)
    assert not texts(leased) & texts(team.topic)
    team.wait(DAY)
    assert texts(team.lease_all("a")) > texts(team.topic[10:])


def test_a_skip_is_missing_and_is_not_asked_again(team):
    (request,) = team.lease("a")
    team.answer(request, "skip", "a")
    assert (team.case(request).verdict, team.case(request).lesson) == (None, None)
    assert request.text not in texts(team.lease_all("b"))


def test_an_expired_request_is_missing_but_a_late_answer_counts(team):
    request, pending = team.topic[0], team.status.labels_pending
    team.wait(4 * DAY - 1)
    assert team.status.labels_expired == 0
    team.wait(1)
    assert team.status.labels_expired == pending
    assert team.case(request).verdict is None
    assert request.id not in ids(team.lease_all("a"))
    team.answer(request, "relevant")
    assert team.case(request).verdict is True


def test_copies_of_a_text_are_asked_about_again_only_after_it_expired():
    team = Team(label_share=1).stream(20)
    answered, ignored = team.topic[:2]
    team.answer(answered, "not_relevant")
    for expected in ([1, 1], [1, 2]):
        team.stream(20, repeating=answered).stream(20, repeating=ignored)
        assert [len(team.case(each).requests) for each in (answered, ignored)] == expected
        team.wait(4 * DAY)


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
    with pytest.raises(LabelRejectedError):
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


@pytest.mark.parametrize("seed", range(4))
def test_whatever_people_do_no_text_is_in_two_hands_and_the_books_balance(seed):
    lots, team = random.Random(seed), Team(seed, second_opinions=True).stream(300)
    held, answered, done = {}, {name: [] for name in "abc"}, Counter()
    for _ in range(400):
        name, lot = lots.choice("abc"), lots.random()
        held = {id: lease for id, lease in held.items() if lease[2] > team.now}
        own = [request for request, holder, _ in held.values() if holder == name]
        if lot < 0.4:
            for request in team.lease(name, lots.randint(1, 4)):
                rivals = [r for r, _, _ in held.values() if r.text == request.text]
                assert request.id in ids(own) or not rivals
                assert request.id not in ids(answered[name])
                held[request.id] = request, name, team.now + 10 * MINUTE
        elif lot < 0.8 and own:
            request = held.pop(lots.choice(own).id)[0]
            team.answer(request, lots.choice([truthful(request), "relevant", "skip"]), name)
            answered[name].append(request)
            done["answers"] += 1
        elif 0.8 < lot < 0.86 and answered[name]:
            request = answered[name].pop()
            team.answer(request, "retract", name)
            held[request.id] = request, name, team.now + 10 * MINUTE
            done["undone"] += 1
        elif 0.86 < lot < 0.9:
            team.stream(100)
        elif 0.9 < lot < 0.98:
            team.wait(lots.choice([1, MINUTE, 6 * MINUTE] * 3 + [HOUR, 2 * DAY]))
        elif lot > 0.98:
            team.restart()
    cases, status = set(team.cases().values()), team.status
    requests = [request for case in cases for request in case.requests]
    assert min(done["answers"], done["undone"], status.labels_requested["check"]) > 5
    assert status.labels_received == done.total()
    assert status.labels_pending == sum(request.pending for request in requests)
    assert sum(status.labels_requested.values()) == len(requests)
    assert status.relevant_found == sum(case.verdict is True for case in cases)
    assert [team.engine.workload(name)[0] for name in answered] == [*map(len, answered.values())]
