"""What the tokeniser needs to know about Unicode."""

import re
import unicodedata
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

SEPARATOR, LETTER, DIGIT, UNSPACED, SYMBOL, NAME_JOINER, ADDRESS_JOINER = range(7)

# Unicode's default-ignorable code points. Stored fingerprints depend on this list: never edit it.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_LONGEST_RUN = 200
_MAYBE_MARK = r"[\W\uff9e\uff9f]"
_LONG_RUN = re.compile(f"(?<!{_MAYBE_MARK}){_MAYBE_MARK}{{{_LONGEST_RUN},}}")
_BREAK = "\u034f"  # no mark is moved across it
_ASCII = bytes(range(128))
_UNSPACED_BLOCKS = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan, Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3000, 0x31FF),  # kana, Bopomofo
    (0x3400, 0xA4CF),  # Han, Yi
    (0xA980, 0xA9FF),  # Javanese
    (0xAC00, 0xD7AF),  # Hangul, which has spaces but joins particles to its words
    (0xF900, 0xFAFF),  # Han
)
_KIND_BY_CATEGORY = {
    **dict.fromkeys(("Lu", "Ll", "Lt", "Lm", "Lo", "Mn", "Mc", "Nl", "No"), LETTER),
    "Nd": DIGIT,
    "So": SYMBOL,
    "Sc": SYMBOL,
}


def fold(text: str) -> str:
    """One spelling for texts that differ only in case, Unicode form or invisible characters."""
    folded = unicodedata.normalize("NFKC", normal_form(text).casefold())
    return " ".join(folded.replace(_BREAK, "").split())


def has_token(text: str) -> bool:
    """Whether the tokeniser finds anything in it.

    >>> [has_token(text) for text in ("?!?", "a", "漏洞", "💣", " - ")]
    [False, True, True, True, False]
    """
    kinds = character_kinds()
    return any(kinds[ord(each)] in (LETTER, DIGIT, UNSPACED, SYMBOL) for each in fold(text))


def normal_form(text: str) -> str:
    """NFKC without invisible characters, but for a joiner that breaks up any long run of marks."""
    return unicodedata.normalize("NFKC", _LONG_RUN.sub(_broken_up, _INVISIBLE.sub("", text)))


def folded_beyond_ascii(text: str) -> bytes:
    """UTF-8 that equals `fold`'s once its ASCII letters are lowered and its spaces squeezed."""
    encoded = text.encode(errors="surrogatepass")
    others = encoded.translate(None, _ASCII).decode(errors="surrogatepass")
    return encoded if all(map(_is_inert, others)) else fold(text).encode(errors="surrogatepass")


@lru_cache(maxsize=1 << 14)
def _is_inert(character: str) -> bool:
    """Folding leaves it alone, whatever it follows. Marks and Hangul's jamo can join on."""
    joins = unicodedata.category(character)[0] == "M" or "\u1100" <= character <= "\u11ff"
    return not joins and fold(character) == character


def _broken_up(run: re.Match[str]) -> str:
    """Normalising sorts a run of combining marks in quadratic time: minutes, for one large text."""
    return _BREAK.join(run[0][at : at + _LONGEST_RUN] for at in range(0, len(run[0]), _LONGEST_RUN))


@cache
def character_kinds() -> NDArray[np.uint8]:
    """The part that each code point plays in a token."""
    kinds = np.full(0x110000, SEPARATOR, np.uint8)
    categories = map(unicodedata.category, map(chr, range(0x1F000)))
    kinds[:0x1F000] = [_KIND_BY_CATEGORY.get(category, SEPARATOR) for category in categories]
    for first, last in _UNSPACED_BLOCKS:
        block = kinds[first : last + 1]
        block[block == LETTER] = UNSPACED
    # By block, so that emoji and Han newer than this Python's tables count too.
    kinds[0x1F000:0x1FB00] = SYMBOL
    kinds[0x1F3FB:0x1F400] = SEPARATOR  # skin tones
    kinds[0x20000:0x40000] = UNSPACED
    kinds[list(b"-._")] = NAME_JOINER
    kinds[list(b"@:/\\?=&%#+~")] = ADDRESS_JOINER
    return kinds
