"""Second opinions: which verdicts to ask about again, and what the answers say of the rest."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from scalstream.engine.labelling.cases import Case
from scalstream.messages import Interval

_RANDOM_SHARE = {True: 0.2, False: 0.02}
"""By first verdict. Slips on relevant documents matter more, and are harder to come by."""
_MOST_CHECKS = 4
_HEAVY_CHANCE = 0.5
_NEIGHBOURHOOD = 1.0


def wants_opinion(case: Case, key: float) -> bool:
    """`key` is uniform on [0, 1), and always the same for a case."""
    checks = sum(request.purpose == "check" and not request.withdrawn for request in case.requests)
    if case.pending or checks >= _MOST_CHECKS:
        return False
    if len(case.votes) == 1:
        return _is_suspect(case) or (checks == 0 and key < _RANDOM_SHARE[case.votes[0]])
    return _is_tied(case)


def beliefs(cases: Sequence[Case], checking: bool) -> NDArray[np.float64]:
    """The chance that each case is relevant; NaN without a verdict.

    A verdict that awaits its check counts as far as the checks of similar scores have held.
    """
    found = np.array([np.nan if c.verdict is None else c.verdict for c in cases], np.float64)
    if not checking:
        return found
    settled = [c for c in cases if len(c.votes) > 1 and c.votes[0] and not _is_tied(c)]
    scores = np.array([case.score for case in settled])
    rankers = np.array([case.ranker for case in settled], str)
    held = np.array([case.verdict for case in settled], np.float64)
    for position, case in enumerate(cases):
        if _is_tied(case) or (len(case.votes) == 1 and _is_suspect(case)):
            nearness = np.exp(-0.5 * ((scores - case.score) / _NEIGHBOURHOOD) ** 2)
            nearness *= rankers == case.ranker
            upheld = (nearness @ held + 0.8) / (nearness.sum() + 1)
            found[position] = min(upheld, 0.5) if _is_tied(case) else upheld
    return found


def oversights(cases: Sequence[Case]) -> tuple[int, int]:
    """Of the second opinions on texts first and finally found relevant: the noes, and all."""
    seconds = [c.votes[1] for c in cases if len(c.votes) > 1 and c.votes[0] and not _is_tied(c)
               and c.verdict]  # fmt: skip
    return seconds.count(False), len(seconds)


def agreement(checked: Iterable[tuple[Case, float]]) -> dict[str, Interval | None]:
    """By first verdict, how often a second person gave the same. Each case comes with its key.

    Only the checks that the key called for count, since suspect verdicts are no fair sample.
    """
    same: dict[bool, list[bool]] = {True: [], False: []}
    for case, key in checked:
        if len(case.votes) > 1 and key < _RANDOM_SHARE[case.votes[0]]:
            first, second = case.counted_opinions[:2]
            if first.reviewer is None or first.reviewer != second.reviewer:
                same[case.votes[0]].append(first.verdict == second.verdict)
    return {"relevant": _share(same[True]), "not_relevant": _share(same[False])}


def _share(outcomes: list[bool]) -> Interval | None:
    """With Jeffreys's interval."""
    if not outcomes:
        return None
    yes, no = sum(outcomes), outcomes.count(False)
    low, high = betaincinv(yes + 0.5, no + 0.5, [0.025, 0.975]).tolist()
    return Interval(value=yes / (yes + no), low=low if yes else 0.0, high=high if no else 1.0)


def _is_suspect(case: Case) -> bool:
    """A relevant verdict that the model doubted, or that stands for many documents."""
    return case.votes[0] and (case.score < 0 or (case.chance or 1) < _HEAVY_CHANCE)


def _is_tied(case: Case) -> bool:
    return len(case.votes) == 2 and case.votes[0] != case.votes[1]
