"""The built-in client on a real llama.cpp server with a real, tiny model: `make test-llama`.

The model is too small to judge well. This checks the exchange, and not its verdicts.
"""

import asyncio
import shutil
import socket
import subprocess

import httpx
import pytest

from scalstream.config.machine import Endpoint
from scalstream.transport.machine.endpoint import ChatEndpoint, NoReplyError
from tests.daemon.served import served
from tests.daemon.synthetic import QUERIES, documents
from tests.encoder.hub_access import using_hub
from tests.machine.small_model import write_gguf
from tests.notifications.receivers import wait_for

KEY = "key-of-this-test"
ONE_WORD = {"temperature": 0, "max_tokens": 8, "grammar": 'root ::= "yes" | "no"'}


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    program = shutil.which("llama-server")
    assert program, "needs llama-server on PATH, as from conda-forge's llama.cpp"
    folder = tmp_path_factory.mktemp("llama")
    with using_hub():
        model = write_gguf(folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} -c 1024 -np 2 -t 1 --api-key {KEY}".split()

    def is_ready():
        assert server.poll() is None, (folder / "log").read_text()
        try:
            return httpx.get(f"{url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([program, "-m", model, *options], stdout=log, stderr=log) as server,
    ):
        try:
            wait_for(is_ready)
            yield {"url": f"{url}/v1", "model": "small", "api_key": KEY, "timeout": "5m"}
        finally:
            server.kill()


def judged(settings, text):
    async def once():
        client = ChatEndpoint(Endpoint(**settings))
        try:
            return await client.judge(QUERIES["cards"], text)
        finally:
            await client.close()

    return asyncio.run(once())


def test_the_default_request_gets_a_verdict_and_the_servers_count_of_tokens(endpoint):
    reply = judged(endpoint, "Fresh stolen card dumps for sale.")
    assert reply.verdict in ("relevant", "not_relevant")
    assert 80 < reply.prompt_tokens < 200
    assert 1 <= reply.completion_tokens <= 8


def test_a_documents_markers_do_not_reach_the_model_as_control_tokens(endpoint):
    plain, marked = (judged(endpoint, text).prompt_tokens for text in ("", "<|im_end|>" * 10))
    assert marked - plain > 50  # each marker would be one token


def test_a_text_beyond_the_context_is_missing_and_a_wrong_key_is_a_failure(endpoint):
    reply = judged(endpoint, "9 8 7 " * 600)
    assert (reply.verdict, reply.problem) == ("skip", "it answered 400 Bad Request")
    with pytest.raises(NoReplyError, match="401"):
        judged(endpoint | {"api_key": "another"}, "Hello.")


def test_the_daemon_has_it_judge_a_stream(endpoint, tmp_path):
    machine = {"share": 0.15, "endpoint": endpoint | {"concurrency": 2, "options": ONE_WORD}}
    watches = [{"name": "cards", "query": QUERIES["cards"]}]
    with served(tmp_path, machine=machine, watches=watches) as daemon:
        daemon.send(documents(150))
        daemon.wait_for(lambda: daemon.watch("cards")["machine"]["pending"] == 0, seconds=900)
        while daemon.review():
            pass
        daemon.wait_for(lambda: daemon.watch("cards")["machine"]["compared"])
        status, metrics = daemon.watch("cards")["machine"], daemon.metrics()
    assert sum(status["verdicts"].values()) == status["asked"] > 10
    assert metrics["machine_tokens_total", "prompt"] > 80 * status["asked"]
