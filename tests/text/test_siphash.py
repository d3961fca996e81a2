import numpy as np
import pytest

from scalstream.text.siphash import hash_words, siphash

KEY = 0x0706050403020100, 0x0F0E0D0C0B0A0908


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (0, 0x726FDB47DD0E0E31),
        (1, 0x74F839C593DC67FD),
        (8, 0x93F5F5799A932462),
        (15, 0xA129CA6149BE45E5),
    ],
)
def test_the_published_vectors(length, expected):
    assert siphash(np.arange(length, dtype=np.uint8), *map(np.uint64, KEY)) == expected


def test_a_word_is_hashed_as_its_eight_bytes():
    assert hash_words(np.array([KEY[0]], np.uint64), KEY).tolist() == [0x93F5F5799A932462]
