"""The score from which a watch alerts, and what a score says of an arrival."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scalstream.engine.labelling.watch_cases import FEWEST_RELEVANT, AllCases
from scalstream.engine.models.watch_model import WatchModel
from scalstream.engine.screening.alerts import AlertHeader
from scalstream.engine.state.context import Context
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.estimation.calibration import Calibration
from scalstream.estimation.threshold import Outlook
from scalstream.sampling.inclusion import BY_RANK, Focus, scale_for
from scalstream.sampling.ranks import RANK_CENTRES

_MOST_PROVISIONAL_SHARE = 0.01
_PROVISIONAL_PATIENCE = 100
_ALIKE = 0.5
"""In log odds. A day that differs less than this from the window is an ordinary one."""


@dataclass(slots=True)
class _Aim:
    """What a watch's last fit with enough relevant draws said of its threshold."""

    outlook: Outlook | None = None


class Thresholds:
    """Owns the share of the stream that each watch aims to alert on."""

    def __init__(self, context: Context, cases: AllCases) -> None:
        self._cases, self._aims = cases, context.records.part("ledger", _Aim)

    def outlook(self, watch: RegisteredWatch) -> Outlook | None:
        return self._aims[watch.number].outlook

    def set_outlook(self, watch: RegisteredWatch, outlook: Outlook) -> None:
        self._aims[watch.number].outlook = outlook

    def alert_share(self, watch: RegisteredWatch) -> float:
        return outlook.rank if (outlook := self.outlook(watch)) else 0

    def is_provisional(self, watch: RegisteredWatch) -> bool:
        found = len(self._cases[watch.number].labelled[True])
        return self.outlook(watch) is None or found < FEWEST_RELEVANT

    def header(self, watch: RegisteredWatch) -> AlertHeader:
        name, provisional = watch.settings.name, self.is_provisional(watch)
        return AlertHeader(watch.number, name, watch.revision, provisional)

    def focus(self, watch: RegisteredWatch) -> Focus:
        outlook = self.outlook(watch)
        return Focus.on_doubt(expit(outlook.log_odds)) if outlook and outlook.log_odds else BY_RANK

    def calibration(self, watch: RegisteredWatch, model: WatchModel) -> Calibration:
        outlook, scores = self.outlook(watch), model.table.score_at(RANK_CENTRES)
        known = np.isfinite(scores)
        if not (outlook and outlook.log_odds and known.any()):
            return Calibration.from_scores_alone()
        return Calibration.through(scores[known], np.array(outlook.log_odds)[known])

    def high_score(self, watch: RegisteredWatch, model: WatchModel, share: float) -> float:
        """The score that this share of the window's arrivals would reach, by their chances."""
        if share >= 1:
            return -math.inf
        if not ((outlook := self.outlook(watch)) and outlook.window_log_odds):
            return float(model.table.score_at(share))
        odds = np.interp(-np.log(max(share, 1e-12)), -np.log(RANK_CENTRES), outlook.window_log_odds)
        calibration, by_rank = self.calibration(watch, model), float(model.table.score_at(share))
        # Above even odds the curve is too flat to tell a quiet day from another.
        lowest = calibration.score_at(min(float(odds) - _ALIKE, 0))
        return min(max(by_rank, lowest), calibration.score_at(float(odds) + _ALIKE))

    def score(self, watch: RegisteredWatch, model: WatchModel, label_share: float) -> float:
        settings, threshold = watch.settings, model.threshold
        found, dismissed = map(len, self._cases[watch.number].labelled.values())
        if self.is_provisional(watch):
            # No more alerts than people label at the top, and ever fewer while they find nothing.
            hope = min((1 + found) * _PROVISIONAL_PATIENCE / (_PROVISIONAL_PATIENCE + dismissed), 1)
            share = hope * min(scale_for(label_share), _MOST_PROVISIONAL_SHARE)
            # With examples of both kinds, the model's even odds are a better line than nearness.
            taught = min(len(settings.examples), len(settings.counterexamples)) >= FEWEST_RELEVANT
            near = max(model.near_seeds, 0.0) if taught else model.near_seeds
            threshold = min(float(model.table.score_at(share)), near)
        fewest = min(found + len(settings.examples), dismissed + len(settings.counterexamples))
        if (
            fewest >= FEWEST_RELEVANT
            and settings.target != "f1"
            and not settings.max_alerts_per_day
        ):
            return min(threshold, 0.0)  # whatever is likelier relevant than not
        return threshold
