"""One watch's cases in the archive: how many there are, and how they get there and back."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from pydantic_core import to_json

from scalstream.engine.labelling.cases import Case
from scalstream.engine.screening.policy import KnownTexts
from scalstream.engine.state.archive import Archive, ArchivedCase, IdKind
from scalstream.engine.state.context import Context

parse_case = TypeAdapter(Case).validate_json


@dataclass(slots=True)
class ArchivedCounts:
    """What a watch's archived cases add up to, so that no start has to read them."""

    archived_cases: int = 0
    archived_labels: list[int] = field(default_factory=lambda: [0, 0])
    """Not relevant, and relevant."""
    archived_answers: dict[str, int] = field(default_factory=dict)
    """By reviewer."""


class WatchArchive:
    """Owns the counts of one watch's archived cases. The cases that it finds are copies."""

    def __init__(self, context: Context, watch: int) -> None:
        self._context, self._watch = context, watch
        self._in_memory = context.records.table("case", Case)
        self.counts = context.records.part("ledger", ArchivedCounts)[watch]

    def numbered(self, number: int) -> list[Case]:
        return self._found(lambda archive: archive.numbered(number))

    def with_text(self, fingerprint: int) -> list[Case]:
        return self._found(lambda archive: archive.with_text(self._watch, fingerprint))

    def with_id(self, kind: IdKind, id: str, most: int | None = None) -> list[Case]:
        return self._found(lambda archive: archive.with_id(self._watch, kind, id, most))

    def newest(self, label: bool, count: int) -> list[Case]:
        return self._found(lambda archive: archive.newest(self._watch, label, max(count, 0)))

    def known(self) -> KnownTexts:
        archive, fetched = self._context.archive, self._context.records.archiving.fetched
        if archive and self.counts.archived_cases:
            return KnownTexts(*archive.known(self._watch, but=fetched))
        return KnownTexts.none()

    def add(self, case: Case) -> None:
        self._count(case, 1)
        documents = {case.document_id: IdKind.LATEST_DOCUMENT}
        documents |= {request.document_id: IdKind.ASKED_DOCUMENT for request in case.requests}
        ids = [(kind, name) for name, kind in documents.items()]
        ids += [(IdKind.REQUEST, request.id) for request in case.requests]
        identity = case.number, case.watch, case.fingerprint
        self._context.records.archiving.added.append(
            ArchivedCase(
                *identity, case.known, case.training_label, case.last_used, to_json(case), ids
            )
        )

    def take_out(self, case: Case) -> None:
        self._count(case, -1)
        self._context.records.archiving.fetched.append(case.number)

    def _found(self, look_up: Callable[[Archive], list[bytes]]) -> list[Case]:
        if not (self.counts.archived_cases and self._context.archive):
            return []
        found = map(parse_case, look_up(self._context.archive))
        # Until the next commit, the archive still has those that were fetched.
        return [c for c in found if c.watch == self._watch and c.number not in self._in_memory]

    def _count(self, case: Case, by: int) -> None:
        counts = self.counts
        counts.archived_cases += by
        if (label := case.training_label) is not None:
            counts.archived_labels[label] += by
        for reviewer, answers in Counter(filter(None, case.answerers)).items():
            if total := counts.archived_answers.pop(reviewer, 0) + by * answers:
                counts.archived_answers[reviewer] = total
