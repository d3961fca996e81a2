import json
import pickle

import pytest

from scalstream.daemon.encoding import TimedEncoder
from tests.daemon.synthetic import documents
from tests.daemon.test_on_files import write_config
from tests.faults.commands import command, running


def test_it_is_behind_only_while_it_is_nearly_always_busy_and_records_wait(encoder):
    clock = iter([0, 55, *[55] * 20]).__next__
    timed = TimedEncoder(encoder, clock)
    assert not timed.status(lag=9).behind
    timed([f"text {n}" for n in range(110)])
    assert timed.status(lag=9).behind
    assert timed.status(lag=9).documents_per_second == 2
    assert not timed.status(lag=0).behind
    assert pickle.loads(pickle.dumps(timed))(["a text"]) == encoder(["a text"])


@pytest.mark.slow
def test_the_daemon_is_switched_to_an_encoder_and_signals_and_says_its_rate(tmp_path, hub):
    made = documents(300)
    rows = [json.dumps({"id": d.id, "text": d.text, "risk": len(d.topics)}) + "\n" for d in made]
    for count, more in ((200, ""), (300, 'encoder = "default"\ndocuments.signals = "risk"')):
        (tmp_path / "posts.jsonl").write_text("".join(rows[:count]))
        config = write_config(tmp_path, f"files.follow = true\n{more}")
        with running(config) as daemon:
            daemon.wait_for(lambda n=count: daemon.metrics()["documents_total",] == n)
            daemon.wait_for(lambda: not daemon.metrics()["jobs_pending",])
            metrics = daemon.metrics()
    assert metrics["encoder_documents_per_second",] > 0 == metrics["texts_to_encode",]
    for name in ("status", "doctor"):
        assert "this machine can hold about" in command(config, name)
