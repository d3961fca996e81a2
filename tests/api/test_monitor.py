import time

import numpy as np
import pytest

from scalstream import Monitor, Watch
from tests.daemon.synthetic import QUERIES, documents

CARDS = Watch(name="cards", query=QUERIES["cards"])
STREAM = documents(3000)
TEXTS = [each.text for each in STREAM]
RELEVANT = {each.text for each in STREAM if "cards" in each.topics}


def monitor(seed=0, **options):
    return Monitor([CARDS], **{"window": 2000, "label_share": 0.08, "seed": seed} | options)


def watch(watching, texts):
    """The alerts, and the requests that were answered."""
    alerts, asked = [], []
    for start in range(0, len(texts), 200):
        alerts += watching.screen(texts[start : start + 200])
        while requests := watching.requests():
            asked += requests
            for request in requests:
                alerts += watching.answer(request.id, request.text in RELEVANT)
    return alerts, asked


def test_it_learns_within_its_budget_and_estimates_what_it_caught():
    watching = monitor()
    alerts, asked = watch(watching, TEXTS)
    estimate = watching.estimates()["cards"]
    window = set(TEXTS[-estimate.documents :])
    alerted = {alert.text for alert in alerts if alert.trigger == "score"} & window
    recall = len(alerted & RELEVANT) / len(window & RELEVANT)
    assert all(TEXTS[int(alert.document_id)] == alert.text for alert in alerts)
    assert len(asked) <= 1.2 * 0.08 * len(TEXTS)
    assert recall > 0.75
    assert len(alerted) < len(window) / 2
    assert estimate.documents_seen == len(TEXTS)
    assert estimate.recall.value == pytest.approx(recall, abs=0.2)
    assert estimate.prevalence.value == pytest.approx(len(window & RELEVANT) / len(window), rel=0.4)


def test_a_relevant_text_that_had_no_alert_gets_one_late_alert():
    watching = monitor()
    alerted = {alert.document_id for alert in watching.screen(TEXTS[:500])}
    request = next(r for r in watching.requests() if r.document_id not in alerted)
    [late] = watching.answer(request.id, True)
    assert (late.document_id, late.trigger) == (request.document_id, "review")
    assert watching.answer(request.id, True) == []


def test_a_seed_decides_the_results_and_no_seed_is_a_new_sample():
    def outcome(seed):
        alerts, asked = watch(monitor(seed), TEXTS[:800])
        return [message.document_id for message in alerts + asked]

    assert outcome(1) == outcome(1)
    assert outcome(1) != outcome(2)
    assert outcome(None) != outcome(None)


def test_a_request_stays_open_until_it_is_answered_skipped_or_expired(monkeypatch):
    watching = monitor(second_opinions=False)
    watching.screen(TEXTS[:500])
    answered, skipped, *others = watching.requests()
    watching.answer(answered.id, np.False_)
    watching.answer(skipped.id, None)
    assert watching.requests()[: len(others)] == others
    next_week = time.time() + 7 * 86400
    monkeypatch.setattr(time, "time", lambda: next_week)
    watching.screen([])
    assert not {request.id for request in watching.requests()} & {each.id for each in others}


def test_without_texts_there_is_nothing_and_without_verdicts_no_figure():
    watching = monitor()
    assert (watching.screen([]), watching.requests(), watching.estimates()) == ([], [], {})
    watching.screen(TEXTS[:300])
    estimate = watching.estimates()["cards"]
    assert (estimate.prevalence, estimate.recall, estimate.documents) == (None, None, 300)
    assert estimate.withheld


@pytest.mark.parametrize(
    ("given", "shown"),
    [("cvv \ud83d", "cvv \ufffd"), ("a\0b", "a\0b"), ("", ""), ("盗卡 😀", "盗卡 😀")],
    ids=ascii,
)
def test_any_string_is_a_text_and_its_messages_can_be_written(given, shown):
    odd = Watch(name="odd", query="cvv\0", guidance=f"g{given}", examples=[given])
    watching = Monitor([odd], label_share=1, seed=0)
    messages = watching.screen(np.array([given] * 2), ids=[given, np.int64(7)])
    [request] = watching.requests()
    messages += [request, *watching.answer(request.id, True), *watching.estimates().values()]
    assert (request.text, request.guidance) == (shown, f"g{shown}")
    assert request.document_id in (shown, "7")
    assert all(type(m).model_validate_json(m.model_dump_json()) == m for m in messages)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda m: m.screen("one text"), TypeError, "texts must be a list"),
        (lambda m: m.screen({"id": "1", "text": "a"}), TypeError, "not dict"),
        (lambda m: m.screen(np.array([["a"]])), TypeError, "texts must be a list"),
        (lambda m: m.screen(None), TypeError, "not NoneType"),
        (lambda m: m.screen(["a", b"b"]), TypeError, r"texts\[1\] must be a str, not bytes"),
        (lambda m: m.screen(["a", float("nan")]), TypeError, r"texts\[1\] .* not float"),
        (lambda m: m.screen(["a"], ids=[None]), TypeError, r"ids\[0\]"),
        (lambda m: m.screen(["a", "b"], ids=["1"]), ValueError, "2 texts need as many ids"),
        (lambda m: m.answer("nobody's", True), ValueError, "no request has"),
        (lambda m: m.answer(m.requests()[0], True), TypeError, "request_id must be a str"),
        (lambda m: m.answer(m.requests()[0].id, "no"), TypeError, "True, False or None"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, error, words):
    watching = monitor()
    watching.screen(TEXTS[:200])
    before = watching.requests()
    with pytest.raises(error, match=words):
        call(watching)
    assert watching.requests() == before
    assert watching.estimates()["cards"].documents_seen == 200


@pytest.mark.parametrize(
    ("watches", "options", "error", "words"),
    [
        ([], {}, ValueError, "at least one"),
        (CARDS, {}, TypeError, "in a list"),
        (["cards"], {}, TypeError, r"watches\[0\] must be a Watch"),
        ([CARDS, CARDS], {}, ValueError, "2 watches are named 'cards'"),
        ([CARDS], {"window": "7d"}, TypeError, "window must be an int"),
        ([CARDS], {"window": 0}, ValueError, "at least 10"),
        ([CARDS], {"label_share": 3}, ValueError, "^label_share"),
        ([CARDS], {"label_share": float("nan")}, ValueError, "^label_share"),
        ([CARDS], {"label_share": None}, TypeError, "^label_share"),
        ([CARDS], {"seed": 1.5}, TypeError, "seed must be an int"),
    ],
)
def test_a_bad_setting_is_named(watches, options, error, words):
    with pytest.raises(error, match=words):
        Monitor(watches, **options)


@pytest.mark.parametrize("field", ["name", "query"])
def test_half_a_surrogate_pair_in_a_watch_is_refused(field):
    with pytest.raises(ValueError, match=field):
        Watch(**{"name": "cards", "query": "cvv", field: "cvv \ud83d"})
