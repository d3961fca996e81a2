"""Meaning and signals in the engine. The texts are model-written, and the streams synthetic."""

import json
import random
from collections import Counter
from itertools import product

import numpy as np
import pytest

from scalstream.config.engine import Watch
from scalstream.encoder import load_encoder
from scalstream.engine.estimates.gathering import gather_evidence
from scalstream.engine.stream.tallies import Tally
from scalstream.estimation.cells import cells_of
from scalstream.estimation.prior import Prior
from scalstream.messages import Alert, Estimate
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.text.disguise import undisguised
from tests.daemon.synthetic import documents
from tests.encoder.hub_access import using_hub
from tests.engine.rig import CARDS, MALWARE, STREAM, Rig, of
from tests.split.test_stale_policies import SplitRig


class Counting:
    """A real encoder, with a count of the texts that it was given."""

    def __init__(self, encoder):
        self.name, self.encoder, self.texts = encoder.name, encoder, Counter()

    def __call__(self, texts):
        self.texts.update(texts)
        return self.encoder(texts)


WHO = ["I", "We", "My friends", "The neighbours", "Our team", "My cousins", "Some of us", "They"]
WHEN = ["tonight", "tomorrow", "after work", "on Friday", "this weekend", "next week", "at dawn"]
HARMLESS = [
    "will bake bread for the fair", "will repaint the garden fence", "will watch the match",
    "will visit the new library", "will fix the leaking tap", "will walk the dog by the river",
    "will send you the photos", "will pick up the children", "will plant tomatoes",
    "will take the train to the coast", "will cook dinner for your family", "will wash the car",
    "will come to your house for tea", "will practise the piano", "will buy a birthday present",
    "will finish the report", "will go swimming", "will call your mother", "will clean the attic",
    "will lend you a ladder",
]  # fmt: skip
VIOLENT = ["will kill you", "will stab you", "will shoot your family", "will beat you to death"]
WATCH = Watch(name="violence", query="threats to hurt or kill someone")
FOREIGN_THREATS = [
    "Te voy a matar esta noche.", "Vamos a apuñalarte mañana.", "Voy a dispararle a tu familia.",
    "Te vamos a dar una paliza hasta matarte.", "Mis amigos te matarán el viernes.",
    "Я убью тебя сегодня ночью.", "Завтра мы тебя зарежем.", "Я застрелю твою семью.",
    "Мы забьём тебя до смерти.", "Мои друзья убьют тебя в пятницу.",
    "我今晚要杀了你。", "我们明天要捅死你。", "我要开枪打死你的家人。", "我们要把你活活打死。",
    "我的朋友星期五会杀了你。",
]  # fmt: skip
FOREIGN_HARMLESS = [
    "Voy a hacer pan esta noche.", "Mañana pintaremos la valla.", "Voy a cocinar para tu familia.",
    "Iremos a nadar el sábado.", "Mis amigos verán el partido el viernes.",
    "Сегодня вечером я испеку хлеб.", "Завтра мы покрасим забор.", "Я приготовлю ужин твоей семье.",
    "В субботу мы пойдём плавать.", "Мои друзья посмотрят матч в пятницу.",
    "我今晚要烤面包。", "我们明天要粉刷篱笆。", "我要给你的家人做饭。", "我们星期六去游泳。",
    "我的朋友星期五会看比赛。",
]  # fmt: skip


def posts(texts, relevant, prefix):
    topics = frozenset(["violence"] if relevant else [])
    return [LabelledDocument(f"{prefix}{n}", text, None, topics) for n, text in enumerate(texts)]


def forum():
    def said(deeds):
        return [f"{who} {deed} {when}." for who, deed, when in product(WHO, deeds, WHEN)]

    chance = random.Random(0)
    made = posts(chance.sample(said(HARMLESS), 750), False, "h")
    made += posts(chance.sample(said(VIOLENT), 50), True, "v")
    return chance.sample(made, len(made))


def taught(rig):
    made = forum()
    for at in range(0, len(made), 50):
        rig.now += 30_000  # too slow for a campaign
        rig.send(made[at : at + 50])
        rig.answer_all()
    return rig


def alerted(rig, made):
    before = len(rig.messages)
    rig.send(made)
    return [m.probability for m in rig.messages[before:] if isinstance(m, Alert)]


def violence_rig(encoder, screeners=0):
    budget = {"label_share": 0.15, "second_opinions": False}
    return taught(SplitRig(screeners, [WATCH], encoder=encoder, budget=budget))


@pytest.mark.parametrize("screeners", [0, 2])
def test_meaning_finds_a_threat_in_words_that_were_never_taught(encoder, screeners):
    untaught = ["Someone is going to murder him.", "He gets strangled and slaughtered."]
    assert len(alerted(violence_rig(encoder, screeners), posts(untaught, True, "new"))) == 2


def test_taught_in_english_it_alerts_in_spanish_russian_and_chinese():
    with using_hub():
        rig = violence_rig(load_encoder("multilingual"))
    threats = alerted(rig, posts(FOREIGN_THREATS, True, "threat"))
    harmless = alerted(rig, posts(FOREIGN_HARMLESS, False, "harmless"))
    assert (len(threats), len(harmless) <= 5) == (15, True)
    assert max(harmless, default=0) < 0.02 < min(threats)


def test_an_encoder_is_switched_on_for_a_live_state_and_encodes_each_text_once(encoder):
    rig = Rig([CARDS, MALWARE], audit={"every": "never", "subsample": 5})
    rig.stream(500)
    rig.encoder = counting = Counting(encoder)
    rig.restart()
    rig.settle()
    rig.stream(500)
    bodies = {kind: [] for kind, _ in rig.records}
    for (kind, _), record in rig.records.items():
        bodies[kind].append(json.loads(record.body))
    assert all(row[-2] for row in bodies["document"])  # the embedding
    assert all(case["embedding"] for case in bodies["case"])
    assert {tally["ranker"][:14] for tally in bodies["tally"]} - {""} == {"words", "words, meaning"}
    assert {counting.texts[undisguised(each.text)] for each in STREAM[500:1000]} == {1}

    counting.texts.clear()
    rig.restart()
    rig.engine.request_audit("cards", rig.now)
    rig.settle()
    rig.answer_all()
    assert set(counting.texts) == {CARDS.query, MALWARE.query}
    (audit,) = [e for e in of(rig.messages, Estimate, "cards") if e.kind == "audit"]
    truth = sum("cards" in each.topics for each in STREAM[:750]) / 750
    for estimate in (audit, rig.estimate("cards")):
        assert estimate.prevalence.low <= truth <= estimate.prevalence.high


def test_a_new_rankers_higher_scores_are_no_surge():
    def surges(names):
        tallies = []
        for age, (name, score) in enumerate(zip(names, [5.0, -1.5, -1.5], strict=True)):
            top, rest = cells_of(np.array([25, 35]), np.array([score, -6.0]), np.array([1, 0]))
            tallies.append((age, Tally(1, 1, age, {top: 50, rest: 950}, ranker=name)))
        return Prior.of(gather_evidence(tallies, [], False, "new")).surges

    assert surges(["new", "new", "new"])[0] > 0.5
    assert not surges(["new", "old", "old"]).any()


@pytest.mark.parametrize(
    "scale", [lambda z: z, lambda z: -1e9 * np.exp(3 * z)], ids=["plain", "wild"]
)
def test_a_signal_is_learnt_at_any_scale_though_it_is_often_missing(scale):
    chance, made = random.Random(0), []
    for each in documents(3000):
        relevant = chance.random() < 0.08
        signals = {"risk": float(scale(chance.gauss(3 * relevant, 1))), "noise": chance.random()}
        if chance.random() < 0.1:
            del signals["risk"]
        made.append(each._replace(topics=frozenset(["x"] * relevant), signals=signals))
    rig = Rig([Watch(name="x", query="no word tells", target=0.8)], budget={"label_share": 0.1})
    for at in range(0, 3000, 250):
        rig.send(made[at : at + 250])
        rig.answer_all()
    alerts = {a.document_id for a in of(rig.messages, Alert, "x") if a.trigger == "score"}
    alerts &= {each.id for each in made[2000:]}
    relevant = {each.id for each in made[2000:] if each.topics}
    assert len(alerts & relevant) >= 0.7 * len(relevant)
    assert len(alerts) <= 250
