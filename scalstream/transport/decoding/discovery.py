"""Finds, in a sample of a file, the paths that were not given or were spelt loosely."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from scalstream.config.daemon import Documents
from scalstream.transport.decoding.parsing import unquoted
from scalstream.transport.decoding.paths import WHOLE_RECORD, find, leaves
from scalstream.transport.decoding.texts import holds_pieces, plain_text
from scalstream.transport.tables.table import TEXT_NAMES, listed, plain_name

_MOST_ITEMS, _DEEPEST = 1000, 12
_ABOUT_THE_WRITER = re.compile(r"(^|\.)(user|author|account|owner|sender|profile)\.description$")


class FileSample:
    """Some of a file's documents, as parsed objects."""

    def __init__(self, source: str, bodies: Iterable[Any]) -> None:
        self._source = source
        objects = ({"text": body} if type(body) is str else body for body in bodies)
        self._bodies = list(islice((each for each in objects if type(each) is dict), _MOST_ITEMS))
        self._paths: dict[bool, list[str]] = {}

    def paths(self, deep: bool = False) -> list[str]:
        """To every value. `deep` also goes through lists, and into JSON that strings hold."""
        if deep not in self._paths:
            found = (path for body in self._bodies for path, _ in _walk(body, deep))
            self._paths[deep] = list(dict.fromkeys(found))
        return self._paths[deep]

    def has(self, path: str) -> bool:
        return any(find(body, path) is not None for body in self._bodies)

    def has_text(self, paths: Sequence[str]) -> bool:
        return any(plain_text(find(body, path)) for body in self._bodies for path in paths)

    def spelt(self, path: str) -> str:
        """The path as the file has it, whatever its case or spacing. An exact match wins."""
        if "|" in path and path not in self.paths():
            return "|".join(self.spelt(choice.strip()) for choice in path.split("|"))
        if self.has(path):
            return path
        found = [own for own in self.paths() if plain_name(own) == plain_name(path)]
        if len(found) > 1:
            raise ValueError(f"{self._source}: {path!r} could mean any of {listed(found)}")
        return found[0] if found else path

    def named(self, usual: str, others: Collection[str]) -> str | None:
        """The usual path, or else the only one that ends in one of the other names."""
        if self.has(path := self.spelt(usual)):
            return path
        likely = [own for own in self.paths() if plain_name(own).rpartition(".")[2] in others]
        return likely[0] if len(likely) == 1 else None

    def text_path(self) -> str | None:
        if self.has_text([path := self.spelt("text")]):
            return path
        entered = [_entered(body) for body in self._bodies]
        for sample in (FileSample(self._source, entered), self):
            if len(likely := list(filter(_names_a_text, sample.paths()))) == 1:
                return likely[0]
        # Rich text, whose own fields have other names.
        outer = {path.partition(".")[0] for path in self.paths()}
        rich = [path for path in outer if _names_a_text(path) and self.has_text([path])]
        return rich[0] if len(rich) == 1 and not likely else None

    def is_one_list(self, path: str) -> bool:
        """Whether it is a single document, with several strings there."""
        found = find(self._bodies[0], path) if len(self._bodies) == 1 else None
        return type(found) is list and sum(type(each) is str for each in found) > 1

    def texts(self, path: str) -> list[str]:
        return [text for body in self._bodies if (text := plain_text(find(body, path)))]


def _names_a_text(path: str) -> bool:
    name = plain_name(path)
    return name.rpartition(".")[2] in TEXT_NAMES and not _ABOUT_THE_WRITER.search(name)


def discover(
    source: str, values: Sequence[Any], layout: Documents, *, each: bool
) -> tuple[Documents, FileSample]:
    """The layout for a file that begins with these records.

    A text that has no path is looked for by its name. With `each`, so is the list in
    a file that is one object.
    """
    seeks_text = "text" not in layout.model_fields_set

    def read(path: str | None) -> tuple[FileSample, tuple[str, ...]]:
        bodies = [find(value, path) for value in values] if path else values
        sample = FileSample(source, map(unquoted, leaves([unquoted(body) for body in bodies])))
        found = sample.text_path() if seeks_text else None
        return sample, (found,) if found else tuple(map(sample.spelt, layout.text))

    list_path = layout.each
    sample, paths = read(list_path)
    # An export's own "description" is not its text.
    is_sure = sample.has_text(paths) and (not seeks_text or plain_name(paths[0]) == "text")
    if each and list_path is None and len(values) == 1 and not is_sure:
        lists = {path: read(path) for path in _lists_in(unquoted(values[0]))}
        with_text = [path for path, (inner, own) in lists.items() if inner.has_text(own)]
        if len(with_text) > 1 and not sample.has_text(paths):
            raise ValueError(
                f"{source} holds several lists of records, {listed(with_text)};"
                " name one with --each, or documents.each"
            )
        if len(with_text) == 1 or (len(lists) == 1 and not sample.has_text(paths)):
            list_path = (with_text or list(lists))[0]
            sample, paths = lists[list_path]
    found = {"text": paths, "each": list_path, "id": sample.spelt(layout.id)}
    changed = {name: value for name, value in found.items() if value != getattr(layout, name)}
    return layout.model_copy(update=changed), sample


def _lists_in(value: Any) -> list[str]:
    found = _walk(value, deep=False) if isinstance(value, dict) else ()
    lists = [path for path, own in found if type(own) is list and own and type(own[0]) is dict]
    return [path for path in lists if not _is_rich_text(path)]


def _is_rich_text(path: str) -> bool:
    """Its paragraphs are no documents."""
    outer, _, name = path.rpartition(".")
    return _names_a_text(outer) and holds_pieces(name)


def _entered(value: Any) -> Any:
    inner = unquoted(value)
    if isinstance(inner, dict):
        return {name: _entered(own) for name, own in inner.items()}
    return value


def _walk(value: Any, deep: bool, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    value = unquoted(value) if deep else value
    if isinstance(value, dict) and depth < _DEEPEST:
        for name, inner in value.items():
            if depth or name != WHOLE_RECORD:
                yield from _walk(inner, deep, f"{path}.{name}" if depth else name, depth + 1)
    elif deep and isinstance(value, list) and value:
        for inner in value[:_MOST_ITEMS]:
            yield from _walk(inner, deep, path, depth)
    else:
        yield path, value


def flattened(body: dict[str, Any]) -> dict[str, Any]:
    """Each value under its dotted path."""
    return dict(_walk(body, deep=False))
