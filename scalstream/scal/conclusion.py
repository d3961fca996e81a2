"""Steps 19 and 20 of Algorithm 2: the final classifier, its threshold and the estimates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scalstream.messages import AuditDetails, Interval
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.curve import estimate_by_curve
from scalstream.scal.paper import Target, estimate_as_published, paper_figures
from scalstream.scal.result import AuditFigures, AuditOutcome, Classifier
from scalstream.scal.sample import Sample
from scalstream.scal.state import Answer, AuditState
from scalstream.scal.training import held_out_scores, train, verdicts_by_text

Estimator = Literal["curve", "paper"]

FEWEST_TO_LEARN_FROM = 20


def check_goal(target: Target, confident: bool = False, estimator: Estimator = "curve") -> None:
    """Raise ValueError for arguments that `conclude` would refuse, before any label is spent."""
    if target != "f1" and not (isinstance(target, float) and 0 < target < 1):
        raise ValueError(f'target must be a recall between 0 and 1, or "f1", not {target!r}')
    if estimator not in ("curve", "paper"):
        raise ValueError(f'estimator must be "curve" or "paper", not {estimator!r}')
    if confident and (target == "f1" or estimator == "paper"):
        raise ValueError("confident needs a recall target and the curve estimator")


def conclude(
    state: AuditState,
    corpus: AuditCorpus,
    target: Target,
    *,
    confident: bool = False,
    estimator: Estimator = "curve",
    alerted: ArrayLike | None = None,
    corrected: Mapping[int, bool] | None = None,
    on_audited: bool = False,
) -> AuditOutcome:
    """Sum up a finished audit.

    `confident` holds recall's lower bound at the target, rather than its expected value.
    `alerted` has a decision for each document, made without the audit; its recall is estimated.
    `corrected` replaces verdicts, by position. Positions that were never asked about are ignored.
    `on_audited` aims at, and describes, the audited documents themselves rather than new ones.
    """
    check_goal(target, confident, estimator)
    if not state.finished:
        raise ValueError("the audit is not finished")
    alerted_copies = None if alerted is None else _alerted_copies(corpus, alerted)
    answers = state.answers
    for position in answers.keys() & (corrected := corrected or {}):
        answers[position] = answers[position]._replace(relevant=bool(corrected[position]))
    sample, random = Sample.of(state, corpus, answers), state.random()
    verdicts = verdicts_by_text(corpus, answers)
    model = train(corpus, verdicts)  # step 19

    withheld = None
    if not verdicts:
        figures, withheld = AuditFigures(), "no request was answered"
    elif not sample.relevant.any():
        figures = AuditFigures(prevalence=Interval(value=0, low=0, high=_upper_bound(sample)))
        withheld = "nothing relevant was found, so recall and precision are unknown"
    else:
        figures = AuditFigures()
        if estimator == "curve" or alerted_copies is not None:
            figures = estimate_by_curve(
                sample,
                held_out_scores(corpus, verdicts, model, random),
                target,
                random,
                confident=confident,
                alerted_copies=alerted_copies,
                audited_scores=corpus.scores(model) if on_audited else None,
            )
        if estimator == "paper":
            published = estimate_as_published(sample, corpus.scores(model), target, random)
            figures = replace(published, live_recall=figures.live_recall)
    return AuditOutcome(
        prevalence=figures.prevalence,
        recall=figures.recall,
        precision=figures.precision,
        live_recall=figures.live_recall,
        details=_details(state, sample, answers, target, figures.prevalence),
        warnings=_warnings(sample),
        withheld=withheld,
        classifier=Classifier(model, corpus.ranker, figures.threshold, corpus.encoder),
    )


def _alerted_copies(corpus: AuditCorpus, alerted: ArrayLike) -> NDArray[np.int64]:
    decisions = np.asarray(alerted, bool)
    if decisions.shape != (len(corpus),):
        raise ValueError(f"{len(corpus)} documents need as many decisions, not {decisions.size}")
    return np.bincount(corpus.text_of[decisions], minlength=len(corpus.copies))


def _upper_bound(sample: Sample) -> float:
    """The prevalence that a sample without a relevant text rules out with 95% confidence.

    It takes no credit for the ranking. It rests on the uniform round or, if there was none, on
    the batch that was sampled most thinly.
    """
    unlabelled = sample.copies[~sample.labelled].sum() / sample.copies.sum()
    if (sample.asked & ~sample.ranked).any() and not sample.asked[~sample.ranked].all():
        draws = (sample.labelled & ~sample.ranked).sum()
        return float(unlabelled * (1 - 0.05 ** (1 / draws) if draws else 1))
    thinnest = (sample.by_batch(sample.labelled) / np.bincount(sample.batches).clip(1)).min()
    hidden = -np.log(0.05) / thinnest / len(sample.copies) if thinnest else 1
    return float(min(unlabelled, hidden))


def _details(
    state: AuditState,
    sample: Sample,
    answers: Mapping[int, Answer],
    target: Target,
    prevalence: Interval | None,
) -> AuditDetails:
    unanswered = int((sample.asked & ~sample.labelled).sum())
    return AuditDetails(
        outcome="complete" if sample.relevant.any() else "nothing_found",
        rounds=state.rounds,
        subsample=state.subsample,
        labels=len(answers),
        labels_in_hand=sum(answer.in_hand for answer in answers.values()),
        unanswered=unanswered,
        prevalence_if_unanswered=_range_for_unanswered(sample, prevalence) if unanswered else None,
        paper=paper_figures(sample, target),
    )


def _range_for_unanswered(sample: Sample, prevalence: Interval | None) -> tuple[float, float]:
    """Prevalence if none or all of the unanswered are relevant, widened to hold the estimate."""
    shares = sample.design_weights * sample.copies / sample.copies.sum()
    if_none = float(shares[sample.relevant].sum())
    if_all = if_none + float(shares[sample.asked & ~sample.labelled].sum())
    value = prevalence.value if prevalence else if_none
    return min(if_none, value, 1.0), min(max(if_all, value), 1.0)


def _warnings(sample: Sample) -> list[str]:
    warnings = []
    found, asked, answered = sample.relevant.sum(), sample.asked.sum(), sample.labelled.sum()
    if 0 < found < FEWEST_TO_LEARN_FROM:
        warnings.append(
            f"relevant texts found: {found}, too few to learn from; audit more documents"
        )
    if answered < 0.9 * asked:
        warnings.append(
            f"{asked - answered} of {asked} requests went unanswered; "
            "the figures assume that they are like the answered ones"
        )
    return warnings
