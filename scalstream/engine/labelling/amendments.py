"""The verdicts on record, for an admin to read, correct and remove."""

from dataclasses import replace
from typing import NamedTuple

from scalstream.engine.labelling.cases import Case, Opinion
from scalstream.engine.labelling.verdicts import VerdictEffect, Verdicts
from scalstream.engine.labelling.watch_cases import WatchCases
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.messages import Label, Verdict
from scalstream.refusals import NotFoundError


class JudgedText(NamedTuple):
    """Enough of a case to search for it."""

    number: int
    relevant: bool
    fingerprint: int
    document_id: str
    text: str


class JudgedCase(NamedTuple):
    """A copy of what people said of a text. It has no score, and no request's purpose."""

    judged: JudgedText
    opinions: list[Opinion]
    pending: bool


def judged_texts(cases: WatchCases) -> list[JudgedText]:
    """Those in memory."""
    return [_judged(case, label) for label, own in cases.labelled.items() for case in own]


def judged_cases(cases: WatchCases, numbers: list[int]) -> list[JudgedCase]:
    """Those of them that still have a verdict."""
    found = (cases.by_number.get(n) or next(iter(cases.archive.numbered(n)), None) for n in numbers)
    return [
        JudgedCase(_judged(case, label), list(map(replace, _opinions(case))), case.pending)
        for case in found
        if case and (label := case.training_label) is not None
    ]


def labels_of(cases: WatchCases, fingerprints: list[int]) -> dict[int, bool]:
    """By fingerprint, for those that have one."""
    found = filter(None, map(cases.peek, fingerprints))
    return {c.fingerprint: label for c in found if (label := c.training_label) is not None}


def amend(
    verdicts: Verdicts,
    watch: RegisteredWatch,
    cases: WatchCases,
    number: int,
    verdict: Verdict,
    by: str | None,
    now: float,
) -> VerdictEffect | None:
    """Put `verdict` in place of each one that stands on a text, as if its reviewer had."""
    case = cases.numbered(number)
    if case is None or (trained_as := case.training_label) is None:
        raise NotFoundError("this watch has no such verdict; someone may have removed it")
    differing = [opinion for opinion in _opinions(case) if opinion.verdict != verdict]
    if verdict == "retract":  # the first request is the one to open again, and not its check
        differing.sort(key=lambda opinion: opinion in case.counted_opinions[:1])
    effect = None
    for opinion in differing:
        label = Label(
            id=f"amendment-{case.number}-{len(case.opinions)}",
            verdict=verdict,
            reviewer=opinion.reviewer,
            request_id=opinion.request,
            watch=watch.settings.name,
            document_id=case.document_id,
            text=case.text,
        )
        # Only the last has consequences, or a passing tie would ask for a second opinion.
        if opinion is differing[-1]:
            effect = verdicts.record(label, now, in_person=True)
        else:
            request = cases.by_request[opinion.request].request if opinion.request else None
            cases.answer(case, request, label, now)
        cases.set_amended_by(case, by or "")
    return effect and replace(effect, trained_as=trained_as)


def _judged(case: Case, relevant: bool) -> JudgedText:
    return JudgedText(case.number, relevant, case.fingerprint, case.document_id, case.text)


def _opinions(case: Case) -> list[Opinion]:
    """The volunteered ones, and then the answers. Probes measure reviewers, and are left alone."""
    volunteered = [o for o in case.standing if o.request is None and o.verdict != "skip"]
    return volunteered + case.counted_opinions
