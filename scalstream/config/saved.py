"""Small text files, as editors and shells save them."""

import re
import tomllib
from pathlib import Path
from typing import Any

import webencodings

MOST_BYTES = 64 << 20
_PLACE = re.compile(r"at line (\d+)")
_HINTS = (
    (re.compile(r'\s*\{\s*("|$)|---\s*$|\s*[\w.-]+:(\s|$)'), "this looks like JSON or YAML"),
    (re.compile("[^\"']*[“”‘’]"), 'write plain quotes (") for the curly ones'),
    (re.compile("[^\"']*[\u00a0\u200b\u3000\ufeff]"), "that line has an unusual space; retype it"),
    (re.compile(r'.*"[^"]*\\'), "put a value with backslashes in single quotes"),
    (re.compile(r"[\w. ]+=\s*[^\s\"'\[{]"), 'text needs quotes, as in window = "7d"'),
)


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte-order mark, which is what Windows PowerShell writes."""
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path} holds over {MOST_BYTES >> 20} MiB; is it the right file?")
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    """An error says what is likely wrong, and never quotes the line: it may hold a secret."""
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        place = _PLACE.search(str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        hints = () if str(error).startswith("Cannot") else _HINTS  # a name given twice
        hint = next((f"; {hint}" for pattern, hint in hints if pattern.match(line)), "")
        raise ValueError(f"{path} is not valid TOML: {error}{hint}") from None
