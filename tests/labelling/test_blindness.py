"""Nothing but a request's text tells the top of the ranking from the tail."""

import numpy as np
import pytest
from scipy.stats import spearmanr

from scalstream.engine.labelling.blend import Richness, blended
from scalstream.engine.labelling.cases import Case, Request, Ticket
from tests.labelling.team import HOUR, Team, truthful


@pytest.fixture(scope="module", params=["topic", "lease"])
def served(request):
    """Requests of each purpose, made at different times and served at one, with their cases."""
    team = Team(outstanding=1, second_opinions=True, label_share=0.15).taught(1000)
    team.wait(48 * HOUR)
    team.engine.request_audit("cards", team.now)
    for _ in range(6):
        team.stream(500).wait(HOUR)
    if request.param == "topic":
        requests = team.consume()[1:]  # the first was published at once
    else:
        requests = []
        while leased := team.lease("a", 5):
            for each in leased:
                team.answer(each, truthful(each), "a")
            team.settle()
            requests += leased
    cases = team.cases()
    return [(each, cases[each.id], _stored(cases[each.id], each)) for each in requests]


def _stored(case, request):
    return next(stored for stored in case.requests if stored.id == request.id)


def test_requests_differ_only_in_their_id_and_document(served):
    assert {"stream", "audit", "check"} <= {stored.purpose for _, _, stored in served}
    assert len({stored.made for _, _, stored in served}) > 5
    own = {"id", "document_id", "text"}
    assert len({request.model_dump_json(exclude=own) for request, _, _ in served}) == 1


def test_ids_tell_neither_score_nor_purpose_nor_age(served):
    digits = np.array([[int(digit, 16) for digit in request.id] for request, _, _ in served])
    for secret in (
        [case.score for _, case, _ in served],
        [stored.purpose == "stream" for _, _, stored in served],
        [case.number for _, case, _ in served],
    ):
        assert min(spearmanr(column, secret).pvalue for column in digits.T) > 1e-4


def test_the_order_does_not_follow_the_ranking(served):
    # Up to where the stream's requests run out, and leave nothing to blend with.
    end = max(at for at, (_, _, stored) in enumerate(served) if stored.purpose == "stream")
    likely = [case.score > 0 for _, case, _ in served[:end]]
    assert len(likely) > 200
    assert abs(spearmanr(range(len(likely)), likely).statistic) < 0.2  # an audit's tail is last
    assert abs(spearmanr(likely[:-1], likely[1:]).statistic) < 0.2
    assert _swing(likely) < 0.12


def _tickets(richnesses, purpose="stream", made=0.0):
    return [
        Ticket(Case(0, 0, 0, "", ""), Request("", "", purpose, 0, richness, made=made))
        for richness in richnesses
    ]


def _swing(richnesses):
    return np.convolve(richnesses, np.ones(20) / 20, "valid").std()


def test_a_blend_is_more_level_than_a_shuffle_and_serves_each_request_once():
    random = np.random.default_rng(0)
    tickets = _tickets([0.95] * 600 + [0.01] * 1400)
    blend = list(blended(tickets, Richness(), random))
    assert sorted(map(id, blend)) == sorted(map(id, tickets))
    richnesses = [ticket.request.richness for ticket in blend]
    assert _swing(richnesses) < 0.9 * _swing(random.permutation(richnesses))


def test_a_rich_round_is_spread_out_but_does_not_wait_for_a_long_queue():
    for seed in range(10):
        random, richness = np.random.default_rng(seed), Richness(0.2, 0.2, 1000)
        tickets = _tickets([0.95, 0, 0, 0, 0] * 200) + _tickets([0.95] * 30, "audit", made=1e6)
        blend = blended(tickets, richness, random)
        places = [at for at, ticket in enumerate(blend) if ticket.request.purpose == "audit"]
        assert 75 < places[-1] < 400
