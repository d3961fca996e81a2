"""One line a log event, with fields. No line holds a document's text or a secret."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scalstream.config.daemon import Log

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_REPEAT_SECONDS = 60


def summarise(error: BaseException) -> str:
    """Its type and where it arose. Its message is left out, since that may quote a document."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    places = (f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    return f"{type(error).__name__} at {' < '.join(places)}"


class Formatter(logging.Formatter):
    """Whatever is passed as `extra` becomes a field."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, event = record.levelname.lower(), record.getMessage()
        fields = {k: v for k, v in vars(record).items() if k not in _STANDARD_ATTRIBUTES}
        if record.exc_info and record.exc_info[1]:
            fields["exception"] = summarise(record.exc_info[1])
        if self._as_json:
            head = {"time": time, "level": level, "logger": record.name, "event": event}
            return _quoted(head | fields)
        pairs = "".join(f" {name}={_quoted(value)}" for name, value in fields.items())
        return f"{time} {level:7} {_quoted(event)[1:-1]}{pairs}"


def _quoted(value: Any) -> str:
    """As ASCII JSON, so that no name can forge a line or send a terminal an escape."""
    return json.dumps(value, default=str)


class _Unrepeated(logging.Filter):
    """During an outage kafka-python reports each failed connection, many times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_shown: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("scalstream"):
            return True
        place = record.pathname, record.lineno
        if abs(record.created - self._last_shown.get(place, 0)) < _REPEAT_SECONDS:
            return False
        self._last_shown[place] = record.created
        return True


def configure(settings: Log) -> None:
    as_json = settings.format == "json" or (settings.format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json))
    handler.addFilter(_Unrepeated())
    # Libraries stay at this level whatever the setting: kafka-python's debug lines show values.
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("scalstream").setLevel(settings.level.upper())
