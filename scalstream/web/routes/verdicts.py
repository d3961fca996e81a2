"""Routes that list, correct and remove a watch's verdicts."""

import heapq
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import AwareDatetime, ConfigDict, Field

from scalstream.engine.labelling.amendments import JudgedCase
from scalstream.messages import Model
from scalstream.store.labels import judged_at
from scalstream.web.callers import Caller
from scalstream.web.guard import Guard
from scalstream.web.ports import Daemon, check_encodable, refusals

Relevance = Literal["relevant", "not_relevant"]


class GivenVerdict(Model):
    """One person's standing verdict on a text."""

    verdict: Relevance
    reviewer: str | None
    judged_at: AwareDatetime
    asked: bool
    """It answers a blind request, and so counts in estimates."""
    corrected_by: str | None
    """The admin who put it in place of the reviewer's own. Empty if they gave no name."""


class TextVerdict(Model):
    """A text, with the verdict that the model learns."""

    id: int
    document_id: str
    text: str
    verdict: Relevance
    given: list[GivenVerdict]
    awaits_answer: bool
    """A request about it is open."""


class TextVerdicts(Model):
    """A page of a watch's verdicts."""

    verdicts: list[TextVerdict]
    """Newest text first."""
    total: int
    """On all pages."""
    next: int | None
    """The `before` of the next page."""


class Amendment(Model):
    """Who changes a verdict."""

    model_config = ConfigDict(extra="forbid")

    by: str | None = Field(default=None, max_length=200)


class Correction(Amendment):
    """The verdict that a text should have had."""

    verdict: Relevance


def verdict_routes(daemon: Daemon, guard: Guard) -> APIRouter:
    router = APIRouter(prefix="/api/v1/watches/verdicts")
    viewer, admin = [Depends(guard.needs("viewer", "admin"))], [Depends(guard.needs("admin"))]

    @router.get("", dependencies=viewer)
    def verdicts(
        watch: str,
        verdict: Relevance | None = None,
        search: Annotated[str, Query(description="Part of the text or id, in any case.")] = "",
        before: int | None = None,
        limit: Annotated[int, Query(ge=1, le=200)] = 20,
    ) -> TextVerdicts:
        """The texts that have a verdict. No score is given, so that corrections stay fair."""
        relevant = None if verdict is None else verdict == "relevant"
        with refusals():
            found = daemon.judged_numbers(watch, relevant, search)
            page = heapq.nlargest(limit + 1, (n for n in found if before is None or n < before))
            cases = daemon.judged_cases(watch, page[:limit])
        return TextVerdicts(
            verdicts=list(map(_text_verdict, cases)),
            total=len(found),
            next=page[limit - 1] if len(page) > limit else None,
        )

    @router.patch("/{id}", dependencies=admin, status_code=204)
    def correct(
        watch: str,
        id: int,
        correction: Correction,
        caller: Annotated[Caller, Depends(guard.caller)],
    ) -> None:
        """Replace each verdict on the text. One that counted in estimates still does."""
        with refusals():
            check_encodable(correction)
            daemon.amend_verdict(watch, id, correction.verdict, caller.name_or(correction.by))

    @router.delete("/{id}", dependencies=admin, status_code=204)
    def remove(
        watch: str,
        id: int,
        caller: Annotated[Caller, Depends(guard.caller)],
        removal: Amendment | None = None,
    ) -> None:
        """Retract each verdict on the text. To erase the text itself, use `forget`."""
        with refusals():
            check_encodable(removal)
            daemon.amend_verdict(
                watch, id, "retract", caller.name_or(removal.by if removal else None)
            )

    return router


def _relevance(relevant: bool) -> Relevance:
    return "relevant" if relevant else "not_relevant"


def _text_verdict(case: JudgedCase) -> TextVerdict:
    given = [
        GivenVerdict(
            verdict=_relevance(opinion.verdict == "relevant"),
            reviewer=opinion.reviewer,
            judged_at=judged_at(opinion),
            asked=opinion.request is not None,
            corrected_by=opinion.amended_by,
        )
        for opinion in case.opinions
    ]
    return TextVerdict(
        id=case.judged.number,
        document_id=case.judged.document_id,
        text=case.judged.text,
        verdict=_relevance(case.judged.relevant),
        given=given,
        awaits_answer=case.pending,
    )
