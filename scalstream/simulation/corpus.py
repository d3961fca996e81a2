"""Read a labelled corpus and its topics. Faults raise ValueError, naming the file and the line."""

import codecs
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, NamedTuple, Required

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict
from xopen import xopen

from scalstream.config.engine import Settings, Watch
from scalstream.text.unicode import fold

_TopicName = Annotated[str, StringConstraints(strip_whitespace=True)]


class LabelledDocument(NamedTuple):
    id: str
    text: str
    time: float | None
    """Seconds since the Unix epoch. A timestamp without a zone is taken as UTC."""
    topics: frozenset[str]
    """The truth, which only a simulated reviewer may read."""


@with_config(ConfigDict(coerce_numbers_to_str=True))
class _Record(TypedDict, total=False):
    """Not a model, which would take twice as long to read."""

    id: str | None
    text: Required[str]
    timestamp: datetime | None
    topics: frozenset[_TopicName]


_validate: Callable[[bytes], _Record] = TypeAdapter(_Record).validator.validate_json
_NO_TOPICS = frozenset[str]()


class _Topic(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    topic: _TopicName
    query: str
    examples: tuple[str, ...] = ()
    guidance: str = ""


def read_topics(path: Path | str) -> list[Watch]:
    """A watch for each `{"topic", "query"}` of a JSON list, with any `examples` and `guidance`."""
    try:
        entries = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: not JSON: {error}") from None
    if not isinstance(entries, list) or not entries:
        raise ValueError(f'{path}: expected a list such as [{{"topic": "...", "query": "..."}}]')
    watches = []
    for number, entry in enumerate(entries, 1):
        try:
            topic = _Topic.model_validate(entry)
            watches.append(Watch(name=topic.topic, **topic.model_dump(exclude={"topic"})))
        except ValidationError as error:
            raise ValueError(f"{path}, topic {number}: {_first_fault(error)}") from None
    try:
        return list(Settings(watches=tuple(watches)).watches)
    except ValidationError as error:
        raise ValueError(f"{path}: {_first_fault(error)}") from None


def read_corpus(path: Path | str) -> Iterator[LabelledDocument]:
    """Stream JSON Lines, plain or compressed. A document without an id gets its line number."""
    for number, record in _records(path):
        name, stamp = record.get("id"), record.get("timestamp")
        yield LabelledDocument._make((
            str(number) if name is None else name,
            record["text"],
            stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp() if stamp else None,
            record.get("topics", _NO_TOPICS),
        ))  # fmt: skip


def count_topics(path: Path | str) -> Counter[frozenset[str]]:
    """How many documents have each set of topics. It finds any fault that `read_corpus` would."""
    return Counter(record.get("topics", _NO_TOPICS) for _, record in _records(path))


def misspelt_topics(labels: Iterable[frozenset[str]], watches: Iterable[Watch]) -> list[str]:
    """A warning for each topic of the corpus that is nearly, but not quite, a watch's name."""
    names = {watch.name for watch in watches}
    by_loose_name = {fold(name).rstrip("."): name for name in sorted(names)}
    return [
        f"topic {topic!r} does not count as {name!r}; if it should, spell it the same"
        for topic in sorted({topic for topics in labels for topic in topics} - names)
        if (name := by_loose_name.get(fold(topic).rstrip(".")))
    ]


def _lines(path: Path | str) -> Iterator[bytes]:
    with xopen(path, "rb", threads=0) as lines:
        try:
            yield from lines
        except Exception as error:  # each codec has exception classes of its own
            raise ValueError(f"{path}: cannot be read to its end: {error}") from error


def _records(path: Path | str) -> Iterator[tuple[int, _Record]]:
    for number, line in enumerate(_lines(path), 1):
        try:
            record = _validate(line)
        except ValidationError:
            if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
                continue
            record = _mended(line, f"{path}, line {number}")
        yield number, record


def _mended(line: bytes, place: str) -> _Record:
    """A post cut off in the middle of an emoji is legal JSON, but no UTF-8 can carry it."""
    try:
        whole = json.dumps(json.loads(line.decode()), ensure_ascii=False).encode(errors="replace")
        return _validate(whole)
    except ValidationError as error:
        raise ValueError(f"{place}: {_first_fault(error)}") from None
    except json.JSONDecodeError as error:
        fault = f"each line must be one JSON object (column {error.pos + 1}: {error.msg})"
        raise ValueError(f"{place}: {fault}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{place}: not UTF-8 JSON: {error}") from None


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    blank = fault["type"] == "string_pattern_mismatch" and not fault["input"].strip()
    message = "must not be blank" if blank else fault["msg"]
    return f"{field}: {message}" if field else message
