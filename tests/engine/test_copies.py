import pytest

from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Label, LabelRequest
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.text.document import Document
from tests.engine.rig import CARDS, STREAM, Rig, of

TEXT = "Stolen card dumps and cvv fullz for sale"
SPELLINGS = [TEXT, TEXT.upper(), f"  {TEXT}\n".replace(" ", "  "), TEXT.replace("S", "Ｓ")]


def copies(count, prefix, topics=("cards",), texts=SPELLINGS):
    return [
        LabelledDocument(f"{prefix}{n}", texts[n % len(texts)], None, frozenset(topics))
        for n in range(count)
    ]


@pytest.fixture
def rig(trained):
    rig = trained.restarted()
    rig.answer_all()
    rig.messages.clear()
    return rig


def test_copies_share_a_group_each_get_an_alert_and_are_asked_about_once(rig):
    rig.send(copies(100, "before"))
    rig.send(copies(100, "waiting"))
    rig.answer_all()
    rig.restart()
    rig.send(copies(100, "after") + copies(1, "other", texts=[f"{TEXT}!"]))
    *alerts, other = of(rig.messages, Alert, "cards")
    assert len({alert.id for alert in alerts}) == len({a.document_id for a in alerts}) == 300
    assert len({alert.group_id for alert in alerts} - {other.group_id}) == 1
    assert other.document_id == "other0"
    assert sum(r.text in SPELLINGS for r in of(rig.messages, LabelRequest, "cards")) == 1


def test_a_verdict_overrules_the_score_for_later_copies_and_for_one_watch_only(rig):
    both = [f"{TEXT} ransomware payload builder crypter"]
    rig.send(copies(400, "before", topics=["malware"], texts=both))
    assert len(of(rig.messages, Alert, "cards")) == 400
    rig.answer_all()
    rig.messages.clear()
    rig.send(copies(10, "after", topics=["malware"], texts=both))
    assert [m.watch for m in rig.messages if isinstance(m, Alert)] == ["malware"] * 10


def test_every_copy_of_a_relevant_text_counts_in_prevalence(rig):
    rig.send(copies(400, "flood"))
    rig.answer_all()
    estimate = rig.estimate("cards")
    others = sum("cards" in each.topics for each in STREAM[:1500])
    assert estimate.documents == 1900
    assert estimate.prevalence.value * 1900 == pytest.approx(400 + others, abs=others / 2)


def test_a_flood_stops_at_the_daily_cap_across_a_restart_and_until_the_next_day(rig):
    rig.send(copies(400, "judged"))
    rig.answer_all()
    rig.set_watches(CARDS.model_copy(update={"max_alerts_per_day": 5}))
    for day in range(2):
        rig.now += 2 * 86400  # the last flood's campaign is over
        rig.messages.clear()
        rig.send(copies(3, f"morning {day}"))
        rig.restart()
        rig.send(copies(20, f"evening {day}"))
        assert len(of(rig.messages, Alert, "cards")) == 5


def test_a_label_sent_twice_counts_once(trained):
    rig = trained.restarted()
    label = Label(request_id=of(rig.unanswered, LabelRequest, "cards")[0].id, verdict="relevant")
    rig.engine.label(label, rig.now)
    rig.settle()
    rig.restart()
    rig.engine.label(label, rig.now)
    assert rig.status("cards").labels_received == trained.status("cards").labels_received + 1


def test_a_text_asked_about_again_is_shown_as_its_new_copy_spells_it():
    """One copy's padding and another's fields could make a request too large for Kafka."""
    rig = Rig([CARDS], budget={"label_share": 1})
    for at, text in enumerate(["stolen" + " " * 1000 + "cards", "Stolen cards"]):
        rig.engine.ingest([Arrival(Document(str(at), text), rig.now, at)], rig.now)
        rig.settle()
        assert (rig.unanswered[-1].document_id, rig.unanswered[-1].text) == (str(at), text)
        rig.now += 5 * 86400
        rig.settle()
