"""The classifiers that an audit trains."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from scalstream.learning.solver import LinearModel, fit_logistic
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.state import Answer

PRESUMED_NEGATIVES = 100
_FOLDS = 10


def verdicts_by_text(corpus: AuditCorpus, answers: Mapping[int, Answer]) -> dict[int, bool]:
    return {
        int(corpus.text_of[position]): answer.relevant
        for position, answer in answers.items()
        if answer.relevant is not None
    }


def train_for_round(
    corpus: AuditCorpus,
    verdicts: Mapping[int, bool],
    unseen: NDArray[np.int64],
    random: np.random.Generator,
) -> LinearModel:
    """Steps 7 to 9: train with 100 random texts of U, presumed for now to be not relevant."""
    presumed = random.choice(unseen, min(PRESUMED_NEGATIVES, len(unseen)), replace=False)
    return train(corpus, {**verdicts, **dict.fromkeys(presumed.tolist(), False)})


def train(corpus: AuditCorpus, verdicts: Mapping[int, bool]) -> LinearModel:
    """Fit the seeds and these verdicts, which are keyed by text."""
    labelled = corpus.rows[np.fromiter(verdicts, np.int64)]
    relevant = [True] * len(corpus.seed_rows) + list(verdicts.values())
    return fit_logistic(corpus.seed_rows.followed_by(labelled), relevant)


def held_out_scores(
    corpus: AuditCorpus,
    verdicts: Mapping[int, bool],
    model: LinearModel,
    random: np.random.Generator,
) -> NDArray[np.float32]:
    """Each text's score as if it were new: a labelled one's is from a model that never saw it."""
    scores = corpus.scores(model)
    # Dealing each class out in turn leaves every fold the same share of the relevant texts.
    dealt = sorted(random.permutation(list(verdicts)).tolist(), key=verdicts.__getitem__)
    for fold in range(min(_FOLDS, len(dealt))):
        held_out = dealt[fold::_FOLDS]
        others = {text: verdicts[text] for text in sorted(verdicts.keys() - held_out)}
        scores[held_out] = corpus.scores(train(corpus, others), held_out)
    return scores
