"""Adding, pausing, editing, redefining and removing a watch."""

import pytest

from scalstream.config.engine import Watch
from scalstream.messages import Alert, Label, LabelRequest
from tests.engine.rig import CARDS, MALWARE, Rig, of

PHISHING = Watch(name="phishing", query="word1 word2")


def edited(**settings):
    return MALWARE.model_copy(update=settings)


CHANGES = {
    "add": [MALWARE, PHISHING],
    "pause": [edited(paused=True)],
    "edit": [edited(query="botnet loader", guidance="Tools only.")],
    "redefine": [edited(definition=2)],
    "remove": [],
}


@pytest.fixture
def rig(trained):
    rig = trained.restarted()
    rig.settle()
    return rig


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_one_watch_loses_nothing_of_another(rig, change):
    before, open_requests = rig.status("cards"), of(rig.unanswered, LabelRequest, "cards")
    rig.set_watches(*CHANGES[change], CARDS)
    assert rig.status("cards") == rig.restarted().status("cards") == before
    rig.unanswered = open_requests
    rig.answer_all()
    assert rig.status("cards").labels_received >= before.labels_received + len(open_requests)
    alerts = of(rig.stream(500), Alert, "cards")
    assert {(alert.watch_revision, alert.provisional) for alert in alerts} == {(1, False)}
    assert rig.recall("cards", 1500) > 0.8
    assert rig.estimate("cards").documents == 2000


def test_an_added_watch_searches_the_reservoir_and_counts_only_what_it_screened(rig):
    rig.set_watches(CARDS, MALWARE, PHISHING)
    asked = of(rig.messages, LabelRequest, "phishing")
    assert asked
    assert all({"word1", "word2"} & set(request.text.split()) for request in asked)
    rig.stream(250)
    assert rig.estimate("phishing").documents == 250


def test_a_paused_watch_is_silent_counts_what_it_missed_and_resumes(rig):
    rig.answer_all()
    caught = rig.estimate("malware").recall.value
    rig.set_watches(CARDS, edited(paused=True))
    assert not of(rig.stream(500), Alert | LabelRequest, "malware")
    assert rig.estimate("malware").recall.value < 0.9 * caught
    rig.set_watches(CARDS, MALWARE)
    rig.stream(250)
    assert rig.recall("malware", 2000) > 0.7
    assert rig.status("malware").revision == 1


@pytest.mark.parametrize(
    ("settings", "revision"),
    [({"query": "botnet loader"}, 2), ({"guidance": "Tools only."}, 2), ({"target": 0.95}, 1)],
)
def test_an_edit_keeps_labels_and_estimates_and_new_words_raise_the_revision(
    rig, settings, revision
):
    kept = {"labels_received", "labels_pending", "relevant_found", "stream_estimate", "phase"}
    before = rig.status("malware").model_dump(include=kept)
    rig.set_watches(CARDS, edited(**settings))
    assert rig.status("malware").model_dump(include=kept) == before
    messages = of(rig.stream(250), Alert | LabelRequest, "malware")
    assert {message.watch_revision for message in messages} == {revision}


def test_a_redefinition_starts_afresh_and_keeps_the_old_labels_on_record(rig):
    before, [late, *_] = rig.status("malware"), of(rig.unanswered, LabelRequest, "malware")
    rig.set_watches(CARDS, edited(definition=2))
    rig.engine.label(Label(request_id=late.id, verdict="relevant"), rig.now)
    rig.settle()
    fresh = rig.status("malware")
    assert (fresh.phase, fresh.revision, fresh.stream_estimate) == ("learning", 2, None)
    assert (fresh.labels_received, fresh.relevant_found) == (0, 0)
    rig.restart()
    rig.set_watches(CARDS, MALWARE)
    assert rig.status("malware").relevant_found == before.relevant_found + 1


def test_a_removed_watch_is_silent_and_comes_back_with_its_labels(rig):
    before = rig.status("malware")
    rig.set_watches(CARDS)
    rig.unanswered = []
    assert not [message for message in rig.stream(250) if message.watch == "malware"]
    assert rig.status("malware") is None
    rig.restart()
    rig.set_watches(CARDS, MALWARE)
    assert rig.status("malware").labels_received == before.labels_received
    rig.stream(250)
    assert rig.recall("malware", 1750) > 0.7
    assert rig.estimate("malware").documents == 250


def test_when_labels_run_dry_the_share_alerted_on_stays_where_they_left_it():
    rig = Rig([CARDS], window=500, budget={"label_share": 0.3, "second_opinions": False})
    rig.stream(1000)
    rig.stream(750, answering=False)
    parts = rig.engine._parts
    (watch,) = parts.watches.live.values()
    share = parts.thresholds.alert_share(watch)
    rig.stream(2000, answering=False)
    rig.estimate("cards")
    assert parts.thresholds.alert_share(watch) == share > 0
    model = parts.trainer.model(watch)
    assert model.threshold == model.table.score_at(share)


def test_a_number_that_is_used_again_with_other_words_brings_no_labels_back(rig):
    rig.set_watches(CARDS, edited(definition=2, query="botnet loader"))
    rig.answer_all()
    spent = rig.engine.status(rig.now).labels_requested
    for revision, definition in ((3, 1), (4, 2)):
        rig.set_watches(CARDS)
        rig.set_watches(CARDS, edited(definition=definition, query=f"word{revision}"))
        for status in (rig.status("malware"), rig.restarted().status("malware")):
            assert (status.labels_received, status.first_revision) == (0, revision)
    assert rig.engine.status(rig.now).labels_requested["stream"] == spent["stream"] > 0


def test_a_query_without_a_word_is_pointed_out(rig):
    rig.set_watches(edited(query="?!?"))
    assert "no word to search for" in rig.status("malware").notes[-1]
