"""The message files that `replay` and `batch` leave behind."""

from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

from scalstream.messages import Alert, Estimate, Event, Label, LabelRequest, Message

_BUFFER_BYTES = 1 << 18
FILE_NAMES: dict[type[Message], str] = {
    Alert: "alerts.jsonl",
    LabelRequest: "label-requests.jsonl",
    Estimate: "estimates.jsonl",
    Event: "events.jsonl",
}
MACHINE_VERDICTS = "machine-verdicts.jsonl"


class MessageFiles:
    """A JSON Lines file for each kind of message. Entering starts all of them afresh."""

    def __init__(self, out_dir: Path | str) -> None:
        self._folder = Path(out_dir)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / MACHINE_VERDICTS).unlink(missing_ok=True)
        with ExitStack() as opened:
            self._files = {
                kind: opened.enter_context((self._folder / name).open("wb", _BUFFER_BYTES))
                for kind, name in FILE_NAMES.items()
            }
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @cached_property
    def _machine_verdicts(self) -> BinaryIO:
        return self._opened.enter_context((self._folder / MACHINE_VERDICTS).open("wb"))

    def write_machine_verdict(self, label: Label) -> None:
        self._machine_verdicts.write(label.model_dump_json(exclude_none=True).encode() + b"\n")

    def write(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._files[type(message)].write(
                message.__pydantic_serializer__.to_json(message) + b"\n"
            )
