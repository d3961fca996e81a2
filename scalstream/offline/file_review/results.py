"""What a review of one file leaves behind: a ranked table and a report."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from scalstream.messages import Estimate
from scalstream.offline.file_review.plan import RANKED_NAME, REPORT_NAME
from scalstream.offline.file_review.review import FileReview
from scalstream.report.document import Gain, render_report
from scalstream.report.words import percent
from scalstream.scal.conclusion import conclude
from scalstream.scal.state import AuditState
from scalstream.transport.tables.writing import Cell, replacing, write_csv

_ADDED_COLUMNS = ("rank", "above_threshold", "score", "verdict")
_VERDICTS = {True: "relevant", False: "not_relevant", None: "skip"}


class Results(NamedTuple):
    """A review's figures, and the files that it wrote."""

    estimate: Estimate
    above_threshold: int
    ranked: Path
    report: Path


def write_results(review: FileReview, folder: Path) -> Results:
    state, corpus, plan, table = review.state, review.corpus, review.plan, review.documents.table
    result = conclude(state, corpus, plan.target, on_audited=True)
    now = datetime.now(UTC)
    estimate = Estimate(
        id=plan.digest[:32],
        time=now,
        watch=plan.query,
        watch_revision=1,
        kind="audit",
        documents_seen=len(corpus),
        documents=len(corpus),
        window_start=now,
        window_end=now,
        prevalence=result.prevalence,
        recall=result.recall,
        precision=result.precision,
        withheld=result.withheld,
        warnings=result.warnings,
        audit=result.details,
    )
    scores = corpus.scores(result.classifier.model)[corpus.text_of]
    verdicts = {corpus.text_of[at]: given.relevant for at, given in state.answers.items()}
    above = scores >= result.classifier.threshold
    for at, text in enumerate(corpus.text_of):
        # A person's verdict outranks the classifier's.
        if (verdict := verdicts.get(text)) is not None:
            above[at] = verdict
    results = Results(estimate, int(above.sum()), folder / RANKED_NAME, folder / REPORT_NAME)
    # The user's own columns keep their names.
    added = [name if table.find(name) is None else f"scalstream_{name}" for name in _ADDED_COLUMNS]
    write_csv(results.ranked, added + table.columns, _ranked_rows(review, scores, above))
    facts = {
        "File": Path(table.source).name,
        "Rows without text, left out": f"{len(table.rows) - len(corpus):,}",
        "Distinct texts": f"{len(corpus.copies):,}",
        "Guidance": plan.guidance or "none beyond the query",
        "Target": "the best F1" if plan.target == "f1" else f"{percent(plan.target)} recall",
        "Seed": plan.seed,
        "Date": f"{now:%Y-%m-%d}",
    }
    page = render_report(
        f"Review of {Path(table.source).name}",
        [estimate],
        note=f"{results.ranked.name} lists the documents from most to least likely. "
        f"Above the threshold: {results.above_threshold:,}. There your verdicts overrule the "
        "classifier; recall and precision here are those of the classifier alone.",
        facts=facts,
        gains={estimate.watch: _gain(state)},
    )
    with replacing(results.report) as report:
        report.write(page)
    return results


def _ranked_rows(
    review: FileReview, scores: NDArray[np.float32], above: NDArray[np.bool_]
) -> Iterator[list[Cell]]:
    documents, text_of = review.documents, review.corpus.text_of
    verdicts = {
        text_of[at]: _VERDICTS[given.relevant] for at, given in review.state.answers.items()
    }
    for rank, at in enumerate(np.lexsort((-scores, ~above)).tolist(), 1):
        score, cells = round(float(expit(scores[at])), 5), documents.table.rows[documents.rows[at]]
        yield [rank, "yes" if above[at] else "no", score, verdicts.get(text_of[at]), *cells]
    for row in sorted(set(range(len(documents.table.rows))) - set(documents.rows)):
        yield [None, "no", None, None, *documents.table.rows[row]]


def _gain(state: AuditState) -> Gain:
    found = [sum(bool(answer.relevant) for answer in past.answers) for past in state.history]
    asked = [len(past.asked) for past in state.history]
    return Gain(np.cumsum(asked).tolist(), np.cumsum(found).tolist())
