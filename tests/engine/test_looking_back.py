"""Predictions, best matches and amended verdicts, on a synthetic stream."""

import pytest

from scalstream.config.engine import Watch
from scalstream.engine import prediction
from scalstream.messages import Alert, Label, LabelRequest
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.refusals import NotFoundError
from scalstream.text.document import Document
from tests.engine.rig import CARDS, MALWARE, STREAM, Rig, of

THREAT = "stolen card dumps for sale with cvv and fullz"


@pytest.fixture
def rig(trained):
    return trained.restarted()


def decided(rig, text):
    decision = prediction.decide(rig.engine.inspect("cards", rig.now), Document("", text))
    return decision.priority, decision.cause


def posts(*texts):
    return [LabelledDocument(f"p{at}", text, None, frozenset()) for at, text in enumerate(texts)]


def matches(rig, watch, most):
    inspection, (sample, _) = rig.engine.inspect(watch, rig.now), rig.engine.sampled_documents()
    return prediction.best_matches(inspection, sample, most)


def judged(rig, relevant):
    return next(each for each in rig.engine.judged_texts("cards") if each.relevant == relevant)


def test_a_prediction_is_what_the_text_then_gets(rig):
    rig.set_watches(CARDS.model_copy(update={"priority_alerts_per_day": 3}))
    outcomes = set()
    for post in STREAM[1500:1600]:
        decision = prediction.decide(rig.engine.inspect("cards", rig.now), post.document)
        rig.messages.clear()
        rig.send([post])
        sent = [(a.priority, a.probability) for a in of(rig.messages, Alert, "cards")]
        foreseen = decision.priority, pytest.approx(decision.standing.probability, abs=1e-5)
        assert sent == ([foreseen] if decision.priority else [])
        outcomes.add(decision.priority)
    assert {None, "low"} <= outcomes


def test_looking_changes_nothing(trained):
    looked, other = trained.restarted(), trained.restarted()
    for each in looked, other:
        each.settle()
    decided(looked, THREAT)
    matches(looked, "cards", 5)
    assert looked.stream(250) == other.stream(250)
    assert looked.records == other.records


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("high", "verdict")),
        ({"paused": True}, (None, "paused")),
        ({"max_alerts_per_day": 1}, (None, "cap")),
        ({"priority_alerts_per_day": 1}, ("low", "allowance")),
    ],
)
def test_a_prediction_names_the_limit_that_holds_a_text_back(rig, settings, expected):
    confirmed = judged(rig, True).text
    rig.set_watches(CARDS.model_copy(update=settings))
    rig.send(posts(confirmed))
    assert decided(rig, confirmed) == expected


def test_a_prediction_knows_the_live_campaigns(rig):
    assert decided(rig, THREAT) == ("high", "score")
    rig.send(posts(*(f"{THREAT} {number}" for number in range(30))))
    assert decided(rig, THREAT) == ("low", "campaign")


def test_a_blind_verdict_settles_a_copy_until_it_is_corrected_or_removed(rig):
    text = judged(rig, True)
    assert decided(rig, text.text) == ("high", "verdict")
    rig.engine.amend_verdict("cards", text.number, "not_relevant", "admin", rig.now)
    assert decided(rig, text.text) == (None, "verdict")
    rig.settle()
    [case] = rig.restarted().engine.judged_cases("cards", [text.number])
    assert [(o.verdict, o.amended_by) for o in case.opinions] == [("not_relevant", "admin")]
    rig.engine.amend_verdict("cards", text.number, "retract", None, rig.now)
    assert decided(rig, text.text)[1] == "score"
    with pytest.raises(NotFoundError):
        rig.engine.amend_verdict("cards", text.number, "relevant", None, rig.now)


def test_a_correction_reaches_every_opinion_and_asks_for_no_tie_break():
    rig = Rig(budget={"label_share": 0.06, "second_opinions": True})
    rig.stream(250)
    numbers = [each.number for each in rig.engine.judged_texts("cards") if each.relevant]
    case = next(c for c in rig.engine.judged_cases("cards", numbers) if len(c.opinions) > 1)
    volunteered = Label(watch="cards", document_id="d", text=case.judged.text, verdict="relevant")
    rig.engine.label(volunteered, rig.now)
    rig.messages.clear()
    rig.engine.amend_verdict("cards", case.judged.number, "not_relevant", None, rig.now)
    rig.settle()
    [after] = rig.engine.judged_cases("cards", [case.judged.number])
    assert [o.verdict for o in after.opinions] == ["not_relevant"] * (len(case.opinions) + 1)
    assert case.judged.text not in [r.text for r in of(rig.messages, LabelRequest, "cards")]


def test_a_new_watchs_matches_are_the_best_of_the_reservoir_in_any_chunks(rig, monkeypatch):
    rig.set_watches(CARDS, Watch(name="new", query=MALWARE.query))
    monkeypatch.setattr(prediction, "_CHUNK", 200)
    found, explainer = matches(rig, "new", 10), rig.engine.explainers()["new"]
    scores = sorted(explainer.score(each.document) for each in rig.engine.sampled_documents()[0])
    assert [score for _, score in found] == pytest.approx(scores[:-11:-1])
    assert all("malware" in rig.topics[each.document.id] for each, _ in found)


def test_near_copies_are_listed_once_and_erased_texts_never():
    rig = Rig((CARDS,))
    rig.send(posts(*(f"{THREAT} {number % 9}" for number in range(30)), "dumps", "secret", "?"))
    rig.engine.erase(rig.engine.texts_named(["p31"], []))
    texts = [each.document.text for each, _ in matches(rig, "cards", 10)]
    assert [texts[0][:-2], *texts[1:]] == [THREAT, "dumps", "?"]


def test_removing_a_verdict_with_a_second_opinion_asks_again():
    rig = Rig([CARDS], budget={"label_share": 0.06, "second_opinions": True})
    rig.send(STREAM[:250])
    while leased := [(who, r) for who in "ab" for r in rig.engine.lease(who, 50, rig.now)]:
        for who, request in leased:
            verdict = "relevant" if "cards" in rig.topics[request.document_id] else "not_relevant"
            label = Label(request_id=request.id, verdict=verdict, reviewer=who)
            rig.engine.label_all([label], rig.now)
    numbers = [each.number for each in rig.engine.judged_texts("cards")]
    case = next(c for c in rig.engine.judged_cases("cards", numbers) if len(c.opinions) > 1)
    rig.engine.amend_verdict("cards", case.judged.number, "retract", "admin", rig.now)
    again = rig.engine.lease(case.opinions[0].reviewer, 50, rig.now)
    assert [request.text for request in again] == [case.judged.text]
