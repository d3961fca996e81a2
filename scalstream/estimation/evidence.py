"""All that is known of one watch's window, arranged for the curve."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scalstream.estimation.cells import LOW_PRIORITY, Integers, campaign_of, unpack
from scalstream.estimation.posterior import Floats
from scalstream.sampling.ranks import RANK_BINS

_NEIGHBOURING_RANKS = 4


@dataclass(frozen=True)
class Sightings:
    """Arrivals of texts that people were asked about: one entry for each text and row."""

    rows: Integers
    texts: Integers
    copies: Floats
    variances: Floats
    """Of `copies`. Those that came before the request are estimated from the reservoir."""
    drawn: NDArray[np.bool_]
    """One of these copies was drawn by its key, which makes the text a sample of its row."""


class Outcome(IntEnum):
    """Of a question to a machine judge. The numbers are stored."""

    NO = 0
    YES = 1
    DECLINED = 2
    """It skipped the text, or gave no usable reply. Models do that more with harmful texts."""


@dataclass(frozen=True)
class MachineEvidence:
    """What a machine judge has said. It has one outcome for a text, in one arrival's row."""

    counts: Floats
    """By outcome and row."""
    fair_counts: Floats
    """The same, with a heavy document counted less by as much as it was likelier to be asked."""
    raised: Floats
    """By row, those of its yeses that made a low alert high."""
    outcomes: Integers
    """For each text that people were asked about, or -1."""
    rows: Integers
    was_raised: NDArray[np.bool_]
    """For each of those texts too."""


@dataclass(frozen=True)
class RowDraws:
    """Draws of each row's chance. Campaigns can make a great many rows, so rows share draws."""

    shared: Floats
    """A column for each draw."""
    of_row: Integers
    """Rows that share have the same alert decision and priority."""

    @classmethod
    def of(cls, chances: Floats) -> "RowDraws":
        return cls(chances, np.arange(len(chances)))

    @cached_property
    def by_row(self) -> Floats:
        return self.shared[self.of_row]

    def pooled(self, amounts: Floats | NDArray[np.bool_]) -> Floats:
        """From an amount for each row to one for each row of `shared`."""
        return np.bincount(self.of_row, amounts, len(self.shared)).astype(np.float64)


@dataclass(frozen=True)
class Census:
    """How many arrivals each row holds. A row is a cell in one slice."""

    ages: Integers
    """Each row's slice, counted back from the newest."""
    cells: Integers
    documents: Floats
    earlier_ranker: tuple[int, ...] = field(default=(), kw_only=True)
    """The ages of the slices that were scored, wholly or in part, by another ranker."""

    @cached_property
    def alerted(self) -> NDArray[np.bool_]:
        return unpack(self.cells)[2]

    @cached_property
    def high(self) -> NDArray[np.bool_]:
        high: NDArray[np.bool_] = self.alerted & (self.cells & LOW_PRIORITY == 0)
        return high

    @cached_property
    def campaigns(self) -> Integers:
        """Each row's, or 0."""
        return campaign_of(self.cells)

    @property
    def distinct(self) -> Floats:
        """The arrivals in each row, less campaigns, and with a text's known copies as one."""
        distinct: Floats = self.documents * (self.campaigns == 0)
        return distinct


@dataclass(frozen=True)
class Evidence(Census):
    sightings: Sightings
    verdicts: Floats
    """For each text, the chance that it is relevant by the verdicts so far; NaN without any."""
    chances: Floats
    """For each text, the π under which it was drawn."""
    rechecks: tuple[int, int] = (0, 0)
    """Of the further opinions on relevant texts, how many overlooked it, and how many there are."""
    machine: MachineEvidence | None = None

    @cached_property
    def copies(self) -> Floats:
        """For each text."""
        return self.by_text(self.sightings.copies)

    @property
    def distinct(self) -> Floats:
        seen = self.sightings
        repeats = seen.copies * (1 - 1 / self.copies[seen.texts].clip(1))
        return (super().distinct - self.by_row(seen.rows, repeats)).clip(0)

    @cached_property
    def apart(self) -> NDArray[np.bool_]:
        """The texts that are counted one by one: those with a verdict, or with copies."""
        apart: NDArray[np.bool_] = ~np.isnan(self.verdicts) | (self.copies > 1)
        return apart

    @cached_property
    def unlabelled(self) -> Floats:
        """The other arrivals of each row."""
        seen = self.sightings
        counted = self.by_row(seen.rows, seen.copies * self.apart[seen.texts])
        return (self.documents - counted).clip(0).round()

    @property
    def relevant_drawn(self) -> int:
        return int((self.verdicts[self.sightings.texts[self.sightings.drawn]] > 0.5).sum())

    @cached_property
    def labels(self) -> tuple[Floats, Floats]:
        return self.labels_among(np.ones(len(self.verdicts), bool))

    def labels_among(self, among: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Each row's relevant and labelled texts, scaled to Kish's effective sample size.

        A text stands for its copies over the chance that any of them is drawn, less the copies
        themselves, which are counted exactly. So a flood weighs no more than a certain draw.

        The curve accounts for π's fall with rank, but not for its swings with the budget, which
        follow bursts. Weights undo those among neighbouring rows, as one row holds too few labels.
        Labels in campaigns are left out: they say little of other documents.
        """
        seen = self.sightings
        answered = among & ~np.isnan(self.verdicts)
        observed = seen.drawn & answered[seen.texts] & (self.campaigns[seen.rows] == 0)
        rows, texts = seen.rows[observed], seen.texts[observed]
        chances = 1 - (1 - self.chances[texts]) ** self.copies[texts]
        weights = self.copies[texts] * (1 / chances - 1) + 1
        if len(rows):
            rank_bins = unpack(self.cells[rows])[0]
            weights *= (
                np.bincount(rank_bins)[rank_bins] / np.bincount(rank_bins, weights)[rank_bins]
            )
            groups = self.ages[rows] * RANK_BINS + rank_bins // _NEIGHBOURING_RANKS
            totals, squares = (np.bincount(groups, weights**power)[groups] for power in (1, 2))
            weights *= totals / squares
        return self.by_row(rows, weights * self.verdicts[texts]), self.by_row(rows, weights)

    def by_text(self, values: Floats) -> Floats:
        return np.bincount(self.sightings.texts, values, len(self.verdicts)).astype(np.float64)

    def by_row(self, rows: Integers, values: Floats) -> Floats:
        return np.bincount(rows, values, len(self.cells)).astype(np.float64)
