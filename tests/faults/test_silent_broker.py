"""A broker that falls silent in the middle of a handshake."""

import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from kafka import errors

from scalstream.config.daemon import Kafka
from scalstream.transport.kafka.connecting import connect
from scalstream.transport.kafka.internals.producer import Producer
from scalstream.transport.kafka.options import client_options
from tests.transport.secured import client_settings


@contextmanager
def silent_after(address, replies):
    """A relay that passes on only so many of the broker's replies, and then stays connected."""
    host, port = address.rsplit(":", 1)
    done = threading.Event()

    def relay():
        left = replies
        with suppress(OSError), listener.accept()[0] as near, socket.socket() as far:
            far.connect((host, int(port)))
            while left and not done.is_set():
                for end in select.select([near, far], [], [], 0.1)[0]:
                    (far if end is near else near).sendall(end.recv(1 << 16))
                    left -= end is far
            done.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        try:
            yield f"127.0.0.1:{listener.getsockname()[1]}"
        finally:
            done.set()


@pytest.mark.kafka
def test_connecting_gives_up_at_whichever_step_the_broker_falls_silent(broker):
    timeouts = {"request_timeout_ms": 1000, "bootstrap_timeout_ms": 1500}

    def fails(replies):
        with silent_after(broker.addresses["SCRAM"], replies) as address:
            client = client_settings(broker, "SCRAM") | timeouts
            options = client_options(
                Kafka(bootstrap_servers=address, client=client, topics={"documents": "posts"})
            ).producer
            try:
                connect(Producer, options).close(timeout=0)
            except errors.KafkaError:
                return True
            return False

    tries = ThreadPoolExecutor(12)
    outcomes = list(tries.map(fails, range(12), timeout=60))
    tries.shutdown()
    assert all(outcomes[:5])
