"""The three ways of choosing documents that S-CAL is compared with.

| Method | Each round labels |
|---|---|
| `cal`, continuous active learning | the highest scores |
| `sal`, simple active learning | the scores nearest to even odds |
| `spl`, simple passive learning | texts at random |

They get an audit's features, classifier and number of labels, so only the choice differs.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.result import Classifier
from scalstream.scal.rounds import highest
from scalstream.scal.schedule import batch_sizes
from scalstream.scal.training import held_out_scores, train, train_for_round

Baseline = Literal["cal", "sal", "spl"]


def baseline_rounds(
    method: Baseline,
    corpus: AuditCorpus,
    review: Callable[[int], bool],
    labels: int,
    random: np.random.Generator,
) -> Iterator[dict[int, bool]]:
    """Each round's verdicts, by position in the corpus, until `labels` are spent."""
    verdicts: dict[int, bool] = {}
    unseen = np.arange(len(corpus.copies))
    for size in batch_sizes(min(labels, len(unseen))):
        if method == "spl":
            places = np.arange(size)  # texts are numbered in the order of their keys
        else:
            scores = train_for_round(corpus, verdicts, unseen, random).score(corpus.rows)[unseen]
            places = highest(scores if method == "cal" else -np.abs(scores), size, random)
        texts, unseen = unseen[places], np.delete(unseen, places)
        answers = {position: review(position) for position in corpus.positions[texts].tolist()}
        verdicts.update(zip(texts.tolist(), answers.values(), strict=True))
        yield answers


def baseline_classifier(
    corpus: AuditCorpus,
    answers: dict[int, bool],
    target: float | Literal["f1"],
    random: np.random.Generator,
) -> Classifier:
    """Meet the target on the labelled texts, by held-out scores.

    Only under `spl` are they a fair sample. The others cannot know what they left unlabelled.
    """
    verdicts = {int(corpus.text_of[position]): verdict for position, verdict in answers.items()}
    model = train(corpus, verdicts)
    if not any(verdicts.values()):
        return Classifier(model, corpus.ranker, float("inf"))
    scores = held_out_scores(corpus, verdicts, model, random)[list(verdicts)]
    order = np.argsort(-scores)
    caught = np.array(list(verdicts.values()))[order].cumsum()
    if target == "f1":
        last = (caught / (caught[-1] + np.arange(1, len(caught) + 1))).argmax()
    else:
        last = (caught >= target * caught[-1]).argmax()
    return Classifier(model, corpus.ranker, float(scores[order[last]]))
