"""A team's own keyword rule, read as plainly as such rules are: disguise is not undone."""

from collections.abc import Sequence

from ahocorasick_rs import AhoCorasick

_UNSPACED_SCRIPTS = (("\u0e00", "\u109f"), ("\u1780", "\u17ff"), ("\u2e80", "\u9fff"))
"""Thai to Burmese, Khmer, and Chinese with Japanese: no space says where a word ends."""


class WordList:
    """Whole words or phrases, in any letter case. A `*` at either end lets the word go on.

    >>> words = WordList(["card dump", "CVV*", "c++", "盗卡"])
    >>> [words.is_in(t) for t in ("Card\\n dump!", "cvv2", "(C++)", "出售盗卡", "discard dumps")]
    [True, True, True, True, False]
    """

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = [_plain(entry) for entry in entries]
        self._finder = AhoCorasick([entry.strip("*") for entry in self._entries])

    def is_in(self, text: str) -> bool:
        text = _plain(text)
        return any(
            (self._entries[entry].startswith("*") or _is_a_break(text, start))
            and (self._entries[entry].endswith("*") or _is_a_break(text, end))
            for entry, start, end in self._finder.find_matches_as_indexes(text, overlapping=True)
        )


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _is_a_break(text: str, at: int) -> bool:
    return at in (0, len(text)) or not all(map(_joins_its_neighbour, text[at - 1 : at + 1]))


def _joins_its_neighbour(letter: str) -> bool:
    return letter.isalnum() and not any(low <= letter <= high for low, high in _UNSPACED_SCRIPTS)
