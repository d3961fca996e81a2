"""The message files that `replay` and `batch` leave behind."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from scalstream.messages import Alert, Estimate, Event, LabelRequest, Message

_BUFFER_BYTES = 1 << 18
FILE_NAMES: dict[type[Message], str] = {
    Alert: "alerts.jsonl",
    LabelRequest: "label-requests.jsonl",
    Estimate: "estimates.jsonl",
    Event: "events.jsonl",
}


class MessageFiles:
    """A JSON Lines file for each kind of message. Entering starts all of them afresh."""

    def __init__(self, out_dir: Path | str) -> None:
        self._folder = Path(out_dir)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as opened:
            self._files = {
                kind: opened.enter_context((self._folder / name).open("wb", _BUFFER_BYTES))
                for kind, name in FILE_NAMES.items()
            }
            self._opened = opened.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def write(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._files[type(message)].write(
                message.__pydantic_serializer__.to_json(message) + b"\n"
            )
