"""The routes behind the commands that look after the state."""

from fastapi import APIRouter, Depends
from pydantic import Field

from scalstream.messages import Model
from scalstream.store.rows import Forgotten, Replayed
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, check_encodable, refusals


class Replay(Model):
    """Where to go on with replaying dead letters."""

    after: int = Field(default=0, ge=0, lt=2**63)
    """The last answer's `reached`."""


class Forget(Model):
    """The documents to erase."""

    document_ids: list[str] = Field(default=[])
    texts: list[str] = Field(default=[])
    """Whole texts, in any case or Unicode form."""


def maintenance_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(guard.needs("admin"))])

    @router.post("/dead-letters/replay")
    def replay_dead_letters(given: Replay) -> Replayed:
        """Try some of the kept dead letters again. Repeat it until `reached` is null."""
        with refusals():
            return daemon.replay_dead_letters(given.after)

    @router.post("/forget")
    def forget(given: Forget) -> Forgotten:
        """Erase these documents from the state, with every copy of their text and its verdicts."""
        with refusals():
            check_encodable(given)
            return daemon.forget(given.document_ids, given.texts)

    return router
