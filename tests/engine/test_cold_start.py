import numpy as np
import pytest

from scalstream.config.engine import Watch
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, LabelRequest
from scalstream.text.document import Document
from tests.engine.rig import CARDS, STREAM, Rig, of

UNHEARD_OF = "plastic money"


def first_round(watch):
    """The share of the first search's documents that are about cards, and about malware."""
    rig = Rig([watch])
    rig.topics = {each.id: each.topics for each in STREAM}
    history = [Arrival(Document(d.id, d.text), rig.now, at) for at, d in enumerate(STREAM[:1000])]
    rig.engine.ingest(history, rig.now, history=True)
    rig.now += 60
    rig.settle()
    assert rig.messages == rig.unanswered != []
    topics = [rig.topics[request.document_id] for request in rig.unanswered]
    return [np.mean([name in each for each in topics]) for name in ("cards", "malware")]


def test_history_raises_no_alert_and_the_query_finds_relevant_documents_in_it():
    assert first_round(CARDS)[0] > 0.8


def test_examples_find_what_the_query_cannot():
    bare = Watch(name="cards", query=UNHEARD_OF)
    helped = Watch(name="cards", query=UNHEARD_OF, examples=["cvv fullz", "dumps from a skimmer"])
    assert first_round(bare)[0] < 0.5
    assert first_round(helped)[0] > 0.8


def test_counterexamples_steer_the_search_away():
    vague = {"name": "cards", "query": "botnet loader crypter cvv"}
    against = ["botnet loader", "loader crypter", "crypter botnet"] * 10
    cards, malware = first_round(Watch(**vague))
    steered_cards, steered_malware = first_round(Watch(**vague, counterexamples=against))
    assert steered_cards - steered_malware > cards - malware + 0.3


def test_only_what_is_near_the_query_alerts_provisionally_until_people_find_some():
    rig = Rig([CARDS])
    early = of(rig.stream(1000, answering=False), Alert, "cards")
    estimate = rig.estimate("cards")
    assert len(early) > 30
    assert all("cards" in rig.topics[alert.document_id] for alert in early)
    assert all(alert.provisional for alert in early)
    assert rig.status("cards").phase == "learning"
    assert (estimate.prevalence, estimate.recall, estimate.precision) == (None, None, None)

    rig.answer_all()
    later = of(rig.stream(750), Alert, "cards")
    assert not any(alert.provisional for alert in later)
    assert rig.status("cards").phase == "active"
    assert rig.recall("cards", 1250) > 0.8


def test_a_watch_that_finds_nothing_keeps_looking_says_so_and_stays_quiet():
    rig = Rig([Watch(name="absent", query="word1 word2")])
    rig.stream(2000)
    late = rig.stream(1000)
    alerts = of(late, Alert, "absent")
    assert len(alerts) < 20
    assert all(alert.provisional for alert in alerts)
    assert of(late, LabelRequest, "absent")
    assert any("Nothing relevant has been found" in note for note in rig.status("absent").notes)
    assert rig.estimate("absent").recall is None


@pytest.mark.parametrize("erasing", [False, True])
def test_a_search_brings_back_no_text_that_was_erased_after_it_left_the_reservoir(erasing):
    def ingest(texts, first):
        arrivals = [Arrival(Document(str(at), t), rig.now, at) for at, t in enumerate(texts, first)]
        rig.engine.ingest(arrivals, rig.now, history=True)
        rig.now += 60

    rig, private = Rig([CARDS], window=1000), f"{CARDS.query}, ask zebedee"
    ingest([private, *(each.text for each in STREAM[:999])], 0)
    rig.engine.tick(rig.now)
    jobs = rig.engine.new_jobs()
    ingest([each.text for each in STREAM[1000:1200]], 1000)
    if erasing:
        assert not rig.engine.erase(rig.engine.texts_named(["0"], [])).sampled
    for job in jobs:
        rig.engine.finish(job, job.run({}), rig.now)
    rig.settle()
    assert rig.unanswered
    assert any(b"zebedee" in record.body for record in rig.records.values()) != erasing
