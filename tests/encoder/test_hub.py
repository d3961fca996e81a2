"""Fetching, against a stand-in for the hub on loopback."""

import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scalstream.encoder import EncoderUnavailableError, load_encoder
from tests.encoder.hub_access import using_hub
from tests.encoder.models import write_pooling, write_tiny_model

OLD, NEW = "a" * 40, "b" * 40
ROUTE = re.compile(r"(?:/api/models)?/acme/tiny/(?:revision|resolve)/(\w+)/?(.*)")


class HubHandler(BaseHTTPRequestHandler):
    """Serves the two commits of acme/tiny."""

    def do_GET(self):
        hub = self.server
        hub.asked.append(self.path)
        if not (match := ROUTE.fullmatch(self.path)):
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        commit, file = hub.branches.get(match[1], match[1]), match[2]
        folder = hub.root / commit
        if not folder.exists():
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if file in hub.failing:
            return self.answer(hub.failing[file], {})
        if file:
            body = (folder / file).read_bytes()
        else:
            files = [{"rfilename": str(p.relative_to(folder))} for p in folder.rglob("*.*")]
            body = json.dumps({"id": "acme/tiny", "sha": commit, "siblings": files}).encode()
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}
        return self.answer(200, headers | {"X-HF-Warning": "rate; Please sign in"}, body)

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def hub_at(port, cache):
    with using_hub(
        HF_ENDPOINT=f"http://127.0.0.1:{port}", HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE=None
    ):
        yield


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as hub:
        hub.root, hub.branches = tmp_path / "hub", {"main": NEW, "v1": OLD}
        hub.asked, hub.failing = [], {}
        write_tiny_model(hub.root / OLD, seed=1)
        write_pooling(write_tiny_model(hub.root / NEW, seed=2), {"pooling_mode": "cls"})
        (hub.root / NEW / "pytorch_model.bin").write_text("not needed")
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        with hub_at(hub.server_port, tmp_path / "cache"):
            yield hub
        hub.shutdown()


@pytest.mark.parametrize(("revision", "commit"), [("", NEW), ("@v1", OLD), (f"@{OLD}", OLD)])
def test_a_revision_is_downloaded_and_named_by_its_commit(server, revision, commit):
    encoder = load_encoder(f"acme/tiny{revision}")
    assert encoder.name == f"acme/tiny@{commit[:12]}/model.safetensors"
    assert encoder(["red fire"]) == load_encoder(str(server.root / commit))(["red fire"])
    assert not [path for path in server.asked if "pytorch" in path]


def test_a_cached_model_needs_no_hub_and_does_not_follow_its_branch(server):
    first = load_encoder("acme/tiny")
    server.branches["main"] = OLD
    server.asked.clear()
    assert load_encoder("acme/tiny").name == first.name
    assert server.asked == []


@pytest.mark.parametrize("file", ["1_Pooling/config.json", "model.safetensors", "tokenizer.json"])
def test_a_download_that_broke_off_is_finished_next_time(server, file):
    server.failing[file] = 400
    with pytest.raises(EncoderUnavailableError):
        load_encoder("acme/tiny")
    server.failing.clear()
    whole = load_encoder(str(server.root / NEW))
    assert load_encoder("acme/tiny")(["red fire"]) == whole(["red fire"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [("acme/other", "no such model.*HF_TOKEN"), ("acme/tiny@v9", "no such revision")],
)
def test_what_the_hub_lacks_is_named(server, name, reason):
    with pytest.raises(EncoderUnavailableError, match=f'"{name}" cannot be loaded: .*{reason}'):
        load_encoder(name)


def test_nothing_is_downloaded_of_a_model_that_cannot_be_used(server):
    (server.root / NEW / "tokenizer.json").unlink()
    with pytest.raises(EncoderUnavailableError, match=r"needs tokenizer\.json"):
        load_encoder("acme/tiny")
    assert len(server.asked) == 1


def test_a_failing_hub_is_asked_once(server):
    server.failing[""] = 503
    with pytest.raises(EncoderUnavailableError, match="answered HTTP 503"):
        load_encoder("acme/tiny")
    assert len(server.asked) == 1


def test_a_cache_that_cannot_be_written_says_how_to_move_it(server, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    with pytest.raises(EncoderUnavailableError, match=r"cannot be written.*HF_HOME"):
        load_encoder("acme/tiny")


@pytest.mark.parametrize(("listens", "reason"), [(False, "refused"), (True, "timed out")])
def test_a_closed_or_silent_hub_is_given_up_on(tmp_path, monkeypatch, listens, reason):
    monkeypatch.setattr("scalstream.encoder.hub._TIMEOUT_SECONDS", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listens:
            held.listen()
        port = held.getsockname()[1]
        expected = f"not fetched from http://127.0.0.1:{port}: .*{reason}"
        with hub_at(port, tmp_path), pytest.raises(EncoderUnavailableError, match=expected):
            load_encoder("default")


def test_a_test_that_does_not_ask_for_the_hub_finds_no_model(encoder):
    with pytest.raises(EncoderUnavailableError, match="not in the cache, and HF_HUB_OFFLINE"):
        load_encoder("default")


def test_a_download_prints_nothing_and_libraries_load_late_with_telemetry_off(server):
    script = """
import os, sys
from scalstream.encoder import load_encoder
assert not {"numpy", "onnxruntime", "huggingface_hub"} & sys.modules.keys()
assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"
load_encoder("acme/tiny")
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert any("safetensors" in path for path in server.asked)
