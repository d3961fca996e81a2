import pytest

from scalstream.scal.corpus import AuditCorpus
from scalstream.scal.run import audit_states, random_keys
from scalstream.scal.schedule import label_count, round_count


@pytest.mark.parametrize(
    ("documents", "labels_by_subsample"),
    [
        (31_174, {30: 1_642}),
        (129_151, {30: 2_092}),
        (290_099, {30: 2_332}),
        (460_881, {30: 2_482}),
        pytest.param(
            758_116, {10: 945, 30: 2_632, 100: 7_786, 300: 20_241}, marks=pytest.mark.slow
        ),
    ],
)
def test_the_state_machine_asks_for_as_many_labels_as_the_paper(documents, labels_by_subsample):
    texts = [f"{n} 💣" if n % 1000 == 0 else str(n) for n in range(documents)]
    corpus = AuditCorpus(texts, random_keys(documents, 0), ["💣"])
    for subsample, labels in labels_by_subsample.items():
        asked = []

        def review(position, asked=asked):
            asked.append(position)
            return position % 1000 == 0

        for state in audit_states(corpus, review, subsample, seed=0):
            assert state.rounds == round_count(documents)
        assert len(asked) == len(set(asked)) == labels == label_count(documents, subsample)
        assert sum(past.size for past in state.history) == documents
