"""The study of context, with people as its reviewers."""

from collections.abc import Sequence

from scalstream.messages import Label
from scalstream.offline.context_study.analysis import Verdicts
from scalstream.offline.context_study.design import Design
from scalstream.offline.local_review.leases import Holder
from scalstream.offline.local_review.queue import Item, LocalQueue
from scalstream.offline.local_review.store import ReviewStore
from scalstream.refusals import RefusedError
from scalstream.web.routes.queue import Progress

_THANKS = "Thank you. Please do not discuss the documents until the others have finished."
_HELD = "Your documents are open in another tab. Carry on there, or close it."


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
        with self.lock:
            return len(self._standing) == len(self._items)

    @property
    def verdicts(self) -> Verdicts:
        with self.lock:
            return {self._places[key]: label.verdict for key, label in self._standing.items()}

    def progress(self, reviewer: str, watch: str | None = None) -> Progress:
        with self.lock:
            expected, waiting = len(self._seat(reviewer)), len(self._open(reviewer))
        return Progress(
            answered=expected - waiting,
            waiting=waiting,
            expected=expected,
            finished=not waiting,
            note=_HELD if waiting else _THANKS,
        )

    def submit(self, labels: Sequence[Label]) -> None:
        if any(label.request_id not in self._seat(label.reviewer) for label in labels):
            raise RefusedError("in a study, a reviewer answers only their own requests")
        super().submit(labels)

    def _open_to(self, holder: Holder) -> list[str]:
        """The order is what is studied, so a seat is in one tab at a time."""
        unanswered = self._open(holder.reviewer)
        return unanswered if {*map(self._leases.holder, unanswered)} <= {holder, None} else []

    def _open(self, reviewer: str) -> list[str]:
        return [key for key in self._seat(reviewer) if key not in self._standing]

    def _seat(self, reviewer: str | None) -> list[str]:
        if reviewer not in self.seats:
            raise RefusedError("this study has no reviewer of that name; open your own link again")
        return self.seats[reviewer]


def _name(seat: int) -> str:
    return f"reviewer-{seat + 1}"
