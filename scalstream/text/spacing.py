"""Words written a letter at a time: `k i l l`, `k.i.l.l`, `k-i_l*l`."""

import re
from collections import Counter

from scalstream.text.english import split_into_words

_MIXED_SEPARATORS = ".-_*/\\~+^·•"
"""These may alternate within a word. Any other separator must be the same throughout."""

_ALONE = r"[^\W_](?![^\W_])"
_LETTER = rf"(?:{_ALONE}|[@$!](?![^\W_]))"
_START = r"(?<![^\W_])(?<![^\W_]['’])"  # the `s` of `it's` starts no word
_SEPARATOR = r"(?:[^\w\s@$!]|_)"
_PUNCTUATED = re.compile(
    rf"{_START}{_LETTER}(?:(?:[{re.escape(_MIXED_SEPARATORS)}]{{1,3}}{_LETTER})+"
    rf"|({_SEPARATOR}{{1,3}}|!){_LETTER}(?:\1{_LETTER})*)"
)
_SPACED = re.compile(
    rf"{_START}{_LETTER}(\s?{_SEPARATOR}\s|\s{_SEPARATOR}|\s{{1,3}}){_LETTER}(?:\1{_LETTER})*"
)
_TWO_LETTERS = re.compile(r"([^\W\d]).?(?!\1)[^\W\d]")
_FEWEST_LETTERS = 3
_LONGEST_UNSPLIT = 11


def without_spacing(text: str) -> str:
    """Runs of single letters as words. Versions, and pairs such as `e.g.`, stay.

    >>> without_spacing("s.t.o.l.e.n c a r d s  in 1.2.x")
    'stolen cards  in 1.2.x'
    """
    return _joined(_SPACED, _joined(_PUNCTUATED, text))


def _joined(pattern: re.Pattern[str], text: str) -> str:
    runs = _runs(pattern, text)
    words = sum(_is_word(letters) for _, letters, _ in runs)
    if not words:
        return text
    parts, done = [], 0
    for run, letters, gaps in runs:
        # Among several spaced words, even a pair is one.
        if _is_word(letters) or (words > 2 and any(map(str.isalpha, letters))):
            parts += [text[done : run.start()], _spelt(letters, gaps, _is_set_off(run))]
            done = run.end()
    return "".join([*parts, text[done:]])


def _runs(pattern: re.Pattern[str], text: str) -> list[tuple[re.Match[str], str, list[str]]]:
    """Each run, with its letters and the separators between them."""
    runs, at = [], 0
    while run := pattern.search(text, at):
        if run[1]:
            letters = run[0][:: len(run[1]) + 1]
            gaps = [run[1]] * (len(letters) - 1)
        else:
            parts = re.split(f"([{re.escape(_MIXED_SEPARATORS)}]+)", run[0])
            letters, gaps = "".join(parts[::2]), parts[1::2]
        # In `a  b o m b`, the pair's second letter starts the word.
        following = pattern.match(text, run.end() - 1) if len(letters) == 2 else None
        if following:
            at = following.start()
        else:
            runs.append((run, letters, gaps))
            at = run.end()
    return runs


def _is_word(letters: str) -> bool:
    return len(letters) >= _FEWEST_LETTERS and bool(_TWO_LETTERS.search(letters))


def _is_set_off(run: re.Match[str]) -> bool:
    """Its writer marks where words end, with another gap than the one between letters."""
    before = run.string[max(run.start() - 2, 0) : run.start()]
    return run[1] != " " or "  " in (before, run.string[run.end() : run.end() + 2])


def _spelt(letters: str, gaps: list[str], is_set_off: bool) -> str:
    ((usual, count),) = Counter(gaps).most_common(1)
    if len(gaps) > count >= max(0.75 * len(gaps), 4):  # as in `c.r.o.s.s-s.i.t.e`
        pairs = zip(letters, [*gaps, usual], strict=True)
        return "".join(letter if gap == usual else letter + gap for letter, gap in pairs)
    if len(letters) > (2 if is_set_off else 1) * _LONGEST_UNSPLIT:
        return " ".join(split_into_words(letters))
    return letters
