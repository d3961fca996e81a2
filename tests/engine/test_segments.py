"""Segments, rules, weights and `only`, against counts made from the synthetic stream's truth."""

import random
from collections import Counter

import pytest

from scalstream.config.engine import Rule, Settings, Watch
from scalstream.engine.screening.segments import by_rule_of
from scalstream.messages import Alert, LabelRequest
from scalstream.report.breakdown import breakdown_tables
from scalstream.text.document import Document
from tests.engine.rig import CARDS, STREAM, Rig, of

NAME = CARDS.name
KEYWORD = CARDS.query.split()[0]
WITH_RULES = CARDS.model_copy(
    update={"rules": (Rule(name="words", words=[KEYWORD]), Rule(name="flag", field="flagged"))}
)
EVERYTHING = {"label_share": 1, "second_opinions": False}


def marked(made, seed=0, **fixed):
    chance = random.Random(seed)
    return [
        each._replace(
            attributes={
                "channel": chance.choices(["chat", "forum"], (3, 1) if relevant else (1, 3))[0],
                "flagged": "true" if chance.random() < (0.6 if relevant else 0.05) else "",
                "views": str(round(chance.lognormvariate(3, 1))),
            }
            | fixed
        )
        for each in made
        for relevant in [NAME in each.topics]
    ]


MARKED = marked(STREAM)


def feed(rig, made, batch=250):
    for start in range(0, len(made), batch):
        rig.send(made[start : start + batch])
        rig.answer_all()
    return rig.estimate(NAME)


def alerted(rig):
    return {a.document_id for a in of(rig.messages, Alert, NAME) if a.trigger == "score"}


def holds(figure, truth):
    return figure.low - 1e-9 <= truth <= figure.high + 1e-9


def is_exactly(figure, truth):
    return (figure.low, figure.high) == pytest.approx((truth, truth))


def views(made):
    return sum(float(each.attributes["views"]) for each in made)


@pytest.mark.parametrize("cap", [None, 20])
def test_with_every_document_labelled_all_figures_are_the_true_ones(cap):
    watch = WITH_RULES.model_copy(update={"max_alerts_per_day": cap})
    rig = Rig([watch], segments=["channel"], weight="views", budget=EVERYTHING)
    estimate, sent = feed(rig, made := MARKED[:300], batch=20), alerted(rig)
    relevant = [each for each in made if NAME in each.topics]
    caught = [each for each in relevant if each.id in sent]
    assert caught
    assert len(of(rig.messages, LabelRequest, NAME)) == len(made)

    for segment in estimate.segments[:2]:
        size, found, seen = (
            sum(each.attributes["channel"] == segment.value for each in some)
            for some in (made, relevant, caught)
        )
        assert (segment.field, segment.documents) == ("channel", size)
        assert is_exactly(segment.prevalence, found / size)
        assert is_exactly(segment.recall, seen / found)
        assert is_exactly(segment.share, found / len(relevant))
    hit = {each.id for each in made if each.attributes["flagged"]}
    flag, ids = estimate.rules[1], {each.id for each in relevant}
    assert (flag.name, flag.hits) == ("flag", len(hit))
    assert is_exactly(flag.recall, len(hit & ids) / len(ids))
    assert is_exactly(flag.precision, len(hit & ids) / len(hit))
    assert is_exactly(flag.only_alerts, len(ids & sent - hit) / len(ids))
    assert is_exactly(flag.only_rule, len(ids & hit - sent) / len(ids))
    assert estimate.rules[0].hits == sum(KEYWORD in each.text.split() for each in made)
    assert is_exactly(estimate.weighted.prevalence, views(relevant) / views(made))
    assert is_exactly(estimate.weighted.recall, views(caught) / views(relevant))


def test_a_sample_names_the_worse_channel_and_a_restart_changes_no_count():
    rig = Rig([WITH_RULES], segments=["channel"], weight="views")
    estimate = feed(rig, MARKED[:3000])
    window = MARKED[3000 - estimate.documents : 3000]
    forum, chat = estimate.segments[:2]
    assert (forum.value, chat.value) == ("forum", "chat")
    assert chat.prevalence.low > forum.prevalence.high
    for segment in (forum, chat):
        own = [each for each in window if each.attributes["channel"] == segment.value]
        assert holds(segment.prevalence, sum(NAME in each.topics for each in own) / len(own))
    again = rig.restarted().estimate(NAME)
    assert [s.documents for s in again.segments] == [s.documents for s in estimate.segments]
    assert again.segments[1].prevalence.value == pytest.approx(chat.prevalence.value, rel=0.1)
    assert again.weighted.total == views(window)


def test_segments_change_no_alert_and_no_request():
    plain, divided = Rig([CARDS]), Rig([WITH_RULES], segments=["channel"])
    whole = [feed(rig, MARKED[:1000]) for rig in (plain, divided)]
    assert (whole[0].prevalence, whole[0].recall) == (whole[1].prevalence, whole[1].recall)
    for kind in (Alert, LabelRequest):
        assert of(plain.messages, kind, NAME) == of(divided.messages, kind, NAME)


def test_a_viral_post_is_asked_about_however_harmless_it_looks_and_bad_weights_are_counted():
    made = list(MARKED[:2000])
    harmless = [at for at in range(1500, 2000) if not made[at].topics]
    for at, weight in zip(harmless, ["100000", "", "", "-3", "many", "inf"], strict=False):
        made[at] = made[at]._replace(attributes={"views": weight})
    viral = made[harmless[0]] = made[harmless[0]]._replace(topics=frozenset([NAME]))
    rig = Rig([CARDS], weight="views")
    estimate = feed(rig, made)
    assert viral.id in {request.document_id for request in of(rig.messages, LabelRequest, NAME)}
    assert viral.id not in alerted(rig)
    weighted = estimate.weighted
    assert weighted.prevalence.low > 100_000 / weighted.total > 0.5
    assert weighted.recall.high < 0.1
    assert (weighted.missing, weighted.bad) == (2, 3)
    assert len(breakdown_tables(estimate)[0].notes) == 2


def test_a_flood_of_odd_values_goes_under_other_and_displaces_no_common_one():
    flood = [d._replace(attributes={"channel": f"odd {d.id}"}) for d in STREAM[1000:1100]]
    made = [*MARKED[:1000], *flood, *marked(STREAM[1100:1250], channel="new"), *MARKED[1250:1500]]
    rig = Rig([CARDS], segments=["channel"])
    rig.send(made[:1000])
    rig.send(flood)
    sizes = {s.value: s.documents for s in feed(rig, made[1100:]).segments}
    true = Counter(each.attributes["channel"] for each in made)
    assert (sizes["chat"], sizes["forum"]) == (true["chat"], true["forum"])
    assert (len(sizes), list(sizes)[-1], sum(sizes.values())) == (21, "other", 1500)
    assert sizes["new"] == 50  # the rest came in the slice that the flood had filled


def test_a_state_has_segments_from_the_time_that_they_are_switched_on():
    rig = Rig([CARDS])
    assert feed(rig, STREAM[:1250]).segments is None
    rig.settings = rig.settings.model_copy(update={"segments": ("channel",), "weight": "views"})
    rig.restart()
    estimate = feed(rig, made := MARKED[1250:2000])
    assert sum(s.documents for s in estimate.segments) == estimate.weighted.documents == 750
    chat = [each for each in made if each.attributes["channel"] == "chat"]
    assert holds(estimate.segments[1].prevalence, sum(NAME in d.topics for d in chat) / len(chat))
    assert "750 documents since" in breakdown_tables(estimate)[0].notes[0]
    assert [row[0] for row in breakdown_tables(estimate)[-1].rows] == ["views"]


def test_a_limited_watch_alerts_asks_audits_and_estimates_within_its_documents():
    limited = Watch(**dict(CARDS) | {"only": {"channel": "CHAT"}})
    rig = Rig([limited], audit={"every": "never", "on_drift": False, "subsample": 5})
    assert rig.engine.attribute_paths == ("channel",)
    estimate = feed(rig, MARKED[:2000])
    inside = [each for each in MARKED[:2000] if each.attributes["channel"] == "chat"]
    assert estimate.documents == len(inside)
    assert holds(estimate.prevalence, sum(NAME in each.topics for each in inside) / len(inside))
    # Its labels are a share of the whole stream, as any watch's are.
    assert len(of(rig.messages, LabelRequest, NAME)) > 0.7 * 0.06 * 2000
    rig.engine.request_audit(NAME, rig.now)
    rig.settle()
    rig.answer_all()
    assert rig.status(NAME).audit_estimate.documents == len(inside)
    named = {m.document_id for m in rig.messages if isinstance(m, Alert | LabelRequest)}
    assert named <= {each.id for each in inside}

    rig.set_watches(Watch(**dict(CARDS) | {"only": {"channel": "nowhere"}}))
    assert feed(rig, MARKED[2000:2250]) is None
    status = rig.status(NAME)
    assert status.covers == "Covers only documents whose channel is nowhere."
    assert status.phase == "waiting"
    assert "None of the last 250 documents fits" in status.notes[0]
    rig.set_watches(CARDS)
    assert feed(rig, MARKED[2250:2500]).documents == 250


@pytest.mark.parametrize(
    ("rule", "hits", "misses"),
    [
        ({}, ["true", "1", "spam", "0.1"], ["", "false", "False", "0", "no", "0.0", "f", "NULL"]),
        ({"values": ["Spam", 7]}, ["spam", "7"], ["", "ham", "70"]),
        ({"at_least": 0.8}, ["0.8", "12"], ["", "0.79", "high", "nan"]),
    ],
)
def test_a_rule_reads_its_field(rule, hits, misses):
    by = by_rule_of(Rule(name="r", field="f", **rule))
    values = [by.value_of(Document("", "", attributes={"f": v})) for v in hits + misses]
    assert values == ["hit"] * len(hits) + ["miss"] * len(misses)


@pytest.mark.parametrize(
    ("settings", "rules", "complaint"),
    [
        ({"segments": ["a", "b", "c", "d"]}, [], "at most 3"),
        ({"segments": ["a", "a"]}, [], "twice"),
        ({"segments": "a"}, [{"name": "a", "words": "x"}], "rename the rule"),
        ({}, [{"name": "a"}], "exactly one"),
        ({}, [{"name": "a", "words": ["*"]}], "pattern"),
        ({}, [{"name": "a", "words": "x", "at_least": 1}], "only one"),
        ({}, 2 * [{"name": "a", "words": "x"}], "one name"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(settings, rules, complaint):
    with pytest.raises(ValueError, match=complaint):
        Settings(watches=[{"name": "w", "query": "q", "rules": rules}], **settings)
