"""All texts here are synthetic."""

import numpy as np
import pytest

from scalstream.learning.common_words import CommonWords
from scalstream.learning.explanation import PASSAGE_LENGTH, Explainer, telling_passage
from scalstream.learning.features import features_of
from scalstream.learning.online import OnlineModel
from scalstream.learning.ranker import Ranker
from scalstream.learning.training import TrainingSet
from scalstream.text.counts import count_words
from scalstream.text.document import Document, as_documents
from scalstream.text.terms import terms_of

FUNCTION_WORDS = {
    "English": ["your", "on", "and", "of", "the", "for"],
    "Polish": ["się", "na", "nie", "jest", "dla", "oraz"],
    "Russian": ["и", "на", "для", "что", "это", "ваши"],
}
THREATS = {
    "English": ["stolen", "cards", "CVV"],
    "Polish": ["kradzione", "karty", "CVV"],
    "Russian": ["краденые", "карты", "CVV"],
}


def sentence(random, language, *words):
    fillers = ["".join(random.choice(list("bcdfglmnpraeiou"), 7)) for _ in range(5)]
    chosen = [*random.choice(FUNCTION_WORDS[language], 4, replace=False), *fillers, *words]
    return " ".join(random.permutation(chosen))


def threat(language):
    return " ".join(FUNCTION_WORDS[language] + THREATS[language])


def explainer_for(query, stream, relevant=()):
    stream, relevant = as_documents(stream), as_documents(relevant)
    ranker = Ranker.of(features := features_of(stream))
    training = TrainingSet(as_documents([query]), stream[:100], relevant, [True] * len(relevant))
    return Explainer(OnlineModel.of(training.fit(ranker)), ranker, features, query)


def telling(explainer, text):
    return {word for word, _ in explainer.words(text)}


@pytest.mark.parametrize("language", FUNCTION_WORDS)
def test_function_words_are_left_out_and_a_common_topics_words_are_not(language):
    random = np.random.default_rng(0)
    stream = [sentence(random, language, *THREATS[language] * (at % 6 == 0)) for at in range(600)]
    explainer = explainer_for(threat(language), stream, stream[::6])
    assert telling(explainer, threat(language)) == set(THREATS[language])


def test_so_are_those_of_a_language_that_is_rare_in_the_stream():
    random = np.random.default_rng(0)
    stream = [sentence(random, "English" if at > 40 else "Polish") for at in range(4000)]
    words = CommonWords.of(count_words(stream), random.random(4000, np.float32))
    assert words.holding[count_words(["dla"]).features].min() < words.common_from
    assert words.among(terms_of(threat("Polish"))) == set(FUNCTION_WORDS["Polish"])


def test_english_ones_are_left_out_from_the_first_text_on():
    explainer = explainer_for("I will kill your dog", ["hello"])
    assert telling(explainer, "I will kill your dog") == {"kill", "dog"}


@pytest.mark.parametrize("text", ["", " ", "?!?", "12 34", "\ufffd"])
def test_a_text_without_words_has_no_telling_ones(text):
    assert explainer_for("stolen cards", ["hello"]).words(text) == []


@pytest.mark.parametrize(
    ("padding", "said", "word"),
    [
        ("The weather is fine. ", "We sell stolen U.S. cards here.", "stolen"),
        ("天气很好。", "出售被盗的银行卡。", "被盗"),
    ],
)
def test_the_telling_passage_is_the_sentence_that_says_it(padding, said, word):
    text = f"{padding * 100}{said} {padding * 100}"
    assert text[slice(*telling_passage(text, [(word, 1.0)]))] == said


def test_a_text_without_sentences_is_cut_between_words():
    text = "lorem " * 200 + "stolen cards" + " ipsum" * 200
    passage = text[slice(*telling_passage(text, [("stolen", 1.0), ("cards", 0.5)]))]
    assert set(passage.split(" ")) == {"lorem", "stolen", "cards", "ipsum"}
    assert len(passage) <= PASSAGE_LENGTH


def test_a_signal_has_its_own_part_and_the_parts_make_up_the_score():
    random = np.random.default_rng(0)
    stream = [
        Document("", sentence(random, "English"), None, {"toxicity": at / 300, "age": at * 7 % 10})
        for at in random.permutation(300)
    ]
    explainer = explainer_for("abuse", stream, [d for d in stream if d.signals["toxicity"] > 0.9])
    high, low = (Document("", "hello", None, {"toxicity": t, "age": 5}) for t in (0.99, 0.1))
    raised, lowered = explainer.contributions(high), explainer.contributions(low)
    assert raised.signals["toxicity"] > 1 > abs(raised.signals["age"])
    assert raised.meaning is None
    lead = raised.signals["toxicity"] - lowered.signals["toxicity"]
    assert lead == pytest.approx(explainer.score(high) - explainer.score(low), abs=1e-4)


def test_similar_texts_come_closest_first_without_copies_or_strangers():
    others = [
        "fresh stolen cards",
        "rain tomorrow",
        "STOLEN cards for sale",
        "stolen cards on sale",
    ]
    explainer = explainer_for("stolen cards", others)
    found = explainer.most_similar(
        Document("", "stolen cards for sale"), as_documents([*others, others[0]]), 5
    )
    assert [at for at, _ in found] == [3, 0]
