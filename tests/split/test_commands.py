"""The secret's way to other machines, and what a screener shows over HTTP."""

import stat
import time
from collections import Counter

import pytest
from fastapi.testclient import TestClient

from scalstream.config.daemon import Http
from scalstream.config.loading import load_config
from scalstream.daemon.stored_engine import open_engine
from scalstream.store.secret import existing_secret
from scalstream.web.guard import Guard
from scalstream.web.screener import ScreenerStatus, create_screener_app
from scripts.daemon_process import parse_metrics
from tests.faults.commands import command

CONFIG = '[[watches]]\nname = "a"\nquery = "b"\n[files]\ndocuments = "posts.jsonl"\n'


def test_an_exported_secret_is_the_states_own(tmp_path):
    config, file = tmp_path / "scalstream.toml", tmp_path / "secret"
    config.write_text(CONFIG)
    with pytest.raises(ValueError, match="no `secret` setting"):
        command(config, "export-secret", file)
    with open_engine(load_config(config)) as stored:
        secret = stored.secret
        said = command(config, "export-secret", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert file.read_text().strip() not in said
    with pytest.raises(FileExistsError):
        command(config, "export-secret", file)

    config.write_text('secret = {file = "secret"}\n' + CONFIG)
    assert existing_secret(load_config(config).secret.reveal(), tmp_path / "absent.db") == secret
    with open_engine(load_config(config)) as stored:
        assert stored.secret == secret


@pytest.mark.parametrize("name", ["screen", "coordinate"])
def test_the_split_form_needs_kafka(tmp_path, name):
    (tmp_path / "scalstream.toml").write_text(CONFIG)
    with pytest.raises(ValueError, match="scalstream run"):
        command(tmp_path / "scalstream.toml", name)


def test_a_screener_is_ready_under_an_old_policy_but_not_without_one():
    token = "0123456789abcdef"
    guard = Guard(Http(tokens=[{"role": "viewer", "token": token}]))
    status, stuck = ScreenerStatus("there is no policy yet"), False
    client = TestClient(create_screener_app(lambda: status, lambda: stuck, guard))

    def health():
        return [client.get(path).status_code for path in ("/healthz", "/readyz")]

    assert health() == [200, 503]
    status = ScreenerStatus(None, time.time() - 3600, alerts=Counter(cards=3))
    assert health() == [200, 200]
    assert client.get("/metrics").status_code == 401
    metrics = parse_metrics(
        client.get("/metrics", headers={"Authorization": f"Bearer {token}"}).text
    )
    assert metrics["screener_policy_age_seconds",] >= 3600
    assert metrics["screener_alerts_total", "cards"] == 3
    stuck = True
    assert health() == [503, 503]
