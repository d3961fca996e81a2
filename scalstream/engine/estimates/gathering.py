"""Gathers a watch's tallies and cases into the evidence for an estimate."""

from collections.abc import Sequence
from itertools import count, repeat

import numpy as np

from scalstream.engine.labelling.cases import Case
from scalstream.engine.labelling.checks import beliefs, oversights
from scalstream.engine.labelling.watch_cases import WatchCases
from scalstream.engine.machine.questions import WatchQuestions
from scalstream.engine.stream.tallies import Tally
from scalstream.estimation.bound import most_missed
from scalstream.estimation.evidence import Evidence, MachineEvidence, Outcome, Sightings


def gather_evidence(
    tallies: Sequence[tuple[int, Tally]],
    cases: Sequence[Case],
    checking: bool,
    ranker: str,
    machine: WatchQuestions | None = None,
) -> Evidence:
    """`tallies` come with their ages, and `cases` are those sighted in them."""
    rows: dict[tuple[int, int], int] = {}
    counted: tuple[list[int], list[int], list[int]] = [], [], []
    for age, tally in tallies:
        own = sorted(tally.cells)
        rows.update(zip(zip(repeat(tally.slice), own), count(len(rows))))
        counted[0].extend([age] * len(own))
        counted[1].extend(own)
        counted[2].extend(map(tally.cells.__getitem__, own))
    sighted = [
        (rows[seen.slice, seen.cell], text, seen.copies, seen.variance, seen.drawn)
        for text, case in enumerate(cases)
        for seen in case.sightings
        if (seen.slice, seen.cell) in rows
    ]
    ages, cells, documents = np.array(counted, np.intp)
    places, texts, copies, variances, drawn = np.array(sighted, np.float64).reshape(-1, 5).T
    return Evidence(
        ages=ages,
        cells=cells,
        documents=documents.astype(np.float64),
        earlier_ranker=tuple(age for age, tally in tallies if tally.ranker != ranker),
        sightings=Sightings(
            places.astype(np.intp), texts.astype(np.intp), copies, variances, drawn > 0
        ),
        verdicts=beliefs(cases, checking),
        chances=np.array([case.chance or 1.0 for case in cases]),
        rechecks=oversights(cases),
        machine=_machine_evidence(machine, rows, cases) if machine and machine.answers else None,
    )


def _machine_evidence(
    machine: WatchQuestions, rows: dict[tuple[int, int], int], cases: Sequence[Case]
) -> MachineEvidence:
    (counts, fair_counts), raised = np.zeros((2, len(Outcome), len(rows))), np.zeros(len(rows))
    for place, said in machine.counts.items():
        time_slice, cell, outcome, was_raised = place
        counts[outcome, rows[time_slice, cell]] += said
        fair_counts[outcome, rows[time_slice, cell]] += machine.worths[place]
        raised[rows[time_slice, cell]] += said * was_raised
    answers = [machine.answers.get(case.fingerprint) for case in cases]
    return MachineEvidence(
        counts,
        fair_counts,
        raised,
        outcomes=np.array([each.outcome if each else -1 for each in answers], np.intp),
        rows=np.array([rows[each.slice, each.cell] if each else -1 for each in answers], np.intp),
        was_raised=np.array([bool(each and each.raised) for each in answers], bool),
    )


def missed_at_most(tallies: Sequence[Tally], cases: WatchCases) -> int:
    """A sampled arrival counts as relevant unless people have said that it is not."""
    sampled = [tally for tally in tallies if tally.floor > 0]
    unsampled = sum(tally.unalerted for tally in tallies if tally.floor <= 0)
    floor = min((tally.floor for tally in sampled), default=0.0)
    misses = sum(
        key < floor and cases.by_number[case].verdict is not False
        for tally in sampled
        for key, case in tally.under_floor
    )
    return unsampled + most_missed(misses, floor, sum(tally.unalerted for tally in sampled))
