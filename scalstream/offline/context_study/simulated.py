"""Simulated reviewers take the study."""

from scalstream.offline.context_study.analysis import Verdicts
from scalstream.offline.context_study.design import Design
from scalstream.offline.simulation.reviewers import Habits, SimulatedReviewer

# The known documents stand for borderline cases. These chances give the paper's Table 4 in its
# poor contexts.
_CHANCE_OF_KNOWN = {True: 0.70, False: 0.41}


def simulate(design: Design, habits: Habits, seed: int) -> Verdicts:
    """Each batch is judged afresh: earlier ones do not sway the reviewer."""
    verdicts: Verdicts = {}
    for number, assignment in enumerate(design.assignments):
        reviewer = SimulatedReviewer(habits, seed * len(design.assignments) + number)
        for place, entry in enumerate(design.batch(assignment)):
            chance = _CHANCE_OF_KNOWN[entry.relevant] if entry.known else entry.relevant
            verdicts[number, place] = reviewer.judge(chance, entry.text)
    return verdicts
