"""Styled letters, stray marks, and letters borrowed from another script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache

from scalstream.text.english import is_english
from scalstream.text.letters import STRAY_MARKS, STYLED_BLOCKS, is_latin_spelling, latin_letter
from scalstream.text.unicode import LETTER, character_kinds, normal_form

_LATIN = "LATIN"


def _any_of(blocks: Iterable[tuple[int, int]]) -> str:
    return "[{}]".format("".join(f"{chr(first)}-{chr(last)}" for first, last in blocks))


# Two halves of a flag are a flag, so only longer runs and single ones are letters.
_ENCLOSED, _HALF = _any_of(STYLED_BLOCKS[:-1]), _any_of(STYLED_BLOCKS[-1:])
_STYLED = re.compile(f"{_ENCLOSED}+|{_HALF}(?:{_HALF}{{2,}}|(?<!{_HALF}.)(?!{_HALF}))")
_STRAY_MARKS = re.compile(f"{_any_of(STRAY_MARKS)}+")


def without_styles(text: str) -> str:
    """Mathematical, wide and enclosed letters as ordinary ones, and no stray marks.

    >>> without_styles("𝐟ⓡ🅴⒠ m̶o̶n̶e̶y̶")
    'frEe money'
    """
    return _STRAY_MARKS.sub("", normal_form(_STYLED.sub(_by_name, text)))


def without_lookalikes(text: str) -> str:
    """Each word in one script. A word that is wholly in one changes only amid Latin words.

    >>> without_lookalikes("ѕtоlеn саrds, сору ᴛʜᴇᴍ")
    'stolen cards, copy them'
    >>> without_lookalikes("это xaкep, а не сор")
    'это хакер, а не сор'
    """
    if text.isascii() or all(map(_is_ordinary, set(text))):
        return text
    parts = _word_pattern().split(text)
    words = Counter(parts[1::2])
    scripts = {word: _scripts(word) for word in words}
    latin = {word: _in_script(word, _LATIN) for word in words}
    foreign = [word for word in words if scripts[word] and _LATIN not in scripts[word]]
    genuine = [word for word in foreign if latin[word] is None]
    with_latin = sum(_LATIN in scripts[word] for word in words)
    # Without a word in two scripts, a quotation in another script is likelier than a disguise.
    is_suspect = any(len(each) > 1 for each in scripts.values()) or all(
        is_english(latin[word] or word) for word in foreign
    )
    is_latin = is_suspect and with_latin > len(foreign) >= 2 * len(genuine)
    genuine_scripts = {script for word in genuine for script in scripts[word]}

    def in_one_script(word: str) -> str:
        others = scripts[word] - {_LATIN}
        if len(others) == 1 and not (is_latin and latin[word]):
            (script,) = others
            if _LATIN not in scripts[word]:
                return _without_inner_digits(word, script)
            if script in genuine_scripts and (native := _in_script(word, script)):
                return native
        return latin[word] or word

    plain = {word: in_one_script(word) for word in words}
    parts[1::2] = map(plain.__getitem__, parts[1::2])
    return "".join(parts)


def _by_name(letters: re.Match[str]) -> str:
    return "".join(latin_letter(each) or each for each in letters[0])


@cache
def _word_pattern() -> re.Pattern[str]:
    """Unlike `\\w`, it takes marks, and leaves out the scripts that have no spaces."""
    points = (character_kinds()[:0x1F000] == LETTER).nonzero()[0].tolist()
    inside = set(points)
    firsts = [point for point in points if point - 1 not in inside]
    lasts = [point for point in points if point + 1 not in inside]
    return re.compile(f"({_any_of([(ord('0'), ord('9')), *zip(firsts, lasts, strict=True)])}+)")


@lru_cache(maxsize=1 << 14)
def _script(character: str) -> str | None:
    """Unicode's name of a letter starts with its script."""
    is_letter = unicodedata.category(character) in ("Lu", "Ll", "Lt", "Lo")
    return unicodedata.name(character, "?").split()[0] if is_letter else None


def _scripts(word: str) -> set[str]:
    return {script for script in map(_script, set(word)) if script}


@lru_cache(maxsize=1 << 14)
def _is_ordinary(character: str) -> bool:
    """It is no part of a word, or is a Latin letter that imitates no other."""
    return character_kinds()[ord(character)] != LETTER or is_latin_spelling(character)


def _in_script(word: str, script: str) -> str | None:
    """None if a letter has no look-alike there."""
    letters = []
    for character in word:
        if (letter := _lookalike(character, script)) is None:
            return None
        letters.append(letter)
    return "".join(letters)


def _without_inner_digits(word: str, script: str) -> str:
    if word.isalpha():
        return word
    inner = r"(?<=\D)[0-9]+(?=\D)"
    return re.sub(inner, lambda m: "".join(_twin(d, script) or d for d in m[0]).lower(), word)


@lru_cache(maxsize=1 << 14)
def _lookalike(character: str, script: str) -> str | None:
    own = _script(character)
    if own is None:
        return "" if script == _LATIN and unicodedata.category(character)[0] == "M" else character
    base = unicodedata.normalize("NFD", character)[0]
    if script != _LATIN:
        return character if own == script else _twin(base, script)
    if is_latin_spelling(character):
        return character
    if own == _LATIN:
        return latin_letter(base) or _ascii_twin(base) or character
    return _ascii_twin(base)


def _ascii_twin(character: str) -> str | None:
    """The closest: its own ASCII look-alike, that of its other case, or a styled one."""
    own, other_case = _confusables(character), _confusables(character.swapcase())
    twins = [each for each in own + other_case if each.isascii() and each.isalpha()]
    twins += [letter for each in own if (letter := latin_letter(each))]
    if not twins:
        return None
    # Unicode files every upright stroke under `l`.
    return "I" if character.isupper() and twins[0] == "l" else _cased(twins[0], character)


def _twin(character: str, script: str) -> str | None:
    candidates = _confusables(character) + _confusables(character.upper())
    twins = [each for each in candidates if _script(each) == script]
    return _cased(min(twins, key=lambda each: ord(each.lower()[0])), character) if twins else None


def _cased(letter: str, model: str) -> str:
    return letter.upper() if model.isupper() else letter.lower()


@lru_cache(maxsize=1 << 14)
def _confusables(character: str) -> list[str]:
    """The characters that Unicode's confusables data pairs with it, less their marks."""
    from confusable_homoglyphs.confusables import confusables_data  # 0.1 s that few texts need

    spellings = (entry["c"] for entry in confusables_data.get(character, []))
    bare = (_STRAY_MARKS.sub("", each).strip("\u200e") for each in spellings)
    return [each for each in bare if len(each) == 1]
