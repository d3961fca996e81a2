"""Keeps the models current: a step for each label as it lands, and a full refit now and then."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, ClassVar

import numpy as np

from scalstream.engine.labelling.cases import Case, Score
from scalstream.engine.labelling.verdicts import VerdictEffect
from scalstream.engine.labelling.watch_cases import MOST_IN_TRAINING, AllCases
from scalstream.engine.models.background import Background, BackgroundJob
from scalstream.engine.models.watch_model import WatchModel
from scalstream.engine.screening.digest import WatchDigest
from scalstream.engine.state.context import Context
from scalstream.engine.state.failures import JobKind
from scalstream.engine.stream.sample import WindowSample
from scalstream.engine.watches.registry import RegisteredWatch, WatchRegistry
from scalstream.learning.embeddings import embedded
from scalstream.learning.features import DocumentFeatures
from scalstream.learning.online import OnlineModel, new_learner
from scalstream.learning.ranker import Ranker
from scalstream.learning.solver import LinearModel
from scalstream.learning.training import PRESUMED, TrainingSet
from scalstream.sampling.window import SLICES
from scalstream.text.counts import fingerprints_of
from scalstream.text.document import Document, DocumentColumns, as_documents

_BACKGROUND = 10_000
_GROWTH_BETWEEN_REFITS = 1.1
_FEW_LABELS = 3000
_MOST_STEPS_AT_ONCE = 500
_SHORTEST_RANK_MEMORY = 2000
_ADOPTED_AT_ONCE = 8
"""Scored together for speed. Each is in memory twice meanwhile."""


@dataclass(frozen=True)
class RefitJob:
    """Fits some watches' models from scratch."""

    kind: ClassVar[JobKind] = "refit"

    ranker: Ranker
    sets: list[TrainingSet]

    def run(self, cache: dict[str, Any]) -> list[LinearModel]:
        return [training.fit(self.ranker) for training in self.sets]

    def only(self, place: int) -> "RefitJob":
        return RefitJob(self.ranker, [self.sets[place]])


@dataclass
class _Training:
    """How far one watch's model has come."""

    model: WatchModel | None = None
    unlearned: list[Case] = field(default_factory=list)
    since_refit_began: list[Case] = field(default_factory=list)
    fitted_labels: int = 0
    refit_wanted: bool = False
    seeds: tuple[list[Document], list[Document]] | None = None
    """Relevant and not, with their embeddings."""


class Trainer:
    """Owns the ranker and each watch's model. A model is brought up to date whenever it is read."""

    def __init__(
        self,
        context: Context,
        watches: WatchRegistry,
        sample: WindowSample,
        cases: AllCases,
        alert_share: Callable[[RegisteredWatch], float],
    ) -> None:
        self._context, self._watches, self._sample = context, watches, sample
        self._cases, self._alert_share = cases, alert_share
        self._training: dict[RegisteredWatch, _Training] = defaultdict(_Training)
        self._background: Background | None = None
        self._background_position = 0
        self._refitting = False
        new_learner()  # now, and not while alerts wait for the first label's step

    def ranker(self, arriving: Sequence[Document] = ()) -> Ranker | None:
        """The first is made from the reservoir and what is `arriving`, once there is a text."""
        if self._background is None and (arriving or self._has_documents()):
            job = self._background_job(arriving)
            self._background = Background(job.documents, *job.run({}))
        return self._background.ranker if self._background else None

    def background(self) -> Background | None:
        return self._background if self.ranker() else None

    def examples(self, watch: RegisteredWatch) -> list[Document]:
        """With their embeddings."""
        return self._seeded(watch)[0][1:]

    def model(self, watch: RegisteredWatch) -> WatchModel:
        """It knows every label so far. There must be a ranker."""
        training, background = self._training[watch], self._background
        assert background
        if training.model is None:
            fitted = self._first_fit(watch, background)
            training.model = WatchModel(fitted, background, self._alert_share(watch))
            self._anchor(watch, training.model, background.ranker)
        elif training.unlearned:
            self._step(watch, training.model, training.unlearned)
            training.since_refit_began += training.unlearned if self._refitting else []
        training.unlearned = []
        return training.model

    def scores(self, watch: RegisteredWatch, documents: Sequence[Document]) -> list[Score]:
        if not documents or not (ranker := self.ranker(documents)):
            return []
        scores = ranker.scores(ranker.features(documents), [self.model(watch).online])
        return [Score(logit, ranker.name) for logit in scores[0].tolist()]

    def learn(self, effect: VerdictEffect) -> None:
        training, label = self._training[effect.watch], effect.case.training_label
        if label != effect.trained_as:
            # A step of gradient descent cannot be taken back.
            training.refit_wanted |= effect.trained_as is not None
            training.unlearned += [] if label is None else [effect.case]

    def add_ranks(self, watch: RegisteredWatch, digest: WatchDigest, share_covered: float) -> None:
        """Scores from before the last refit are on another scale, and are left out."""
        if self.ranker() and (model := self.model(watch)).online.intercept == digest.intercept:
            memory = max(share_covered * self._sample.window.documents / 3, _SHORTEST_RANK_MEMORY)
            model.table = model.table.updated(digest.histogram, memory)

    def aim(self, watch: RegisteredWatch, alert_share: float) -> None:
        self.model(watch).aim_at(alert_share)

    def reseed(self, watch: RegisteredWatch) -> None:
        self._training[watch].refit_wanted, self._training[watch].seeds = True, None

    def unlearn(self, watch: RegisteredWatch) -> None:
        """Have its model fitted again, since some of its labels are gone."""
        self._training[watch].refit_wanted = True

    def renew(self) -> None:
        """Have the ranker and all models made again, since their documents have changed."""
        self._background_position = 0

    def retire(self, watch: RegisteredWatch) -> None:
        self._training.pop(watch, None)

    def schedule(self) -> None:
        """Refit the watches whose labels have grown, or all of them if the ranker is stale."""
        watches = self._watches.live.values()
        if not self.ranker():
            return
        for watch in watches:
            self.model(watch)
        if self._refitting or not self._background:
            return
        if self._background_is_stale() and not self._context.jobs.failures.must_wait("refit", None):
            self._renew_background()
        else:
            self._refit(list(filter(self._has_outgrown_its_fit, watches)), self._background)

    def _renew_background(self) -> None:
        def refit_all(made: tuple[DocumentFeatures, Ranker], _: float) -> None:
            self._refitting, new = False, Background(job.documents, *made)
            self._refit(list(self._watches.live.values()), new)

        def try_later(_: float) -> None:
            self._refitting, self._background_position = False, 0

        self._refitting, job = True, self._background_job()
        self._context.jobs.submit(job, refit_all, on_failure=try_later)

    def _refit(self, due: list[RegisteredWatch], background: Background) -> None:
        jobs = self._context.jobs
        if tried := [watch for watch in due if not jobs.failures.must_wait("refit", watch.number)]:
            for watch in tried:
                self.model(watch)
                self._training[watch].since_refit_began = []
            self._refitting = True
            job = RefitJob(background.ranker, [self._training_set(w, background) for w in tried])

            def adopt(fits: list[LinearModel | None], _: float) -> None:
                by_watch = dict(zip(tried, fits, strict=True))
                self._adopt(due, [by_watch.get(watch) for watch in due], background)

            jobs.submit_shared(job, adopt, [watch.number for watch in tried])

    def _first_fit(self, watch: RegisteredWatch, background: Background) -> OnlineModel:
        """It is no job, since the stream waits for it. A fault must not stop every start."""
        training = self._training_set(watch, background)
        try:
            return OnlineModel.of(training.fit(background.ranker))
        except Exception as error:
            self._context.jobs.failures.note("refit", watch.number, type(error).__name__)
            self._training[watch].refit_wanted = True
            return training.rough_fit(background.ranker)

    def _adopt(
        self, due: list[RegisteredWatch], fits: list[LinearModel | None], new: Background
    ) -> None:
        old, self._background, self._refitting = self._background, new, False
        assert old
        models = ((w, self._training[w].model, fit) for w, fit in zip(due, fits, strict=True))
        changes = []
        for watch, model, fit in models:
            if model and not fit:  # the job failed, so its weights and its alerts stay as they are
                self._training[watch].refit_wanted = True
                self._training[watch].since_refit_began = []
            if model and (fit or new is not old):
                changes.append((watch, model, fit or model.online.sparse()))
        for at in range(0, len(changes), _ADOPTED_AT_ONCE):
            watches, present, fitted = zip(*changes[at : at + _ADOPTED_AT_ONCE], strict=True)
            refits = list(map(OnlineModel.of, fitted))
            before = old.ranker.scores(new.features, [model.online for model in present])
            after = new.ranker.scores(new.features, refits)
            for watch, model, *adopted in zip(watches, present, refits, before, after, strict=True):
                model.adopt(*adopted)
                self._anchor(watch, model, new.ranker)
                self._step(watch, model, self._training[watch].since_refit_began)
        for watch, training in self._training.items():
            training.since_refit_began = []
            if new is not old and watch not in due:  # it was added while the job ran
                training.model = None

    def _anchor(self, watch: RegisteredWatch, model: WatchModel, ranker: Ranker) -> None:
        model.anchor(model.online.score(ranker.rows(self._seeded(watch)[0])))

    def _step(self, watch: RegisteredWatch, model: WatchModel, new: list[Case]) -> None:
        """Each new label is followed by a past one of each kind, picked at random."""
        cases, steps = self._cases[watch.number], []
        random = self._context.random("replay", watch.number, cases.label_count)
        # More than that, as from an import, is left to the refit that it brings on.
        for case in [each for each in new if each.training_label is not None][
            -_MOST_STEPS_AT_ONCE:
        ]:
            kinds = zip(cases.labelled.values(), random.random(2).tolist(), strict=True)
            steps += [case, *(past[int(place * len(past))] for past, place in kinds if past)]
        if steps and (ranker := self.ranker()):
            rows = ranker.rows([case.document for case in steps])
            model.online = model.online.updated(rows, [bool(c.training_label) for c in steps])

    def _has_outgrown_its_fit(self, watch: RegisteredWatch) -> bool:
        training, labels = self._training[watch], self._cases[watch.number].label_count
        untrained = max(training.fitted_labels - MOST_IN_TRAINING, 0)
        fitted = training.fitted_labels - untrained
        return training.refit_wanted or labels - untrained > _GROWTH_BETWEEN_REFITS * fitted

    def _background_is_stale(self) -> bool:
        since = self._sample.documents_seen - self._background_position
        a_slice = max(self._sample.window.full_size / SLICES, _BACKGROUND / SLICES)
        due = since >= max(min(self._background_position, a_slice), 1)
        if due and self._background_position and since < SLICES * a_slice:
            due = self._has_news_for_a_refit()
        return due and self._has_documents()

    def _has_news_for_a_refit(self) -> bool:
        """A refit costs by its labels, so with many it waits for new ones, for up to a window."""
        watches = self._watches.live.values()
        are_few = all(self._training[watch].fitted_labels <= _FEW_LABELS for watch in watches)
        return are_few or any(map(self._has_outgrown_its_fit, watches))

    def _has_documents(self) -> bool:
        return bool(self._sample.reservoir.where(lambda table: ~table.in_campaign))

    def _background_job(self, arriving: Sequence[Document] = ()) -> BackgroundJob:
        self._background_position = self._sample.documents_seen + len(arriving)
        first, key = (
            DocumentColumns.of(arriving[:_BACKGROUND]),
            self._context.secret.fingerprint_key,
        )
        newest = self._sample.newest(_BACKGROUND - len(first))
        fingerprints = np.append(fingerprints_of(first.texts, key), newest.fingerprints)
        documents = DocumentColumns.joined([first, newest.documents()])
        return BackgroundJob.of(documents, fingerprints, self._context)

    def _seeded(self, watch: RegisteredWatch) -> tuple[list[Document], list[Document]]:
        training, settings, encoder = self._training[watch], watch.settings, self._context.encoder
        training.seeds = training.seeds or (
            embedded(as_documents([settings.query, *settings.examples]), encoder),
            embedded(as_documents(settings.counterexamples), encoder),
        )
        return training.seeds

    def _training_set(self, watch: RegisteredWatch, background: Background) -> TrainingSet:
        training, cases = self._training[watch], self._cases[watch.number]
        seeds, counterexamples = self._seeded(watch)
        training.fitted_labels, training.refit_wanted = cases.label_count, False
        latest = sorted(cases.in_training(), key=lambda case: case.number)
        random = self._context.random("presumed", watch.number, self._background_position)
        chosen = random.permutation(len(background.documents))[:PRESUMED]
        texts = background.features.fingerprints[chosen].tolist()
        presumed = background.documents[
            chosen[[t not in cases.by_fingerprint for t in texts]]
        ].rows()
        if (model := training.model) and self._background:
            # In a burst many of them are relevant, and would teach the model to miss it.
            scores = model.online.score(self._background.ranker.rows(presumed))
            presumed = list(compress(presumed, scores < model.near_seeds))
        return TrainingSet(
            seeds=seeds,
            presumed=counterexamples + presumed,
            labelled=DocumentColumns.of([case.document for case in latest]),
            relevant=[bool(case.training_label) for case in latest],
        )
