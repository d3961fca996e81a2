"""The texts are model-written."""

import random
import re

import pytest

from scalstream.learning.features import features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.training import TrainingSet
from scalstream.text.counts import count_words, fingerprints_of
from scalstream.text.disguise import undisguised
from scalstream.text.document import as_documents
from tests.daemon.synthetic import documents

THREAT = "selling stolen credit cards with passwords tonight"


def by_word(change):
    return re.sub(r"[a-z]{3,}", lambda word: change(word[0]), THREAT)


DISGUISED = {
    "digits": THREAT.translate(str.maketrans("aeio", "4310")),
    "symbols": THREAT.translate(str.maketrans("asi", "@$!")),
    "cyrillic": THREAT.translate(str.maketrans("aceop", "асеор")),
    "greek": THREAT.translate(str.maketrans("oap", "οαρ")),
    "accents": THREAT.translate(str.maketrans("aeiou", "áëîöù")),
    "struck": by_word(lambda word: "".join(letter + "\u0336" for letter in word)),
    "bold": by_word(lambda word: "".join(chr(ord(letter) + 0x1D41A - 97) for letter in word)),
    "stretched": by_word(lambda word: word[:2] + 4 * word[2] + word[3:]),
    "spaced": by_word(lambda word: f" {' '.join(word)} "),
    "dotted": by_word(".".join),
    "starred": by_word("*".join),
    "invisible": by_word("\u200b".join),
}


def features(text):
    return set(count_words([text]).features.tolist())


@pytest.mark.parametrize("name", DISGUISED)
def test_a_disguised_text_has_the_plain_ones_features(name):
    assert len(features(DISGUISED[name]) & features(THREAT)) >= 0.85 * len(features(THREAT))


@pytest.mark.parametrize("name", DISGUISED)
def test_an_encoder_is_given_the_plain_text(name):
    assert undisguised(DISGUISED[name]).split() == THREAT.split()


@pytest.mark.parametrize(
    "text",
    [
        "CVE-2021-44228 in log4j 2.14.1, see https://example.org/a1?b=3 or eve@example.org",
        "Он сказал, что сор убран, а оса улетела.",
        "The note on the door said only: обновите её",
        "Ο καιρός είναι καλός σήμερα.",
        "Él está en la estación; ¿qué pasó?",
        "远程代码执行漏洞 影响 v1.2",
        "मौसम आज अच्छा है",
        "@ann paid $5 for the 1st mp3!",
    ],
)
def test_genuine_text_stays_as_it_is(text):
    assert undisguised(text) == text


def test_identifiers_that_differ_in_a_digit_stay_apart():
    assert features("CVE-2021-44228") != features("CVE-2021-44229")
    assert features("log4j") != features("logaj")


def test_a_disguised_text_is_no_copy_so_no_verdict_passes_to_it():
    assert len(set(fingerprints_of([THREAT, DISGUISED["digits"]], (1, 2)).tolist())) == 2


def test_any_mixture_of_characters_can_be_read():
    chance = random.Random(0)
    letters = "ab1 .@$!*-\u0336аο🅑𝐟漏\n'_|é\ud800"
    texts = ["".join(chance.choices(letters, k=chance.randrange(60))) for _ in range(500)]
    assert len(count_words(texts)) == len(list(map(undisguised, texts))) == 500


def test_a_threat_in_long_harmless_text_is_found_by_its_passage():
    stream = documents(600)
    plain = [each.document for each in stream]
    relevant = ["cards" in each.topics for each in stream]
    ranker = Ranker.of(features_of(plain))
    model = OnlineModel.of(
        TrainingSet(as_documents(["stolen card"]), [], plain, relevant).fit(ranker)
    )
    harmless = [each.text for each in stream if not each.topics]
    threat = "stolen card dumps cvv fullz for sale"
    padding = " ".join(harmless[:8]), " ".join(harmless[8:16])
    texts = as_documents([f" {threat} ".join(padding), " ".join(padding)])
    hidden, without = ranker.scores(ranker.features(texts), [model])[0]
    assert hidden > 0 > without
    assert hidden > model.score(ranker.rows(texts))[0] + 2


def test_repeated_digits_are_a_stretched_letter_only_inside_a_word():
    assert features("stolen") <= features("st000len")
    assert not features("win2") <= features("win222")
