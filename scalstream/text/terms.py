"""A text's words and passages as a person sees them, for showing and not for scoring."""

import re
from typing import NamedTuple

import numpy as np

from scalstream.text.unicode import SEPARATOR, SYMBOL, UNSPACED, character_kinds

_JOINERS = "-._@:/\\?=&%#+~"
_TERM = re.compile(r"w+|u{1,2}|s")
_SENTENCE_END = re.compile(r"[.!?؟।…][\"')”»]*\s++(?![a-z])|[。！？]|\n\s*")


class Term(NamedTuple):
    """A word, an address or a symbol. In a script without spaces, a pair of characters."""

    text: str
    start: int
    unspaced: bool


def terms_of(text: str) -> list[Term]:
    """
    >>> [term.text for term in terms_of("(See CVE-2021-44228.) 远程执行💣")]
    ['See', 'CVE-2021-44228', '远程', '程执', '执行', '💣']
    """
    letters = {SEPARATOR: " ", UNSPACED: "u", SYMBOL: "s"}
    kinds = character_kinds()[np.fromiter(map(ord, text), np.intp, len(text))].tolist()
    shape = "".join(letters.get(kind, "w") for kind in kinds)
    terms, at = [], 0
    while match := _TERM.search(shape, at):
        start, at = match.span()
        if term := text[start:at].strip(_JOINERS):
            terms.append(Term(term, text.index(term, start), shape[start] == "u"))
        if shape.startswith("uuu", start):
            at -= 1
    return terms


def passage_around(text: str, start: int, stop: int, length: int) -> tuple[int, int]:
    """Widen a stretch to about this length: to whole sentences, or failing that to whole words.

    >>> passage_around("One. Two and three. Four.", 9, 12, 16)
    (5, 19)
    """
    room = max(length - (stop - start), 0)
    earliest = max(start - room, 0)
    ends = [match.end() for match in _SENTENCE_END.finditer(text, earliest, start)]
    if ends or not earliest:
        start = ends[-1] if ends else 0
    else:
        earliest = start - room // 2
        start = text.find(" ", earliest, start) + 1 or earliest
    latest = max(start + length, stop)
    if (end := _SENTENCE_END.search(text, stop, latest + 2)) and end.start() < latest:
        return start, end.start() + len(end.group().rstrip())
    if latest >= len(text):
        return start, len(text)
    return start, space if (space := text.rfind(" ", stop, latest)) > 0 else latest
