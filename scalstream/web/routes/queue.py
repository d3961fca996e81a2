"""The reviewers' routes. Nothing that they return tells what the model thinks of a document."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Protocol

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import Field, StringConstraints

from scalstream.messages import Label, LabelRequest, Model, Tab
from scalstream.refusals import NotFoundError, RefusedError
from scalstream.web.callers import MOST_NAME_CHARACTERS, Caller
from scalstream.web.guard import Guard

MOST_LEASED = 50
MOST_LABELS = 1000
Reviewer = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        min_length=1,
        max_length=MOST_NAME_CHARACTERS,
        pattern=r"^[^\x00-\x1f\x7f]+$",
    ),
]


class Progress(Model):
    """How the work stands. It counts verdicts without saying which they were."""

    answered: int
    """Verdicts and skips that stand: this reviewer's, or everyone's where `expected` is given."""
    waiting: int
    """Requests that have no answer yet, leased or not."""
    expected: int | None = None
    """Answers that the whole job should take. Null for a stream, which has no end."""
    finished: bool = False
    """No more requests will come."""
    note: str = ""
    """A sentence for a reviewer who has nothing to do."""


class ReviewQueue(Protocol):
    """What reviewers work on. Any thread may call; a call may block, or raise TimeoutError."""

    def lease(
        self, reviewer: str, count: int, watch: str | None, tab: Tab | None = None
    ) -> list[LabelRequest]:
        """Up to `count` unanswered requests, which nobody else gets for a while.

        Those that the reviewer holds already, in this tab, come first, in the same order, and are
        renewed. A count of 0 gives them all back.
        Raises NotFoundError for an unknown watch.
        """

    def submit(self, labels: Sequence[Label]) -> None:
        """Store all the labels, in order, or none. Returns once they would survive a crash.

        A label whose id is on record is ignored. A retracted request may be answered again.
        Raises NotFoundError for an unknown request, and RefusedError for any other bad label.
        """

    def progress(self, reviewer: str, watch: str | None = None) -> Progress: ...


class LeaseRequest(Model):
    """Who wants documents to judge, and how many."""

    reviewer: Reviewer
    count: int = Field(default=5, ge=0, le=MOST_LEASED)
    """0 gives back what is held."""
    watch: str | None = None
    """Only this watch's requests."""
    tab: Tab | None = None
    """For a reviewer who may have several pages open."""


class Lease(Model):
    """Requests that are set aside for one reviewer."""

    requests: list[LabelRequest]
    """To be judged in this order."""
    progress: Progress


class Labels(Model):
    """Verdicts to store."""

    labels: list[Label] = Field(min_length=1, max_length=MOST_LABELS)


class Receipt(Model):
    """Confirms that labels are stored."""

    stored: int
    """Labels that are now on record, repeats included."""


def review_routes(queue: ReviewQueue, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1", dependencies=[Depends(guard.needs("reviewer", "admin"))])

    @router.post("/review/leases")
    def lease(wanted: LeaseRequest, caller: Annotated[Caller, Depends(guard.caller)]) -> Lease:
        """The next documents for a reviewer. Asking again renews the lease, and repeats them."""
        reviewer = caller.name_or(wanted.reviewer)
        with _as_http_errors():
            requests = queue.lease(reviewer, wanted.count, wanted.watch, wanted.tab)
            return Lease(requests=requests, progress=queue.progress(reviewer, wanted.watch))

    @router.post("/labels")
    def submit(given: Labels, caller: Annotated[Caller, Depends(guard.caller)]) -> Receipt:
        """Store verdicts, all or none. `retract` undoes the same reviewer's earlier one."""
        labels = [
            label.model_copy(update={"reviewer": caller.name_or(label.reviewer)})
            for label in given.labels
        ]
        with _as_http_errors():
            queue.submit(labels)
        return Receipt(stored=len(given.labels))

    @router.get("/review/progress")
    def progress(
        reviewer: Annotated[Reviewer, Query()], caller: Annotated[Caller, Depends(guard.caller)]
    ) -> Progress:
        """How much is done, and how much waits."""
        with _as_http_errors():
            return queue.progress(caller.name_or(reviewer))

    return router


@contextmanager
def _as_http_errors() -> Iterator[None]:
    try:
        yield
    except NotFoundError as error:
        raise HTTPException(404, f"not known here: {error}") from None
    except RefusedError as error:
        raise HTTPException(409, str(error)) from None
    except TimeoutError:
        raise HTTPException(503, "too busy to answer; try again") from None
    except OSError as error:
        raise HTTPException(503, f"nothing was stored: {error.strerror}") from None
