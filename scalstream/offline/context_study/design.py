"""The paper's section 2: which documents make up each batch, and who judges it."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from scalstream.config.engine import Watch
from scalstream.messages import Model
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.rounds import highest
from scalstream.scal.run import random_keys
from scalstream.scal.training import train_for_round

Context = Literal["cal", "sal", "spl"]
CONTEXTS: tuple[Context, ...] = ("cal", "sal", "spl")
BATCH_SIZE = 100
KNOWN = 12
_PER_ROUND = 10
_LOOKALIKES = 30


class Entry(Model):
    """One document of a batch."""

    id: str
    text: str
    relevant: bool
    """By the corpus's labels."""
    known: bool
    """It is in all three of the topic's batches, at the same place."""


class Topic(Model):
    """What reviewers look for, with a batch for each context."""

    name: str
    query: str
    guidance: str
    batches: dict[Context, list[Entry]]


class Assignment(NamedTuple):
    """One reviewer, one batch. Three in a row share a topic and differ in context: a block."""

    reviewer: int
    topic: int
    context: Context


class Design(Model):
    """A whole study: the batches, and who judges each."""

    topics: list[Topic]
    assignments: list[Assignment] = Field(alias="sittings")
    """The alias is its name in a study's state file."""

    def batch(self, assignment: Assignment) -> list[Entry]:
        return self.topics[assignment.topic].batches[assignment.context]

    @property
    def verdicts_planned(self) -> int:
        return sum(len(self.batch(assignment)) for assignment in self.assignments)


def design_study(
    documents: Sequence[LabelledDocument],
    watches: Sequence[Watch],
    reviewers: int,
    batches: int,
    seed: int,
) -> Design:
    """Each reviewer gets `batches` topics. Topics are used in their order, as far as needed."""
    if reviewers < 3 or reviewers % 3:
        raise ValueError("reviewers work in threes, one for each context; give a multiple of 3")
    if not 1 <= batches <= len(watches):
        raise ValueError(
            f"nobody may see a topic twice, so --batches must be from 1 to {len(watches)}, "
            "the number of topics"
        )
    watches, random = watches[: reviewers // 3 * batches], np.random.default_rng(seed % 2**64)
    texts = [document.text for document in documents]
    corpus = AuditCorpus(texts, random_keys(len(texts), seed), [watches[0].query])
    if len(corpus.copies) < 2 * BATCH_SIZE:
        raise ValueError(f"a study needs a corpus of at least {2 * BATCH_SIZE} distinct texts")
    distinct = [documents[position] for position in corpus.positions]
    _refuse_thin_topics(watches, distinct)
    topics = [_topic(watch, corpus, distinct, random) for watch in watches]
    return Design(topics=topics, sittings=assign(reviewers, batches, len(topics), random))


def assign(
    reviewers: int, batches: int, topics: int, random: np.random.Generator
) -> list[Assignment]:
    """A random Latin square for each three reviewers, so that each meets every context in turn."""
    assignments = []
    for trio, members in enumerate(random.permutation(reviewers).reshape(-1, 3).tolist()):
        for turn in range(batches):
            topic = (trio * batches + turn) % topics
            assignments += [
                Assignment(members[(seat + turn) % 3], topic, context)
                for seat, context in enumerate(CONTEXTS)
            ]
    return assignments


def _refuse_thin_topics(watches: Sequence[Watch], distinct: list[LabelledDocument]) -> None:
    found = Counter(topic for document in distinct for topic in document.topics)
    if thin := [w.name for w in watches if not KNOWN <= found[w.name] <= len(distinct) - KNOWN]:
        counts = ", ".join(f"{name!r} has {found[name]:,}" for name in thin)
        raise ValueError(
            f"a topic needs {KNOWN} relevant texts and {KNOWN} others, and of {len(distinct):,} "
            f"texts {counts}; take those out of the topics file"
        )


def _topic(
    watch: Watch,
    corpus: AuditCorpus,
    distinct: list[LabelledDocument],
    random: np.random.Generator,
) -> Topic:
    corpus = corpus.with_seeds([watch.query, *watch.examples])
    relevant = np.array([watch.name in document.topics for document in distinct])
    known = _known(corpus, relevant, random)
    places = np.sort(random.choice(BATCH_SIZE, KNOWN, replace=False))
    others = np.setdiff1d(np.arange(len(distinct)), known)
    batches = {}
    for context in CONTEXTS:
        company = _context_documents(context, corpus, relevant, others, random)
        batches[context] = [
            Entry(
                id=distinct[at].id, text=distinct[at].text, relevant=relevant[at], known=at in known
            )
            for at in np.insert(company, places - np.arange(KNOWN), known)
        ]
    return Topic(name=watch.name, query=watch.query, guidance=watch.guidance, batches=batches)


def _known(
    corpus: AuditCorpus, relevant: NDArray[np.bool_], random: np.random.Generator
) -> NDArray[np.int64]:
    """Half are relevant, and half only look it.

    The paper drew on two sets of assessments that disagree. With one set, the look-alikes supply
    the doubtful cases, without which no context could move a verdict.
    """
    positives, negatives = random.permutation(np.flatnonzero(relevant)), np.flatnonzero(~relevant)
    examples = dict.fromkeys(positives[:BATCH_SIZE].tolist(), True)
    scores = train_for_round(corpus, examples, negatives, random).score(corpus.rows)[negatives]
    lookalikes = negatives[highest(scores, min(_LOOKALIKES, len(negatives)), random)]
    chosen = positives[: KNOWN // 2], random.choice(lookalikes, KNOWN // 2, replace=False)
    return random.permutation(np.concatenate(chosen))


def _context_documents(
    context: Context,
    corpus: AuditCorpus,
    relevant: NDArray[np.bool_],
    unseen: NDArray[np.int64],
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """Section 2.1: ten a round by top score or by uncertainty, or else all at random."""
    if context == "spl":
        return random.choice(unseen, BATCH_SIZE - KNOWN, replace=False)
    verdicts: dict[int, bool] = {}
    while len(verdicts) < BATCH_SIZE - KNOWN:
        scores = train_for_round(corpus, verdicts, unseen, random).score(corpus.rows)[unseen]
        places = highest(scores if context == "cal" else -np.abs(scores), _PER_ROUND, random)
        verdicts.update({int(at): bool(relevant[at]) for at in unseen[places]})
        unseen = np.delete(unseen, places)
    return np.array(list(verdicts)[: BATCH_SIZE - KNOWN])
