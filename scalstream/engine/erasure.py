"""Replaces texts in the engine's records with blanks. Tallies and audits still refer to those."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from scalstream.engine.labelling.cases import Case
from scalstream.engine.parts import Parts
from scalstream.engine.state.archive import IdKind
from scalstream.text.document import Document

_BLANK = "(This document was erased; skip it."
_EXPIRED_AT_ONCE = 2000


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
    found = parts.sample.texts_named(ids)
    found |= {each.fingerprint for each in parts.questions if each.document.id in ids}
    for own in parts.cases.values():
        kinds = IdKind.ASKED_DOCUMENT, IdKind.LATEST_DOCUMENT
        by_id = (own.archive.with_id(kind, name) for kind in kinds for name in ids)
        archived = chain(by_id, map(own.archive.numbered, case_numbers))
        found |= {case.fingerprint for cases in archived for case in cases}
    for case in _all_cases(parts):
        named = [case.document_id, *(request.document_id for request in case.requests)]
        if case.number in case_numbers or any(name in ids for name in named):
            found.add(case.fingerprint)
    return found


def blank(number: int) -> Document:
    """What stands in for an erased one. The number tells it from the others."""
    return Document("erased", f"{_BLANK} {number:016x})")


def is_blank(document: Document) -> bool:
    """Whether it stands in for an erased one."""
    return document.id == "erased" and document.text.startswith(_BLANK)


def erase_texts(parts: Parts, fingerprints: Collection[int], texts: Sequence[str]) -> Erased:
    """`texts` are those of the fingerprints, as far as the caller has them."""
    cases = [c for own in parts.cases.values() for c in map(own.find, fingerprints) if c]
    if fingerprints:
        sampled = (each for text in fingerprints for each in parts.sample.reservoir.copies_of(text))
        at_hand = {*texts, *(c.text for c in cases), *(each.document.text for each in sampled)}
        parts.campaigns.erase(fingerprints, list(at_hand))
    blanks = _blanks_for(parts, fingerprints)
    return _erase_cases(parts, cases, blanks)._replace(sampled=parts.sample.erase(blanks))


def erase_old_cases(parts: Parts, before: float) -> Erased:
    """Some of those last asked or judged before this time, if there are any.

    None of them is in the window or in an audit, so only the models have anything to unlearn.
    """
    old = list(islice(_old_cases(parts, before), _EXPIRED_AT_ONCE))
    cases = list(filter(None, (parts.cases[watch].numbered(number) for watch, number in old)))
    for number in {case.watch for case in cases}:
        if not (watch := parts.watches.all[number]).definition.retired:
            parts.trainer.unlearn(watch)
    return _erase_cases(parts, cases, _blanks_for(parts, {case.fingerprint for case in cases}))


def _old_cases(parts: Parts, before: float) -> Iterator[tuple[int, int]]:
    """The watch and the number of each."""
    sampled = np.sort(parts.sample.held().fingerprints)

    def is_sampled(text: int) -> bool:
        at = int(sampled.searchsorted(np.uint64(text)))
        return at < len(sampled) and int(sampled[at]) == text

    archive = parts.context.archive
    for watch, number, text in archive.last_used_before(before) if archive else ():
        if not is_sampled(text) and number not in parts.cases[watch].by_number:
            yield watch, number
    for case in _all_cases(parts):
        is_old = not case.is_empty and case.is_idle and case.last_used < before
        if is_old and not is_sampled(case.fingerprint):
            yield case.watch, case.number


def _blanks_for(parts: Parts, fingerprints: Collection[int]) -> dict[int, tuple[int, Document]]:
    """By the old fingerprint, a new one and its document. Neither tells anything of the text."""
    context = parts.context
    new = {old: context.secret.seed("erased", context.number()) >> 1 for old in fingerprints}
    return {old: (number, blank(number)) for old, number in new.items()}


def _erase_cases(
    parts: Parts, cases: list[Case], blanks: dict[int, tuple[int, Document]]
) -> Erased:
    questions = parts.questions.erase(blanks)
    for question in questions:
        parts.track_record.note_missing(question.watch)
    erased = Erased(
        blanks={fingerprint: document for fingerprint, (_, document) in blanks.items()},
        requests={request.id: case.fingerprint for case in cases for request in case.requests}
        | {question.id: question.fingerprint for question in questions},
        cases={case.number for case in cases},
        labels=sum(len(case.opinions) for case in cases),
        sampled=0,
    )
    for case in cases:
        watch = parts.watches.all[case.watch]
        parts.watch_campaigns.change_verdict(watch, case.campaign, case.training_label, None)
    for number in {case.watch for case in cases}:
        parts.cases[number].erase([case for case in cases if case.watch == number], blanks)
        parts.stats.note_change(number)
    parts.probes.cancel(parts.requests.queue.recipients, erased.cases)
    return erased


def _all_cases(parts: Parts) -> Iterator[Case]:
    return (case for own in parts.cases.values() for case in own.by_number.values())
