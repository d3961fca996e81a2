"""The route behind `scalstream labels import`."""

from fastapi import APIRouter, Depends

from scalstream.messages import Model
from scalstream.store.rows import LabelRow
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, check_encodable, refusals


class LabelRows(Model):
    """Labels to import."""

    labels: list[LabelRow]


class Imported(Model):
    """How many labels were new."""

    imported: int
    """The others were on record already."""


def import_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(guard.needs("admin"))])

    @router.post("/labels/import")
    def import_labels(given: LabelRows) -> Imported:
        """Store labels, all or none. They train the model and stay out of estimates."""
        with refusals():
            check_encodable(given)
            return Imported(imported=daemon.import_labels(given.labels))

    return router
