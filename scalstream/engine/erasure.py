"""Replaces texts in the engine's records with blanks. Tallies and audits still refer to those."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from scalstream.engine.labelling.cases import Case
from scalstream.engine.parts import Parts
from scalstream.text.document import Document

_BLANK = "(This document was erased; skip it."


class Erased(NamedTuple):
    """What an erasure has changed, so that the host can erase its own copies."""

    blanks: dict[int, Document]
    """What stands for each text now, by the text's old fingerprint."""
    requests: dict[str, int]
    """That fingerprint, for each request that showed one of the texts."""
    cases: set[int]
    labels: int
    sampled: int


def texts_named(parts: Parts, ids: Collection[str], case_numbers: Collection[int]) -> set[int]:
    """The fingerprints of the texts that are kept under these document ids, or in these cases."""
    found = {s.fingerprint for s in parts.sample.by_number.values() if s.document.id in ids}
    found |= {each.fingerprint for each in parts.questions if each.document.id in ids}
    for case in _all_cases(parts):
        named = [case.document_id, *(request.document_id for request in case.requests)]
        if case.number in case_numbers or any(name in ids for name in named):
            found.add(case.fingerprint)
    return found


def is_blank(document: Document) -> bool:
    """Whether it stands in for an erased one."""
    return document.id == "erased" and document.text.startswith(_BLANK)


def erase_texts(parts: Parts, fingerprints: Collection[int]) -> Erased:
    cases = [case for case in _all_cases(parts) if case.fingerprint in fingerprints]
    return _erase(parts, fingerprints, cases)


def erase_old_cases(parts: Parts, before: float) -> Erased:
    """Those last asked or judged before this time, unless the window or an audit needs them."""
    sampled = {each.fingerprint for each in parts.sample.by_number.values()}
    cases = [
        case
        for case in _all_cases(parts)
        if (case.requests or case.opinions)
        and not (case.sightings or case.pending or case.fingerprint in sampled)
        and max([r.made for r in case.requests] + [o.judged for o in case.opinions]) < before
    ]
    return _erase(parts, {case.fingerprint for case in cases}, cases)


def _erase(parts: Parts, fingerprints: Collection[int], cases: list[Case]) -> Erased:
    context, blanks = parts.context, {}
    for fingerprint in fingerprints:
        # It is made from a fresh number, and so tells nothing of the text.
        new = context.secret.seed("erased", context.number()) >> 1
        blanks[fingerprint] = (
            new,
            Document("erased", f"{_BLANK} {new:016x})"),
        )
    questions = parts.questions.erase(fingerprints)
    for question in questions:
        parts.track_record.note_missing(question.watch)
    erased = Erased(
        blanks={fingerprint: blank for fingerprint, (_, blank) in blanks.items()},
        requests={request.id: case.fingerprint for case in cases for request in case.requests}
        | {question.id: question.fingerprint for question in questions},
        cases={case.number for case in cases},
        labels=sum(len(case.opinions) for case in cases),
        sampled=parts.sample.erase(blanks),
    )
    for case in cases:
        parts.cases[case.watch].erase(case, *blanks[case.fingerprint])
    parts.probes.cancel(parts.requests.queue.recipients, erased.cases)
    return erased


def _all_cases(parts: Parts) -> Iterator[Case]:
    return (case for own in parts.cases.values() for case in own.by_number.values())
