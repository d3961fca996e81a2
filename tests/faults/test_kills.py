import pytest

from scripts.soak import soak


@pytest.mark.kafka
@pytest.mark.slow
def test_repeated_sigkills_lose_and_double_nothing(broker, prefix, tmp_path):
    """`soak` does the accounts. `make soak` runs it with 200 kills."""
    tally = soak(broker, tmp_path, kills=5, seed=0, prefix=prefix)
    assert (tally["kills"], tally["kills in a commit"]) == (5, 1)
    assert tally["kills during an audit"]
    assert tally["labels, each kept once"]
    assert tally["alerts, each sent"]
    assert tally["inbox actions, each kept once"]
    assert tally["notifications, each sent"]
