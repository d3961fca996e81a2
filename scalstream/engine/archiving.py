"""Moves the cases that no part needs any more to the archive, so that memory stays level."""

from collections.abc import Callable

from scalstream.engine.labelling.cases import Case
from scalstream.engine.labelling.probes import latest_probes
from scalstream.engine.parts import Parts
from scalstream.engine.watches.registry import RegisteredWatch


def archive_cases(parts: Parts) -> None:
    """Call it just before a drain, since nothing finds these cases until that is stored."""
    for number, cases in parts.cases.items() if parts.context.archive else ():
        watch = parts.watches.all[number]
        if cases.has_surplus(watch.definition.retired):
            cases.archive_surplus(_test_of_need(parts, watch))


def _test_of_need(parts: Parts, watch: RegisteredWatch) -> Callable[[Case], bool]:
    cases, needed = parts.cases[watch.number], set[int]()
    for recipient in parts.requests.queue.recipients:
        needed.update(number for number, _ in (recipient.stretch.left if recipient.stretch else ()))
    if watch.definition.retired:
        return lambda case: case.number in needed
    needed.update(case.number for case in cases.in_training())
    needed.update(parts.stats.latest_checks(watch.number))
    needed.update(ticket.case.number for ticket in latest_probes(cases.probes))
    for tally in parts.tallies.of(watch.number).values():
        needed.update(number for _, number in tally.under_floor)
    if run := parts.audits.running.get(watch.number):
        needed.update(case.number for case in run.asked_cases())
    copies_of = parts.sample.reservoir.copies_of
    return lambda case: case.number in needed or bool(copies_of(case.fingerprint))
