"""Probes measure the context effect: judged texts are shown again, after rich and poor runs.

Each measured text ends one rich stretch and one poor one. A coin decides which comes first.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from scalstream.engine.labelling.cases import Case, Opinion, ProbePlace, Ticket
from scalstream.messages import Interval

_CONTEXT = 10
_MEASURED = 4
STRETCH = _CONTEXT + _MEASURED
_LONGEST_SITTING = 3600
_FORGOTTEN_SECONDS = 86400
_LATEST_PAIRS = 200
_PRIOR_SQUARES = 1 / _MEASURED
"""As from two pairs answered by coins, so that a few equal results claim no certainty."""


@dataclass(slots=True)
class Stretch:
    """The probes that a recipient has yet to be handed, in order."""

    watch: int
    left: list[tuple[int, ProbePlace]]
    """Each case by its number."""


@dataclass(frozen=True)
class _JudgedStretch:
    """A stretch that one reviewer went through in order, at one sitting."""

    reviewer: str | None
    ended: float
    verdicts: dict[Case, Opinion]
    """On the measured texts."""


def plan(
    judged: Sequence[Case],
    probes: Iterable[Ticket],
    reviewer: str | None,
    pair: int,
    now: float,
    random: np.random.Generator,
) -> list[tuple[int, ProbePlace]]:
    """The second half of a pair if one is ready, or else the first half of `pair`.

    Empty while too few texts have been judged.
    """
    relevant = [case for case in judged if case.verdict and not case.pending]
    others = [case for case in judged if case.verdict is False and not case.pending]
    if min(len(relevant), len(others)) < STRETCH:
        return []
    rich = bool(random.integers(2))
    measured = [*_doubtful(relevant), *_doubtful(others)]
    for number, halves in _pairs(probes).items():
        (was_rich, tickets), *second = halves.items()
        first = None if second else _judged(tickets)
        # Someone who remembers their answer would only repeat it.
        if first and (first.reviewer != reviewer or now - first.ended >= _FORGOTTEN_SECONDS):
            pair, rich, measured = number, not was_rich, list(first.verdicts)
            break
    context = [case for case in (relevant if rich else others) if case not in measured]
    return [
        (cases[at].number, ProbePlace(pair, rich, cases is measured))
        for cases, count in ((context, _CONTEXT), (measured, _MEASURED))
        for at in random.choice(len(cases), count, replace=False).tolist()
    ]


def context_effect(probes: Iterable[Ticket]) -> Interval | None:
    """How much more often the same texts are called relevant in poor stretches than in rich ones.

    The pair is the unit, since the verdicts of a stretch share a reviewer and a mood.
    """
    differences = []
    for halves in _pairs(probes).values():
        poor, rich = (_judged(halves.get(is_rich, [])) for is_rich in (False, True))
        if poor and rich:
            shifts = [
                (given.verdict == "relevant") - (rich.verdicts[case].verdict == "relevant")
                for case, given in poor.verdicts.items()
                if "skip" not in (given.verdict, rich.verdicts[case].verdict)
            ]
            differences += [np.mean(shifts)] if shifts else []
    pairs = len(differences)
    if pairs < 2:
        return None
    effect = float(np.mean(differences))
    variance = (pairs * np.var(differences) + _PRIOR_SQUARES) / (pairs - 1)
    margin = float(stdtrit(pairs - 1, 0.975) * np.sqrt(variance / pairs))
    return Interval(value=effect, low=max(effect - margin, -1), high=min(effect + margin, 1))


def latest_probes(probes: Iterable[Ticket]) -> list[Ticket]:
    """Those that the context effect is measured on."""
    return [t for halves in _pairs(probes).values() for half in halves.values() for t in half]


def _doubtful(cases: list[Case]) -> list[Case]:
    """Those least probed, and then those that people disputed or the model saw otherwise."""

    def certainty(case: Case) -> tuple[int, bool, float]:
        probed = sum(bool(r.placing and r.placing.measured) for r in case.requests)
        return probed, len(set(case.votes)) == 1, case.score if case.verdict else -case.score

    return sorted(cases, key=certainty)[: _MEASURED // 2]


def _pairs(probes: Iterable[Ticket]) -> dict[int, dict[bool, list[Ticket]]]:
    pairs: dict[int, dict[bool, list[Ticket]]] = defaultdict(dict)
    for ticket in probes:
        if placing := ticket.request.placing:
            pairs[placing.pair].setdefault(placing.rich, []).append(ticket)
    return dict(sorted(pairs.items())[-_LATEST_PAIRS:])


def _judged(stretch: list[Ticket]) -> _JudgedStretch | None:
    context, verdicts = [], {}
    for case, request in stretch:
        if len(answers := case.answers_to(request)) != 1:
            return None
        if request.placing and request.placing.measured:
            verdicts[case] = answers[0]
        else:
            context.append(answers[0])
    reviewers = {given.reviewer for given in (*context, *verdicts.values())}
    if len(stretch) < STRETCH or len(reviewers) > 1:
        return None
    before, after = (sorted(o.judged for o in part) for part in (context, verdicts.values()))
    if before[-1] > after[0] or after[-1] - before[0] > _LONGEST_SITTING:
        return None
    return _JudgedStretch(reviewers.pop(), after[-1], verdicts)
