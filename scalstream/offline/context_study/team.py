"""The study of context, with people as its reviewers."""

from collections.abc import Sequence

from scalstream.messages import Label
from scalstream.offline.context_study.analysis import Verdicts
from scalstream.offline.context_study.design import Design
from scalstream.offline.local_review.queue import Item, LocalQueue
from scalstream.offline.local_review.store import ReviewStore
from scalstream.refusals import RefusedError
from scalstream.web.routes.queue import Progress


class TeamStudy(LocalQueue):
    """A study's queue. Each reviewer has a numbered seat, with batches in a fixed order."""

    def __init__(self, store: ReviewStore, design: Design) -> None:
        super().__init__(store)
        self._places: dict[str, tuple[int, int]] = {}
        seats = sorted({assignment.reviewer for assignment in design.assignments})
        self.seats: dict[str, list[str]] = {_name(seat): [] for seat in seats}
        """Each reviewer's requests."""
        for number, assignment in enumerate(design.assignments):
            topic = design.topics[assignment.topic]
            for place, entry in enumerate(design.batch(assignment)):
                request_id = self._opaque(f"{number} {place}")
                self._places[request_id] = number, place
                self.seats[_name(assignment.reviewer)].append(request_id)
                guidance = topic.guidance or topic.query
                self._items[request_id] = Item(topic.query, guidance, entry.id, entry.text, {})

    @property
    def finished(self) -> bool:
        with self._lock:
            return len(self._standing) == len(self._items)

    @property
    def verdicts(self) -> Verdicts:
        with self._lock:
            return {self._places[key]: label.verdict for key, label in self._standing.items()}

    def progress(self, reviewer: str) -> Progress:
        with self._lock:
            expected, waiting = len(self._seat(reviewer)), len(self._open(reviewer))
        return Progress(
            answered=expected - waiting,
            waiting=waiting,
            expected=expected,
            finished=not waiting,
            note="Thank you. Please do not discuss the documents until the others have finished.",
        )

    def submit(self, labels: Sequence[Label]) -> None:
        if any(label.request_id not in self._seat(label.reviewer) for label in labels):
            raise RefusedError("in a study, a reviewer answers only their own requests")
        super().submit(labels)

    def _next_for(self, reviewer: str, count: int) -> list[str]:
        return self._open(reviewer)[:count]

    def _open(self, reviewer: str) -> list[str]:
        return [key for key in self._seat(reviewer) if key not in self._standing]

    def _seat(self, reviewer: str | None) -> list[str]:
        if reviewer not in self.seats:
            raise RefusedError("this study has no reviewer of that name; open your own link again")
        return self.seats[reviewer]


def _name(seat: int) -> str:
    return f"reviewer-{seat + 1}"
