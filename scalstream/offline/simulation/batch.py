"""One audit of a labelled corpus for each watch, with a simulated reviewer who never errs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from scalstream.config.engine import Budget, Watch
from scalstream.learning.embeddings import Encoder, embedded
from scalstream.messages import Alert, Estimate, LabelRequest, Message, Model
from scalstream.offline.simulation.baselines import Baseline, baseline_classifier, baseline_rounds
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.report.document import Gain, render_report
from scalstream.report.words import percent
from scalstream.scal.conclusion import FEWEST_TO_LEARN_FROM, Estimator, check_goal, conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.paper import Target
from scalstream.scal.result import Classifier
from scalstream.scal.run import audit_states, random_keys
from scalstream.scal.schedule import label_count

Method = Literal["scal"] | Baseline


@dataclass(frozen=True)
class BatchOptions:
    """The options of `scalstream batch`."""

    subsample: int = 30
    target: Target = 0.9
    confident: bool = False
    estimator: Estimator = "curve"
    method: Method = "scal"
    seed: int = 0
    encoder: Encoder | None = None

    def __post_init__(self) -> None:
        check_goal(self.target, self.confident, self.estimator)
        if self.subsample < 1:
            raise ValueError(f"subsample must be at least 1, not {self.subsample}")
        if self.method not in ("scal", "cal", "sal", "spl"):
            raise ValueError(f"method must be scal, cal, sal or spl, not {self.method!r}")
        if self.method != "scal" and (self.confident or self.estimator == "paper"):
            raise ValueError(f"{self.method} estimates nothing: confident and estimator need scal")


class GainCurve(Model):
    """What the reviewer had seen after each round."""

    watch: str
    method: Method
    labels: list[int]
    found: list[int]
    """The relevant verdicts among them."""


@dataclass(frozen=True)
class WatchOutcome:
    """The messages and the gain curve of one watch's audit."""

    requests: list[LabelRequest]
    alerts: list[Alert]
    estimate: Estimate
    gain: GainCurve

    @property
    def messages(self) -> list[Message]:
        return [*self.requests, *self.alerts, self.estimate]


def run_batch(
    documents: Sequence[LabelledDocument],
    watches: Sequence[Watch],
    options: BatchOptions,
    apply_to: Sequence[LabelledDocument] | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Iterator[WatchOutcome]:
    """Audit `documents` for each watch in turn, and alert on `apply_to`, or else on them.

    Recall and precision describe the documents themselves, or with `apply_to`, new ones like them.
    `on_progress` is given the share of the work that is done.
    """
    if not documents:
        raise ValueError("the corpus holds no documents")
    batch = _BatchRun(documents, apply_to, options, watches[0].query)
    for number, watch in enumerate(watches):
        yield batch.outcome(watch, partial(_progress, on_progress, number, len(watches)))
        on_progress((number + 1) / len(watches))


def batch_report(
    corpus_name: str,
    applied_name: str | None,
    watches: Sequence[Watch],
    options: BatchOptions,
    summaries: Sequence[tuple[Estimate, GainCurve]],
) -> str:
    """The run as one HTML page. It shows no truth, which only the reviewer may read."""
    target = "the best F1" if options.target == "f1" else f"{percent(options.target)} recall"
    facts: dict[str, object] = {
        "Audited": corpus_name,
        "Classified": applied_name or corpus_name,
        "Method": options.method,
        "Target": f"{target}, as the lower bound" if options.confident else target,
        "Encoder": options.encoder.name if options.encoder else "none",
        "Seed": options.seed,
    }
    note = "A simulated reviewer answered each request from the file's own labels."
    if options.method == "scal":
        facts["Estimator"] = options.estimator
    if options.estimator == "paper":
        note += " The figures are Algorithm 2's as published: no curve was used for them."
    return render_report(
        f"Audit of {corpus_name}",
        [estimate for estimate, _ in summaries],
        note=note,
        facts=facts,
        queries={watch.name: watch.query for watch in watches},
        gains={gain.watch: Gain(gain.labels, gain.found) for _, gain in summaries},
    )


def _progress(on_progress: Callable[[float], None], done: int, total: int, share: float) -> None:
    on_progress((done + min(share, 1)) / total)


class _BatchRun:
    """What all watches share: the tokenised documents, and a clock that stands at their end."""

    def __init__(
        self,
        documents: Sequence[LabelledDocument],
        apply_to: Sequence[LabelledDocument] | None,
        options: BatchOptions,
        any_query: str,
    ) -> None:
        self._documents, self._options, self._on_audited = documents, options, apply_to is None
        keys = random_keys(len(documents), options.seed)
        audited = embedded([each.document for each in documents], options.encoder)
        self._corpus = AuditCorpus(audited, keys, [any_query], options.encoder)
        self._planned_labels = label_count(len(self._corpus.copies), options.subsample)
        self._applied = documents if apply_to is None else apply_to
        applied = audited if apply_to is None else [each.document for each in apply_to]
        self._features = self._corpus.ranker.features(embedded(applied, options.encoder))
        times = [document.time for document in documents if document.time is not None] or [0.0]
        self._start = datetime.fromtimestamp(min(times), UTC)
        self._end = datetime.fromtimestamp(max(times), UTC)

    def outcome(self, watch: Watch, on_progress: Callable[[float], None]) -> WatchOutcome:
        requests: list[LabelRequest] = []
        verdicts: list[bool] = []

        def review(position: int) -> bool:
            requests.append(self._request(watch, position))
            verdicts.append(watch.name in self._documents[position].topics)
            on_progress(len(requests) / self._planned_labels)
            return verdicts[-1]

        corpus = self._corpus.with_seeds([watch.query, *watch.examples])
        learn = self._audit if self._options.method == "scal" else self._baseline
        classifier, round_sizes, figures = learn(corpus, review)
        labels = np.cumsum(round_sizes)
        gain = GainCurve(
            watch=watch.name,
            method=self._options.method,
            labels=labels.tolist(),
            found=np.cumsum(verdicts)[labels - 1].tolist(),
        )
        estimate = Estimate(
            **self._header(watch, "estimate", 0),
            kind="audit",
            documents_seen=len(corpus),
            documents=len(corpus),
            window_start=self._start,
            window_end=self._end,
            **figures,
        )
        provisional = sum(verdicts) < FEWEST_TO_LEARN_FROM
        return WatchOutcome(requests, self._alerts(watch, classifier, provisional), estimate, gain)

    def _audit(
        self, corpus: AuditCorpus, review: Callable[[int], bool]
    ) -> tuple[Classifier, list[int], dict[str, Any]]:
        options = self._options
        *_, state = audit_states(corpus, review, options.subsample, options.seed)
        result = conclude(
            state,
            corpus,
            options.target,
            confident=options.confident,
            estimator=options.estimator,
            on_audited=self._on_audited,
        )
        figures = {
            "prevalence": result.prevalence,
            "recall": result.recall,
            "precision": result.precision,
            "withheld": result.withheld,
            "warnings": result.warnings,
            "audit": result.details,
        }
        return result.classifier, [len(past.asked) for past in state.history], figures

    def _baseline(
        self, corpus: AuditCorpus, review: Callable[[int], bool]
    ) -> tuple[Classifier, list[int], dict[str, Any]]:
        method, random = self._options.method, np.random.default_rng(self._options.seed % 2**64)
        assert method != "scal"
        rounds = list(baseline_rounds(method, corpus, review, self._planned_labels, random))
        answers = {at: verdict for given in rounds for at, verdict in given.items()}
        figures = dict.fromkeys(("prevalence", "recall", "precision")) | {
            "withheld": f"{method} only trains a classifier; scal estimates too"
        }
        classifier = baseline_classifier(corpus, answers, self._options.target, random)
        return classifier, [len(given) for given in rounds], figures

    def _request(self, watch: Watch, position: int) -> LabelRequest:
        return LabelRequest(
            **self._header(watch, "request", position),
            document_id=self._documents[position].id,
            text=self._documents[position].text,
            expires_at=self._end + Budget().request_expiry,
            guidance=watch.guidance or watch.query,
        )

    def _alerts(self, watch: Watch, classifier: Classifier, provisional: bool) -> list[Alert]:
        scores = classifier.score_features(self._features)
        return [
            Alert(
                **self._header(watch, "alert", position),
                document_id=self._applied[position].id,
                group_id=f"{self._features.fingerprints[position]:016x}",
                score=float(expit(scores[position])),
                provisional=provisional,
                trigger="score",
                text=self._applied[position].text,
            )
            for position in np.flatnonzero(scores >= classifier.threshold).tolist()
        ]

    def _header(self, watch: Watch, kind: str, position: int) -> dict[str, Any]:
        subject = repr((self._options.seed, watch.name, kind, position))
        return {
            "id": hashlib.blake2b(subject.encode(), digest_size=16).hexdigest(),
            "time": self._end,
            "watch": watch.name,
            "watch_revision": 1,
        }
