"""What the figures would look like under another budget."""

import numpy as np

from scalstream.estimation.cells import unpack
from scalstream.estimation.curve import Curve
from scalstream.estimation.evidence import Census
from scalstream.estimation.figures import Figures, figures_from
from scalstream.estimation.posterior import Floats
from scalstream.sampling.inclusion import FLOOR_SHARE, Inclusion
from scalstream.sampling.sampled import IN_A_CAMPAIGN

_DRAWS = 300
_FACTORS = (2, 4, 8, 16, 32, 64)


def expected_curve(census: Census, truth: Floats, label_share: float) -> tuple[Curve, Floats]:
    """With each row's labels, if its chance were `truth` and its sample turned out as expected."""
    inclusion = Inclusion.spending(label_share, FLOOR_SHARE * label_share)
    labelled = census.documents * inclusion.by_rank[unpack(census.cells)[0]]
    return Curve.fit(census, labelled * truth, labelled), labelled


def rehearse(
    census: Census, truth: Floats, label_share: float, random: np.random.Generator
) -> Figures:
    """The figures that the expected curve would give."""
    curve, labelled = expected_curve(census, truth, label_share)
    chances = curve.chances(curve.draw(_DRAWS, random)).by_row
    unlabelled = (census.documents - labelled + random.random(len(labelled))).astype(np.int64)
    relevant = (labelled * truth)[:, None] + random.binomial(unlabelled[:, None], chances)
    sides = relevant[census.alerted].sum(axis=0), relevant[~census.alerted].sum(axis=0)
    return figures_from(census, *sides)


def factor_needed(
    census: Census, curve: Curve, labels: int, random: np.random.Generator
) -> int | None:
    """For a recall that is dominated by the prior: how many times the labels would end that."""
    # Which campaign a row is in makes no difference here, and there may be thousands.
    cells = census.cells % (2 * IN_A_CAMPAIGN)
    _, rows, kind_of = np.unique(census.ages * 2 * IN_A_CAMPAIGN + cells, True, True)
    truth, documents = curve.likeliest[rows], np.bincount(kind_of, census.documents).astype(float)
    census = Census(census.ages[rows], cells[rows], documents, earlier_ranker=census.earlier_ranker)
    for factor in _FACTORS:
        share = min(factor * labels / census.documents.sum(), 1)
        if not rehearse(census, truth, share, random).prior_dominated:
            return factor
    return None


def budget_advice(census: Census, labels: int, factor: int | None) -> str:
    opening = "The labels are too few to pin recall down."
    if factor is None:
        return f"{opening} Even {_FACTORS[-1]} times as many would not; try a longer window."
    needed = float(f"{min(factor * labels, census.documents.sum()):.2g}")
    return f"{opening} That would take about {needed:,.0f} a window, not {labels:,}."
