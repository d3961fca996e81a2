"""Simulated reviewers take the study."""

from scalstream.offline.context_study.analysis import Verdicts
from scalstream.offline.context_study.design import Design
from scalstream.offline.simulation.reviewers import Habits, SimulatedReviewer

# The known documents stand for borderline cases. These chances give the paper's Table 4 in its
# poor contexts.
_CHANCE_OF_KNOWN = {True: 0.70, False: 0.41}


def simulate(design: Design, habits: Habits, seed: int) -> Verdicts:
    """Each batch is a fresh sitting, which earlier ones do not colour."""
    verdicts: Verdicts = {}
    for number, sitting in enumerate(design.sittings):
        reviewer = SimulatedReviewer(habits, seed * len(design.sittings) + number)
        for place, entry in enumerate(design.batch(sitting)):
            chance = _CHANCE_OF_KNOWN[entry.relevant] if entry.known else entry.relevant
            verdicts[number, place] = reviewer.judge(chance, entry.text)
    return verdicts
