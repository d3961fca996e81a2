"""Read a labelled corpus and its topics. Faults raise ValueError, naming the file and the line."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from scalstream.config.daemon import Documents
from scalstream.config.engine import Settings, Watch
from scalstream.text.columns import from_columns
from scalstream.text.document import Document, column_of
from scalstream.text.unicode import fold
from scalstream.transport.decoding.parsing import unquoted
from scalstream.transport.decoding.times import TimeReader
from scalstream.transport.files.documents import DocumentFile, FileDocuments, Reading
from scalstream.transport.tables.table import plain_name

_TopicName = Annotated[str, StringConstraints(strip_whitespace=True)]
Value = TypeVar("Value")
_Topics = frozenset[str]
_NO_TOPICS = _Topics()
_OWN_FIELDS = ("timestamp", "topics", "machine_topics")
_BETWEEN_TOPICS = re.compile(r"[,;|\[\]]")


class LabelledDocument(NamedTuple):
    """A document of a corpus, with the topics that it is relevant to."""

    id: str
    text: str
    time: float | None
    """Seconds since the Unix epoch. A timestamp without a zone is taken as UTC."""
    topics: frozenset[str]
    """The truth, which only a simulated reviewer may read."""
    signals: dict[str, float] | None = None
    attributes: dict[str, str] | None = None
    machine_topics: frozenset[str] = frozenset()
    """What a simulated machine judge takes for the truth."""

    @property
    def document(self) -> Document:
        return Document(self.id, self.text, None, self.signals, None, self.attributes)


class _TopicRow(BaseModel):
    """One record of a topics file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    topic: _TopicName
    query: str
    examples: tuple[str, ...] = ()
    guidance: str = ""
    rules: Any = ()
    only: Any = None


def read_topics(path: Path | str) -> list[Watch]:
    """A watch for each `{"topic", "query"}`, with any `examples` and `guidance`."""
    watches = []
    with DocumentFile(path, Reading(Documents(text=("query",)))) as file:
        for number, entry in enumerate(file.read(), 1):
            fields = entry.body
            if file.is_table:
                fields = {plain_name(name): unquoted(cell) for name, cell in fields.items() if cell}
            try:
                topic = _TopicRow.model_validate(fields)
                watches.append(Watch(name=topic.topic, **topic.model_dump(exclude={"topic"})))
            except ValidationError as error:
                raise ValueError(f"{path}, topic {number}: {_first_fault(error)}") from None
    if not watches:
        raise ValueError(f'{path}: expected a list such as [{{"topic": "...", "query": "..."}}]')
    try:
        return list(Settings(watches=tuple(watches)).watches)
    except ValidationError as error:
        raise ValueError(f"{path}: {_first_fault(error)}") from None


def read_corpus(
    path: Path | str,
    signals: Sequence[str] = (),
    attribute_paths: Sequence[str] = (),
    reading: Reading | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> Iterator[LabelledDocument]:
    """Stream the documents that have a text. One without an id is named by its line."""
    for group, times, topics, guessed in _groups(path, signals, attribute_paths, reading, warn):
        names, texts, given, attributes = (
            column_of(group.documents, field) for field in ("id", "text", "signals", "attributes")
        )
        if not all(names):
            names = [name or group.entry(at).name for at, name in enumerate(names)]
        yield from from_columns(
            LabelledDocument, names, texts, times, topics, given, attributes, guessed
        )


def _groups(
    path: Path | str,
    signals: Sequence[str],
    attribute_paths: Sequence[str],
    reading: Reading | None,
    warn: Callable[[str], None],
) -> Iterator[tuple[FileDocuments, list[float | None], list[_Topics], list[_Topics]]]:
    """Some documents at a time, with their times, their topics and a machine's."""
    reading = reading or Reading()
    layout = reading.layout.model_copy(update={"signals": tuple(signals)})
    read_time = TimeReader(reading.dates, relative=True)

    def time_of(stamp: Any) -> float | None:
        try:
            return None if stamp == "" else read_time(stamp).timestamp()
        except ValueError as error:
            raise ValueError(f"timestamp {error}") from None

    def column(key: str, read: Callable[[Any], Value], missing: Value) -> list[Value]:
        values: list[Value] = []
        try:
            for body in group.bodies:
                values.append(missing if (own := body.get(key)) is None else read(own))
        except ValueError as error:
            raise file.fault(group.entry(len(values)), error) from None
        return values

    with DocumentFile(path, replace(reading, layout=layout), ["topics"]) as file:
        time_key, topics_key, machine_key = map(file.sample.spelt, _OWN_FIELDS)
        for group in file.read_in_groups(attribute_paths):
            topics, guessed = (
                column(key, _topics, _NO_TOPICS) for key in (topics_key, machine_key)
            )
            yield group, column(time_key, time_of, None), topics, guessed
        file.require_documents()
        for warning in file.warnings():
            warn(warning)


def _topics(value: Any) -> frozenset[str]:
    try:
        return _names(tuple(value) if type(value) is list else value) if value else _NO_TOPICS
    except TypeError:
        raise ValueError("topics: should be a list of names") from None


@lru_cache(maxsize=4096, typed=True)
def _names(value: tuple[Any, ...] | str | float) -> frozenset[str]:
    """A table's cell may hold a list as JSON or Python writes it, or names between commas."""
    if isinstance(value, str):
        if isinstance(inner := unquoted(value), list):
            return _topics(inner)
        value = tuple(name.strip().strip("'") for name in _BETWEEN_TOPICS.split(value))
    names = value if isinstance(value, tuple) else (value,)
    if any(type(name) not in (str, int, float) for name in names):
        raise TypeError(value)
    return frozenset(str(name).strip() for name in names) - {""}


def count_topics(
    path: Path | str, reading: Reading | None = None, warn: Callable[[str], None] = lambda _: None
) -> Counter[frozenset[str]]:
    """How many documents have each set of topics. It finds any fault that `read_corpus` would."""
    groups = _groups(path, (), (), reading, warn)
    return Counter(chain.from_iterable(topics for _, _, topics, _ in groups))


def check_signals(path: Path | str, signals: Sequence[str], reading: Reading | None = None) -> None:
    """A signal may be missing from any document, but not from all."""
    unseen = set(signals)
    for document in read_corpus(path, signals, (), reading) if signals else ():
        if not (unseen := unseen - set(document.signals or ())):
            return
    if unseen:
        raise ValueError(f"{path}: no document has a number at {min(unseen)!r}; see --signal")


def check_attributes(
    path: Path | str, paths: Sequence[str], reading: Reading | None = None
) -> None:
    """Likewise for the fields of segments, rules and the weight."""
    unseen = set(paths)
    for document in read_corpus(path, (), paths, reading) if paths else ():
        if not (
            unseen := unseen - {p for p, value in (document.attributes or {}).items() if value}
        ):
            return
    if unseen:
        raise ValueError(f"{path}: no document has a value at {min(unseen)!r}")


def check_machine_topics(path: Path | str, reading: Reading | None = None) -> None:
    with DocumentFile(path, reading, ["topics"]) as file:
        key = file.sample.spelt("machine_topics")
        if not any(type(entry.body) is dict and key in entry.body for entry in file.read()):
            raise ValueError(
                f'{path}: no document has "machine_topics", which --machine-share needs'
            )


def check_topics(
    path: Path, labels: Iterable[frozenset[str]], watches: Iterable[Watch]
) -> list[str]:
    """A warning for each topic of the corpus that is nearly, but not quite, a watch's name."""
    if not (topics := {topic for topics in labels for topic in topics}):
        raise ValueError(f'{path}: no document has "topics", so there is nothing to learn from')
    names = {watch.name for watch in watches}
    by_loose_name = {fold(name).rstrip("."): name for name in sorted(names)}
    return [
        f"{path}: topic {topic!r} does not count as {name!r}; if it should, spell it the same"
        for topic in sorted(topics - names)
        if (name := by_loose_name.get(fold(topic).rstrip(".")))
    ]


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    blank = fault["type"] == "string_pattern_mismatch" and not fault["input"].strip()
    message = "must not be blank" if blank else fault["msg"]
    return f"{field}: {message}" if field else message
