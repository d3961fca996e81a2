"""A whole audit, from raw text to its conclusion, beside one pass of tokenising and scoring."""

from collections.abc import Iterator

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch
from benchmarks.speed.stored_engine import BATCH
from scalstream.learning.features import features_of
from scalstream.learning.online import OnlineModel
from scalstream.scal.conclusion import conclude
from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.result import AuditOutcome
from scalstream.scal.run import audit_states, random_keys
from scalstream.text.document import as_documents

_DOCUMENTS = 750_000
_SUBSAMPLE = 30
_PASSES = 2


def audit(size: float) -> Iterator[Figure]:
    """The passes, which use the classifier of a small audit, come before and after."""
    texts = list(map(workload.text, range(int(_DOCUMENTS * size))))
    classifier, documents = _audited(texts[:20_000]).classifier, as_documents(texts)
    models, auditing, passing = [OnlineModel.of(classifier.model)], Stopwatch(), Stopwatch()

    def make_passes() -> None:
        with passing:
            for at in [*range(0, len(texts), BATCH)] * _PASSES:
                classifier.ranker.scores(features_of(documents[at : at + BATCH]), models)

    make_passes()
    with auditing:
        details = _audited(texts).details
    make_passes()
    one_pass = passing.seconds / (2 * _PASSES)
    yield Figure(
        f"An audit of {len(texts):,} documents, in passes",
        f"{auditing.seconds:.1f} s for {details.rounds} rounds, against {one_pass:.2f} s",
        auditing.seconds / one_pass,
        at_most=20,
        unit="",
    )


def _audited(texts: list[str]) -> AuditOutcome:
    watch = workload.watches()[0]
    corpus = AuditCorpus(texts, random_keys(len(texts), 0), [watch.query])
    for state in audit_states(corpus, lambda at: watch.name in workload.topics(at), _SUBSAMPLE, 0):
        last = state
    return conclude(last, corpus, 0.9)
