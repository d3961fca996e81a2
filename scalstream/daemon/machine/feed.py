"""The main thread's side of the built-in client: it offers requests, and records the replies."""

import logging
import math

from scalstream.daemon.machine.client import MachineClient
from scalstream.daemon.threads.events import MachineReplied
from scalstream.engine.core import Engine
from scalstream.messages import Label
from scalstream.status import EndpointStatus

log = logging.getLogger(__name__)

_OFFERED_FOR_EACH = 16
"""Of the requests in flight. It keeps the client busy while the main thread takes a long step."""


class MachineFeed:
    """It never waits for the client."""

    def __init__(self, engine: Engine, client: MachineClient) -> None:
        self._engine, self._client, self._settings = engine, client, client.settings
        self._has_work = False
        self._was_failing = False
        self._tokens_noted = 0
        """Of those that the client has used since this start."""

    @property
    def is_settled(self) -> bool:
        """Whether a run on a file has nothing more to wait for."""
        return not self._has_work or self._is_failing

    def note(self, event: MachineReplied, now: float) -> None:
        self._tokens_noted += event.prompt_tokens + event.completion_tokens
        self._engine.count_tokens(event.prompt_tokens, event.completion_tokens, now)
        self._engine.label(Label(request_id=event.request_id, verdict=event.verdict), now)

    def after_commit(self, now: float) -> None:
        requests = self._engine.machine_requests(_OFFERED_FOR_EACH * self._settings.concurrency)
        self._client.offer(requests, self._tokens_noted + self._tokens_left(now))
        self._has_work = bool(requests) and self._tokens_left(now) > 0
        if self._is_failing and not self._was_failing:
            log.warning(
                "the machine judge is not answering", extra={"problem": self._client.problem}
            )
        elif self._was_failing and not self._is_failing:
            log.info("the machine judge is answering again")
        self._was_failing = self._is_failing

    def status(self, now: float) -> EndpointStatus:
        tokens = self._engine.tokens
        return EndpointStatus(
            model=self._settings.model,
            problem=self._client.problem,
            failures=self._client.failures,
            prompt_tokens=tokens.prompt_tokens,
            completion_tokens=tokens.completion_tokens,
            tokens_today=tokens.today(now),
            out_of_tokens=self._tokens_left(now) <= 0,
        )

    @property
    def _is_failing(self) -> bool:
        return self._client.failures_in_a_row > self._settings.retries

    def _tokens_left(self, now: float) -> float:
        return (self._settings.tokens_per_day or math.inf) - self._engine.tokens.today(now)
