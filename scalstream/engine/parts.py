"""Builds the engine's parts, each from the records and the parts before it."""

from scalstream.engine.audits.frozen import FrozenNumbers
from scalstream.engine.audits.scheduler import AuditScheduler
from scalstream.engine.budget.labels import LabelBudget
from scalstream.engine.budget.machine import MachineBudget
from scalstream.engine.estimates.drift import DriftSignals
from scalstream.engine.estimates.estimator import StreamEstimator
from scalstream.engine.estimates.thresholds import Thresholds
from scalstream.engine.labelling.draws import StreamDraws
from scalstream.engine.labelling.probe_schedule import ProbeSchedule
from scalstream.engine.labelling.requests import LabelRequests
from scalstream.engine.labelling.reviewer_stats import ReviewerStats
from scalstream.engine.labelling.top_up import TopUp
from scalstream.engine.labelling.verdicts import Verdicts
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.machine.judge import MachineJudge
from scalstream.engine.machine.questions import Questions
from scalstream.engine.machine.track_record import TrackRecord
from scalstream.engine.models.backfill import Backfill
from scalstream.engine.models.cold_start import ColdStart
from scalstream.engine.models.trainer import Trainer
from scalstream.engine.state.context import Context
from scalstream.engine.stream.campaigns import Campaigns
from scalstream.engine.stream.rate import ArrivalRate
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.stream.tallies import Tallies
from scalstream.engine.watches.campaigns import WatchCampaigns
from scalstream.engine.watches.events import WatchEvents
from scalstream.engine.watches.priority import PriorityAllowance
from scalstream.engine.watches.quota import AlertQuota
from scalstream.engine.watches.registry import WatchRegistry


class Parts:
    """Every part, by name. Building them again from one context is a restart without the disk."""

    def __init__(self, context: Context) -> None:
        self.context = context
        frozen = FrozenNumbers(context)
        sample = self.sample = WindowSample(context, frozen.distinct)
        rate = self.rate = ArrivalRate(context, sample.window)
        tallies = self.tallies = Tallies(context)
        self.campaigns = Campaigns(context)
        watches = self.watches = WatchRegistry(context)
        quota = self.quota = AlertQuota(context)
        self.priority = PriorityAllowance(context, sample.window)
        self.watch_campaigns = WatchCampaigns(context)
        events = self.events = WatchEvents(context)
        budget = self.budget = LabelBudget(context, watches, sample.window, rate)
        cases = self.cases = AllCases(context, watches.all)
        stats = self.stats = ReviewerStats(context, cases)
        probes = self.probes = ProbeSchedule(context, watches, cases, stats)
        requests = self.requests = LabelRequests(context, watches, budget, cases, probes)
        self.verdicts = Verdicts(context, watches, sample, cases, requests, stats)
        draws = self.draws = StreamDraws(sample, tallies, cases, requests)
        questions = self.questions = Questions(context)
        track_record = self.track_record = TrackRecord(context)
        self.machine: MachineJudge | None = None
        if context.settings.machine:
            self.machine = MachineJudge(
                context, watches, budget, self.priority, quota, draws, questions, track_record,
                MachineBudget(context, watches, sample.window, rate),
            )  # fmt: skip
        self.top_up = TopUp(watches, sample, tallies, budget, cases, requests)
        thresholds = self.thresholds = Thresholds(context, cases)
        trainer = self.trainer = Trainer(context, watches, sample, cases, thresholds.alert_share)
        self.backfill = Backfill(context, watches, sample, cases, trainer)
        self.cold_start = ColdStart(context, watches, sample, budget, cases, requests, trainer)
        self.drift = DriftSignals(context)
        estimator = self.estimator = StreamEstimator(
            context, watches, sample, tallies, quota, cases, stats, trainer, thresholds, events,
            questions, track_record,
        )  # fmt: skip
        self.audits = AuditScheduler(
            context, watches, sample, frozen, rate, budget, cases, requests, trainer, estimator
        )
