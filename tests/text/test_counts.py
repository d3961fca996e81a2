from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scalstream.text.counts import FEATURES, Counts, count_words, fingerprints_of
from scalstream.text.siphash import siphash
from scalstream.text.tokens import MOST_TOKENS_PER_BYTE
from scalstream.text.unicode import fold

any_text = st.text(st.characters() | st.sampled_from("ab1 .-@/漏\n\ud83d"), max_size=40)
thoroughly = settings(deadline=None, derandomize=True, database=None)


def features(text):
    counts = count_words([text])
    return Counter(dict(zip(counts.features.tolist(), counts.counts.tolist(), strict=True)))


def fingerprint(text, key=(0, 0)):
    return count_words([text], key).fingerprints[0]


def arrays(counts):
    return [array.tolist() for array in vars(counts).values()]


@pytest.mark.parametrize(
    ("whole", "in_pieces"),
    [
        ("CVE-2021-44228", "CVE 2021 44228"),
        ("10.0.0.1", "10 0 0 1"),
        ("2.14.1", "2 14 1"),
        ("v1.2.3-rc1", "v1 2 3 rc1"),
        ("read_file", "read file"),
        ("eve@example.org", "eve example.org"),
        ("https://example.org/aa?bb=cc", "https example.org aa bb cc"),
        ("2001:db8::1", "2001 db8 1"),
        ("C:\\Windows\\cmd.exe", "C Windows cmd.exe"),
    ],
)
def test_an_identifier_is_one_token_besides_its_pieces(whole, in_pieces):
    own = features(whole) - features(in_pieces)
    assert own.total() == 1
    assert features(in_pieces) < features(whole)
    for sentence in (f"See {whole}.", f"({whole}), again", f'"{whole}"', f"漏洞{whole}利用"):
        assert own <= features(sentence)


@pytest.mark.parametrize(
    ("word", "sentence", "unrelated"),
    [
        ("уязвимость", "Найдена УЯЗВИМОСТЬ в ядре", "сегодня хорошая погода"),
        ("ευπάθεια", "νέα Ευπάθεια λογισμικού", "καλός καιρός"),
        ("ثغرة", "تم اكتشاف ثغرة خطيرة", "الطقس جميل"),
        ("פרצה", "נמצאה פרצה חמורה", "מזג אוויר"),
        ("सुरक्षा", "नई सुरक्षा खामी", "आज मौसम"),
        ("漏洞", "发现严重漏洞请更新", "今天天气很好"),
        ("ウイルス", "新しいウイルスを検出", "今日は晴れ"),
        ("취약점", "새로운 취약점이 발견", "오늘 날씨"),
        ("ช่องโหว่", "พบช่องโหว่ใหม่", "ฝนตก"),
        ("💣", "boom💣🔥", "boom🔥"),
        ("$", "only $5", "only 5"),
    ],
)
def test_a_word_is_found_in_every_script(word, sentence, unrelated):
    assert features(word)
    assert features(word) <= features(sentence)
    assert not features(word) & features(unrelated)


def test_order_matters_without_spaces_and_between_words():
    assert features("漏洞") != features("洞漏")
    assert features("漏洞") != features("漏。洞")
    assert features("buffer overflow") != features("overflow buffer")


def test_inflections_share_a_stem_and_numbers_do_not():
    assert features("overflows") & features("overflowing")
    assert not features("4422801") & features("4422802")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Zero Day", " zero\t\r\nDAY "),
        ("zero day", "zero\u00a0\u3000day"),
        ("caf\u00e9", "CAFE\u0301"),
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("file", "ﬁle"),
        ("CVE-2021", "ＣＶＥ－２０２１"),
        ("free", "𝐅𝐑𝐄𝐄"),
        ("ransom", "\ufeffran\u200bso\u00adm"),
        ("ウイルス", "ｳｲﾙｽ"),
        ("", " \u200b\n"),
    ],
)
def test_spellings_of_one_text_are_copies(one, other):
    assert fingerprint(one) == fingerprint(other)
    assert features(one) == features(other)


def test_other_texts_and_other_keys_have_other_fingerprints():
    texts = ["pay now", "pay now!", "now pay", "paynow", "páy now", "pay now\0", ""]
    assert len({fingerprint(text, key) for text in texts for key in ((0, 0), (1, 2))}) == 14


def test_repeats_are_counted_up_to_a_cap():
    assert set(features("7 " * 3).values()) == {3}
    assert set(features("7 " * 1000).values()) == {255}


def test_a_text_with_more_words_than_there_are_features():
    counts = count_words([" ".join(map(str, range(FEATURES + 1))), "after"])
    first = counts.features[: counts.starts[1]]
    assert len(np.unique(first)) == len(first) > FEATURES // 4
    assert arrays(counts.select([1])) == arrays(count_words(["after"]))


@pytest.mark.parametrize("unit", ["a ", "a.", "a.b/", "a/b ", "a$", "a.b$", "a.b/c.d$", "$", "漏"])
def test_the_densest_texts_fit_the_room_set_aside(unit):
    """Compiled code checks no bounds."""
    for text in (unit, unit.strip(), unit * 20, (unit * 20)[:-1]):
        assert features(text).total() <= MOST_TOKENS_PER_BYTE * len(text.encode())


@thoroughly
@given(st.lists(any_text, max_size=5))
def test_a_batch_equals_its_texts_one_at_a_time(texts):
    together = count_words(texts)
    assert arrays(together) == arrays(Counts.concatenate([count_words([text]) for text in texts]))
    assert arrays(together.select(range(len(texts))[::-1])) == arrays(count_words(texts[::-1]))
    assert ((together.features >= 0) & (together.features < FEATURES)).all()


@thoroughly
@given(st.text(st.characters(max_codepoint=127), max_size=40))
def test_the_fast_path_for_ascii_agrees_with_the_general_one(text):
    assert arrays(count_words([text])) == arrays(count_words([text + "\u200b"]))


@thoroughly
@given(
    st.text(st.characters() | st.sampled_from("Ae< ’é\u0301\u0338\u1100\u1161가\u0b47\u0b3e™\xa0"))
)
def test_the_short_cuts_in_folding_change_nothing(text):
    folded = fold(text).encode(errors="surrogatepass")
    expected = siphash(np.frombuffer(folded, np.uint8), np.uint64(1), np.uint64(2))
    assert fingerprint(text, (1, 2)) == fingerprints_of([text], (1, 2))[0] == expected


def test_more_texts_than_one_lot_are_counted_as_each_alone():
    texts = ["One, one", "", "2 twos 漏洞"]
    assert arrays(count_words(texts * 4000)) == arrays(count_words(texts).select([0, 1, 2] * 4000))
