"""The routes behind the commands that look after the state."""

from fastapi import APIRouter, Depends
from pydantic import Field

from scalstream.messages import Model
from scalstream.store.rows import Replayed
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, refusals


class Replay(Model):
    after: int = Field(default=0, ge=0, lt=2**63)
    """The last answer's `reached`."""


def upkeep_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(guard.needs("admin"))])

    @router.post("/dead-letters/replay")
    def replay_dead_letters(given: Replay) -> Replayed:
        """Try some of the kept dead letters again. Repeat it until `reached` is null."""
        with refusals():
            return daemon.replay_dead_letters(given.after)

    return router
