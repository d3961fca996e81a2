"""The thread that waits for the language model, so that nothing else does."""

import asyncio
import math
import time
from collections.abc import Sequence

from scalstream.config.machine import Endpoint
from scalstream.daemon.threads.events import MachineReplied, WorkQueue
from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.messages import MachineRequest
from scalstream.transport.machine.endpoint import ChatEndpoint, NoReplyError, Reply

_LOOK_SECONDS = 0.05
_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 60
_LONGEST_ASKED_PAUSE = 3600


class MachineClient(ServiceThread):
    """Works through what is on offer, oldest first, and drops what is taken off it.

    It never counts as stuck, and reports no `Trouble`: a model must not fail a health check.
    """

    def __init__(self, settings: Endpoint, work_queue: WorkQueue) -> None:
        super().__init__("machine", work_queue)
        self.settings, self._endpoint = settings, ChatEndpoint(settings)
        self._paused_until, self._pause = 0.0, _FIRST_PAUSE
        self._offer: Sequence[MachineRequest] = ()
        self._tokens_used, self._token_limit = 0, 0.0

        # Any thread may read these.
        self.problem: str | None = None
        """What was wrong with the latest try."""
        self.failures = 0
        self.failures_in_a_row = 0

    def offer(self, requests: Sequence[MachineRequest], token_limit: float = math.inf) -> None:
        """The oldest open requests. It begins none once it has used so many tokens in all."""
        self._offer, self._token_limit = requests, token_limit

    def work(self) -> None:
        asyncio.run(self._dispatch())

    async def _dispatch(self) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while not self.stopping.is_set():
                offer = {request.id: request for request in self._offer}
                for closed in tasks.keys() - offer.keys():  # answered, expired or erased
                    tasks.pop(closed).cancel()
                running = [task for task in tasks.values() if not task.done()]
                waiting = [request for id, request in offer.items() if id not in tasks]
                for request in waiting[: self.settings.concurrency - len(running)]:
                    tasks[request.id] = group.create_task(self._judge(request))
                    running.append(tasks[request.id])
                if running:
                    await asyncio.wait(
                        running, timeout=_LOOK_SECONDS, return_when="FIRST_COMPLETED"
                    )
                else:
                    await asyncio.sleep(_LOOK_SECONDS)
            for task in tasks.values():
                task.cancel()
        await self._endpoint.close()

    async def _judge(self, request: MachineRequest) -> None:
        for _ in range(self.settings.retries + 1):
            while self._tokens_used >= self._token_limit or time.monotonic() < self._paused_until:
                await asyncio.sleep(_LOOK_SECONDS)
            try:
                reply = await self._endpoint.judge(request.guidance, request.text)
            except NoReplyError as error:
                reply = Reply("skip", str(error))
                self._note_failure(error)
            else:
                self.problem, self.failures_in_a_row, self._pause = reply.problem, 0, _FIRST_PAUSE
                break
        tokens = reply.prompt_tokens, reply.completion_tokens
        self._tokens_used += sum(tokens)
        self.work_queue.put(MachineReplied(request.id, reply.verdict, *tokens))

    def _note_failure(self, error: NoReplyError) -> None:
        """All requests pause, twice as long after each round of failures, or as the server asks."""
        now, self.problem = time.monotonic(), str(error)
        self.failures += 1
        if now >= self._paused_until:
            self.failures_in_a_row += 1
            self._paused_until, self._pause = (
                now + self._pause,
                min(2 * self._pause, _LONGEST_PAUSE),
            )
        asked = now + min(error.retry_after, _LONGEST_ASKED_PAUSE)
        self._paused_until = max(self._paused_until, asked)
