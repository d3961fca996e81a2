"""Plain text from what a path leads to: a string, a list, rich text in pieces, or HTML."""

import re
from collections.abc import Sequence
from typing import Any

from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.decoding.paths import MOST_NESTING, find, is_null

# Where a piece of rich text keeps its words, or its smaller pieces. The first present counts.
_LINE_NAMES = ("blocks", "paragraphs", "lines")
_PIECE_NAMES = (
    *("plain_text", "text", "content", "rendered", "insert", "#text", "rich_text", "children"),
    *("elements", "runs", "ops", "spans", "segments", "fragments", "parts", "root"),
    *("body", "value", "string", *_LINE_NAMES, "url", "href", "attrs"),
)
# Who wrote it, or when. Messages in a list have such fields, and the pieces of one text do not.
_OF_A_MESSAGE = frozenset(
    (
        *("id", "role", "author", "from", "sender", "speaker", "user", "username"),
        *("ts", "time", "timestamp", "date", "created_at", "duration"),
    )
)
_BLOCK_TYPE = re.compile(r"paragraph|section|head|unstyled|^(p|block)$")
_UNSEEN_TAGS = ["script", "style", "template"]
_BLOCK_TAGS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,figcaption,figure,footer,"
    "form,h1,h2,h3,h4,h5,h6,header,hr,li,main,nav,ol,option,p,pre,section,summary,table,td,th,"
    "title,tr,ul"
)
_SPACES = re.compile(r"[^\S\n]+")


def text_at(body: Any, paths: Sequence[str]) -> str:
    """The texts at these paths, each on a line of its own."""
    parts = []
    for path in paths:
        if is_null(value := find(body, path)):
            continue
        if (text := plain_text(value)) is None:
            raise UnusableRecordError(
                "wrong_type", f"{path} is not text, a number, rich text or a list of those"
            )
        parts.append(text)
    if not parts:
        raise UnusableRecordError(
            "no_text", f"there is no text at {' or '.join(paths)}; see the documents.text setting"
        )
    return "\n".join(filter(None, parts))


def plain_text(value: Any, depth: int = 0) -> str | None:
    """None if the value is no kind of text.

    A list of strings is lines. A list with objects is rich text: pieces that hold words run
    together, and pieces that only hold other pieces are paragraphs. Messages are lines too.

    >>> plain_text(["a", None, 2]), plain_text([{"type": "bold", "text": "ca"}, "rds"])
    ('a\\n2', 'cards')
    >>> plain_text({"content": [{"content": [{"text": "a"}, {"text": "b"}]}, {"content": ["c"]}]})
    'ab\\nc'
    """
    if type(value) in (str, int, float):
        return str(value)
    if depth > MOST_NESTING:
        return None
    if isinstance(value, dict):
        if (name := _piece_name(value)) in _LINE_NAMES and isinstance(value[name], list):
            return _lines(value[name], depth)
        return plain_text(value[name], depth + 1) if name else None
    if not isinstance(value, list):
        return None
    pieces = [piece for piece in value if piece is not None]
    if all(isinstance(piece, dict) and not _OF_A_MESSAGE.isdisjoint(piece) for piece in pieces):
        return _lines(pieces, depth)
    kinds = [str(piece.get("type")) for piece in pieces if isinstance(piece, dict)]
    if kinds and any(map(_holds_words, pieces)) and not any(map(_BLOCK_TYPE.search, kinds)):
        return _run_together(pieces, depth)
    return _lines(pieces, depth)


def holds_pieces(name: str) -> bool:
    return name in _PIECE_NAMES


def _piece_name(piece: dict[str, Any]) -> str:
    present = [name for name in _PIECE_NAMES if piece.get(name) is not None]
    return next((name for name in present if piece[name] != ""), present[0] if present else "")


def _holds_words(piece: Any) -> bool:
    while isinstance(piece, dict):
        piece = piece.get(name) if (name := _piece_name(piece)) != "attrs" else None
    return isinstance(piece, str)


def _lines(pieces: list[Any], depth: int) -> str | None:
    texts = [plain_text(piece, depth + 1) for piece in pieces]
    return None if set(texts) == {None} else "\n".join(filter(None, texts))


def _run_together(pieces: list[Any], depth: int) -> str:
    parts, is_parted = [""], False
    for piece in pieces:
        # A picture, a mention or a line break has no words, but parts those around it.
        if (text := plain_text(piece, depth + 1)) is None:
            is_parted = True
        elif text:
            needs_space = is_parted and parts[-1][-1:].strip() and text[0].strip()
            parts.append(f" {text}" if needs_space else text)
            is_parted = False
    return "".join(parts)


def without_markup(html: str) -> str:
    """What a browser would show, with a line for each block.

    >>> without_markup("<p>ca<b>rd</b>s &amp;  <script>x</script>cvv<p>b<br>c")
    'cards & cvv\\nb\\nc'
    """
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(html)
    page.strip_tags(_UNSEEN_TAGS)
    for block in page.css(_BLOCK_TAGS):
        block.insert_before("\n")
        block.insert_after("\n")
    lines = _SPACES.sub(" ", page.root.text() if page.root else "").split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))
