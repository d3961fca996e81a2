"""The simplest host for an engine: jobs run in line, and state stays in memory."""

from typing import Any

from scalstream.engine.core import Engine
from scalstream.engine.state.records import Changes


class InlineHost:
    """Runs an engine's jobs, and owns the cache that they share."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._cache: dict[str, Any] = {}

    def settle(self, now: float, watermark: float | None = None) -> Changes:
        """Do all that is due, and return what has changed."""
        self.engine.tick(now, watermark)
        while jobs := self.engine.new_jobs():
            for job in jobs:
                self.engine.finish(job, job.run(self._cache), now)
        return self.engine.drain()
