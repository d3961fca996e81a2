"""The simplest host for an engine: jobs run in line, and state stays in memory."""

from typing import Any

from scalstream.engine.changes import Changes
from scalstream.engine.core import Engine


class InlineHost:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._cache: dict[str, Any] = {}

    def settle(self, now: float, watermark: float | None = None) -> Changes:
        """Do all that is due, and return what has changed."""
        self.engine.tick(now, watermark)
        while jobs := self.engine.take_jobs():
            for job in jobs:
                self.engine.finish(job, job.run(self._cache), now)
        return self.engine.drain()
