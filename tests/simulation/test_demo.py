import re
from itertools import islice

import pytest

from scalstream.offline.simulation.synthetic import WATCHES, synthetic_posts
from tests.file_review.commands import scalstream

ROW = re.compile(r"(prevalence|recall|precision) +([\d.]+)% +([\d.]+) to ([\d.]+) +([\d.]+)%")


@pytest.mark.slow
def test_the_demo_ends_by_itself_with_estimates_near_the_truth_and_leaves_nothing(tmp_path):
    done = scalstream(tmp_path, "demo")
    assert done.returncode == 0, done.stderr
    assert "synthetic" in done.stdout
    rows = [(name, *map(float, figures)) for name, *figures in ROW.findall(done.stdout)]
    assert [name for name, *_ in rows] == ["prevalence", "recall", "precision"] * len(WATCHES)
    for name, value, low, high, truth in rows:
        assert low <= value <= high
        assert value == pytest.approx(truth, rel=0.3), name
        assert name != "recall" or truth > 75
    assert not list(tmp_path.iterdir())


def test_a_seed_decides_the_stream_and_threats_are_rare_in_it():
    one, again, other = (list(islice(synthetic_posts(seed), 3000)) for seed in (1, 1, 2))
    assert one == again != other
    for watch in WATCHES:
        assert 0 < sum(watch.name in post.topics for post in one) < 0.03 * len(one)
