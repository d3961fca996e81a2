"""Read a labelled corpus and its topics. Faults raise ValueError, naming the file and the line."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from io import BytesIO
from itertools import chain, repeat
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple, Required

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
from scalstream.text.document import Document
from scalstream.text.unicode import fold
from scalstream.transport.decoding.paths import attributes_in, signals_in
from scalstream.transport.decoding.splitting import Splitter

_CHUNK_BYTES = 1 << 17
_NEEDS_SPLITTING = re.compile(rb"\xff\xfe|\xfe\xff|.?\0|(\xef\xbb\xbf)?\s*\[")
"""UTF-16, or a JSON array."""
_TopicName = Annotated[str, StringConstraints(strip_whitespace=True)]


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

    @property
    def document(self) -> Document:
        return Document(self.id, self.text, None, self.signals, None, self.attributes)


@with_config(ConfigDict(coerce_numbers_to_str=True))
class _DocumentRow(TypedDict, total=False):
    """One record of a corpus. A pydantic model would take twice as long to read."""

    id: str | None
    text: Required[str]
    timestamp: datetime | None
    topics: frozenset[_TopicName]


_validate: Callable[[bytes], _DocumentRow] = TypeAdapter(_DocumentRow).validator.validate_json
_NO_TOPICS = frozenset[str]()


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
            topic = _TopicRow.model_validate(entry)
            watches.append(Watch(name=topic.topic, **topic.model_dump(exclude={"topic"})))
        except ValidationError as error:
            raise ValueError(f"{path}, topic {number}: {_first_fault(error)}") from None
    try:
        return list(Settings(watches=tuple(watches)).watches)
    except ValidationError as error:
        raise ValueError(f"{path}: {_first_fault(error)}") from None


def read_corpus(
    path: Path | str, signals: Sequence[str] = (), attribute_paths: Sequence[str] = ()
) -> Iterator[LabelledDocument]:
    """Stream JSON Lines or an array, plain or compressed. Without an id, a document is numbered."""
    for number, record, raw in _records(path):
        name, stamp = record.get("id"), record.get("timestamp")
        yield LabelledDocument._make((
            str(number) if name is None else name,
            record["text"],
            stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp() if stamp else None,
            record.get("topics", _NO_TOPICS),
            signals_in(json.loads(raw), signals) if signals else None,
            attributes_in(json.loads(raw), attribute_paths) if attribute_paths else None,
        ))  # fmt: skip


def count_topics(path: Path | str) -> Counter[frozenset[str]]:
    """How many documents have each set of topics. It finds any fault that `read_corpus` would."""
    return Counter(record.get("topics", _NO_TOPICS) for _, record, _ in _records(path))


def check_signals(path: Path | str, signals: Sequence[str]) -> None:
    """A signal may be missing from any document, but not from all."""
    unseen = set(signals)
    for document in read_corpus(path, signals) if signals else ():
        if not (unseen := unseen - set(document.signals or ())):
            return
    if unseen:
        raise ValueError(f"{path}: no document has a number at {min(unseen)!r}; see --signal")


def check_attributes(path: Path | str, paths: Sequence[str]) -> None:
    """Likewise for the fields of segments, rules and the weight."""
    unseen = set(paths)
    for document in read_corpus(path, (), paths) if paths else ():
        if not (
            unseen := unseen - {p for p, value in (document.attributes or {}).items() if value}
        ):
            return
    if unseen:
        raise ValueError(f"{path}: no document has a value at {min(unseen)!r}")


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


def _records(path: Path | str) -> Iterator[tuple[int, _DocumentRow, bytes]]:
    record = None
    with xopen(path, "rb", threads=0) as file:
        for number, (unit, raw) in enumerate(_raw_records(file, path), 1):
            try:
                record = _validate(raw)
            except ValidationError:
                if not (raw := raw.removeprefix(codecs.BOM_UTF8).strip()):
                    continue
                record = _repaired(raw, f"{path}, {unit} {number}")
            yield number, record, raw
    if record is None:
        raise ValueError(f"{path} holds no documents")


def _raw_records(file: BinaryIO, path: Path | str) -> Iterator[tuple[str, bytes]]:
    """Lines of UTF-8 are the usual form, and are read as they are, which is faster."""
    try:
        opening = file.read(_CHUNK_BYTES)
        if not _NEEDS_SPLITTING.match(opening):
            yield from zip(repeat("line"), chain(BytesIO(opening + file.readline()), file))
            return
        splitter = Splitter(str(path), holds_json=True)
        for chunk in chain([opening], iter(partial(file.read, _CHUNK_BYTES), b"")):
            yield from (("record", raw) for raw, _ in splitter.feed(chunk))
        yield from (("record", raw) for raw, _ in splitter.finish())
    except ValueError:
        raise
    except Exception as error:  # each codec has exception classes of its own
        raise ValueError(f"{path} cannot be read to its end: {error}") from error


def _repaired(line: bytes, place: str) -> _DocumentRow:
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
