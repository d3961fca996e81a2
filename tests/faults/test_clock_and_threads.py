import logging
import threading
import time
from datetime import datetime

import pytest

from scalstream.daemon.threads.pumps import ServiceThread
from scalstream.store.reader import past_estimates
from scalstream.transport.files.streams import FileSink
from tests.daemon.served import served
from tests.daemon.synthetic import documents

YEAR = 365 * 86400


@pytest.mark.slow
def test_a_clock_that_jumps_a_year_and_back_costs_the_window_and_no_label(
    tmp_path, monkeypatch, caplog
):
    real, made, error = time.time, documents(2000), [0]
    monkeypatch.setattr(time, "time", lambda: real() + error[0])
    monkeypatch.setattr("scalstream.daemon.loop._PRUNE_SECONDS", 0)
    caplog.set_level(logging.ERROR, "scalstream")

    def jumps():
        return [r.seconds for r in caplog.records if r.message == "the clock jumped"]

    def window():
        return daemon.get("watches")["window_documents"]

    with served(tmp_path, window="1h") as daemon:
        daemon.send(made[:500])
        labels = daemon.wait_for(daemon.review)
        (estimate,) = daemon.wait_for(
            lambda: past_estimates(daemon.running.view.state, None, None, 1)
        )
        error[0] = YEAR
        daemon.wait_for(lambda: window() == 0)
        daemon.send(made[500:1000])
        error[0] = 0
        daemon.send(made[1000:1500])
        assert window() == 1000
        assert jumps() == pytest.approx([YEAR, -YEAR], abs=30)
        assert estimate in past_estimates(daemon.running.view.state, None, None, 1000)
        deadlines = [r["expires_at"] for r in daemon.lease("simulated", count=50)["requests"]]
        assert datetime.fromisoformat(max(deadlines)).timestamp() < real() + 5 * 86400

    error[0] = -YEAR  # while it is stopped
    with served(tmp_path, window="1h") as daemon:
        daemon.send(made[1500:])
        assert window() == 1500
        assert len(jumps()) == 3
        assert sum(watch["labels_received"] for watch in daemon.get("watches")["watches"]) == labels


def test_a_stuck_thread_fails_healthz_and_a_dead_one_ends_the_daemon(tmp_path, monkeypatch):
    released = threading.Event()

    def hang_and_die(*_):
        released.wait(120)
        raise RuntimeError("a fault in the sink")

    def failing(path):
        answer = daemon.client.get(path)
        assert answer.status_code == (503 if answer.json()["failing"] else 200)
        return answer.json()["failing"]

    monkeypatch.setattr(FileSink, "send", hang_and_die)
    with pytest.raises(RuntimeError, match="a fault in the sink"), served(tmp_path) as daemon:  # noqa: PT012
        daemon.send(documents(500))
        assert failing("/healthz") == failing("/readyz") == []
        monkeypatch.setattr(ServiceThread, "patience", 2)
        daemon.wait_for(lambda: failing("/healthz") == failing("/readyz") == ["output"])
        released.set()
        daemon.running.ended.result(120)
