import os
import pty
import subprocess
from itertools import islice

import pytest

from scalstream.config.engine import Watch
from scalstream.config.loading import load_config
from scalstream.messages import Alert
from scalstream.offline.simulation.replay import StreamReplay, replay_settings
from scalstream.offline.simulation.synthetic import synthetic_posts
from tests.file_review.commands import COMMAND, scalstream, write_table
from tests.file_review.test_file_review import POSTS, RELEVANT, answer, judge, opened


def written(folder):
    return load_config(folder / "scalstream.toml", {})


def test_on_a_terminal_it_asks_again_until_it_has_three_answers(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b" \nleaked passwords\nmany\n0\n120\n1,000\n40\n")
    subprocess.run([*COMMAND, "init"], cwd=tmp_path, stdin=terminal, timeout=120, check=True)
    os.close(keyboard), os.close(terminal)
    [watch], budget = written(tmp_path).watches, written(tmp_path).budget
    assert watch.query == "leaked passwords"
    assert (budget.labels_per_day, watch.priority_alerts_per_day) == (120, 40)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], (300, None)), (["--labels-per-day", "50", "--alerts-per-day", "7"], (50, 7))],
)
def test_a_script_is_asked_nothing(tmp_path, flags, expected):
    assert scalstream(tmp_path, "init", "--query", "x", *flags).returncode == 0
    config = written(tmp_path)
    assert (config.budget.labels_per_day, config.watches[0].max_alerts_per_day) == expected


def test_it_uses_the_encoder_by_default(tmp_path, hub):
    assert scalstream(tmp_path, "init", "--query", "x").returncode == 0
    assert written(tmp_path).encoder == "default"


def test_without_the_hub_it_says_so_and_uses_words_unless_an_encoder_was_named(tmp_path):
    assert scalstream(tmp_path, "init", "--encoder", "multilingual").returncode == 1
    assert "Ranking by words alone" in scalstream(tmp_path, "init").stderr
    assert written(tmp_path).encoder is None


def test_only_the_verdicts_that_stand_are_handed_over_and_as_text(tmp_path):
    texts = ['"]\n[[watches]]\nname = "{planted}" \\ \x7f\x1b 😀', "bread", "skipped", "undone"]
    posts = write_table(tmp_path / "posts.csv", [("id", "text"), *enumerate(texts)])
    verdicts = ["relevant", "not_relevant", "skip", "relevant"]
    with opened(posts, "posts.csv.review", guidance="No news.", target="f1") as work:
        requests = {}
        while leased := work.lease("a", 1, None):
            requests[leased[0].text] = leased[0]
            answer(work, leased[0], verdicts[int(leased[0].document_id)])
        answer(work, requests["undone"], "retract")
    assert scalstream(tmp_path, "init", "--from", "posts.csv").returncode == 0
    [watch] = written(tmp_path).watches
    assert (tmp_path / "scalstream.toml").stat().st_mode & 0o077 == 0
    assert (watch.examples, watch.counterexamples) == ((texts[0],), ("bread",))
    assert (watch.query, watch.guidance, watch.target) == (work.plan.query, "No news.", "f1")


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--from=.", "there is no review.db"),
        ("--query=?!?", "needs a word"),
    ],
)
def test_from_an_input_that_will_not_do_nothing_is_written(tmp_path, flag, cause):
    done = scalstream(tmp_path, "init", flag)
    assert (done.returncode, cause in done.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_watch_from_a_review_finds_more_at_first_than_its_query_alone(tmp_path):
    posts = write_table(tmp_path / "posts.csv", [("id", "text"), *(post[:2] for post in POSTS)])
    with opened(posts, query="data that was stolen") as work:
        found = RELEVANT.intersection(judge(work))
    scalstream(tmp_path, "init", "--from", "review", "--name", "stolen-cards")
    [warm] = written(tmp_path).watches
    assert len(warm.examples) == len(found)
    cold = warm.model_copy(update={"examples": (), "counterexamples": ()})
    assert _without_any_new_label(warm)[0] > 2 * _without_any_new_label(cold)[0]


def test_many_examples_lift_the_limit_on_provisional_alerts():
    posts = list(islice(synthetic_posts(), 6000))
    watch = Watch(
        name="stolen-cards",
        query="data that was stolen",
        examples=[post.text for post in posts if "stolen-cards" in post.topics],
        counterexamples=[post.text for post in posts[:200] if "stolen-cards" not in post.topics],
    )
    assert min(_without_any_new_label(watch)) > 0.6


def _without_any_new_label(watch):
    """The alerts' recall and precision."""
    stream = list(islice(synthetic_posts(seed=1), 3000))
    relevant = {post.id for post in stream if watch.name in post.topics}
    replay = StreamReplay(replay_settings([watch], 0.03, 3000), 0, seed=0, judge=lambda _: None)
    alerted = {m.document_id for m in replay.run(stream) if isinstance(m, Alert)}
    return len(alerted & relevant) / len(relevant), len(alerted & relevant) / len(alerted)
