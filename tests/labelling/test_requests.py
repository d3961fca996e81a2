"""Lease, skip and expire, through the engine."""

import random
from collections import Counter

import pytest

from scalstream.messages import Tab
from tests.labelling.team import DAY, HOUR, MINUTE, Team, ids, texts, truthful


@pytest.fixture
def team():
    return Team().stream(500)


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


def test_each_tab_of_a_reviewer_has_its_own_leases_and_can_give_them_back(team):
    def lease(tab, count=3, showing=None):
        return ids(team.engine.lease("a", count, team.now, tab=Tab(id=tab, showing=showing)))

    first, second = lease("1"), lease("2")
    team.restart()
    assert (lease("1"), lease("2")) == (first, second)
    assert len({*first, *second, *lease("3", showing=first[0])}) == 9
    assert lease("1", count=0) == []
    assert lease("2") == second
    assert lease("4", showing=first[1])[0] == first[1]
    team.wait(11 * MINUTE)
    again = lease("2", count=10_000, showing=second[2])
    assert (again[0], len(again)) == (second[2], len(set(again)))


def test_the_waiting_count_is_what_can_be_leased():
    team = Team(outstanding=10, second_opinions=True).taught(500).stream(1500)
    team.lease("b", 7)
    team.work("a", lambda request: "relevant", most=20)
    waiting = team.engine.workload("a")
    assert waiting == (20, len(team.lease_all("a")))
    assert 0 < waiting[1] < team.status.labels_pending - 17


def test_renewing_a_lease_puts_off_expiry_and_takes_no_memory(team):
    deadlines = team.engine._parts.cases[team.engine._parts.watches.named("cards").number]._expiries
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
    assert (team.case(request).verdict, team.case(request).training_label) == (None, None)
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
