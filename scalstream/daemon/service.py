"""Wires config, store, engine, transport and HTTP together, and starts and stops the threads."""

import logging
import signal
import socket
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from scalstream.config.daemon import Config, Files, Http, Kafka
from scalstream.config.engine import Watch
from scalstream.config.loading import load_config
from scalstream.config.values import STANDARD_INPUT
from scalstream.daemon import logs
from scalstream.daemon.events import AuditCall, Inbox, Signalled
from scalstream.daemon.loop import Loop
from scalstream.daemon.pumps import Part, Reader, Sender
from scalstream.daemon.worker import Worker
from scalstream.engine.core import Engine
from scalstream.messages import Estimate
from scalstream.store.reader import past_estimates
from scalstream.store.rows import Input, Snapshot
from scalstream.store.writer import Store
from scalstream.transport.files import FileSink, FileSource, StreamSource
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.sink import KafkaSink
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.ports import Sink, Source
from scalstream.web.app import create_app
from scalstream.web.guard import Guard

log = logging.getLogger(__name__)

STUCK_SECONDS = 300
_AUDIT_CALL_SECONDS = 30
_JOIN_SECONDS = 2

Transport = tuple[dict[Input, Source], Sink]


def run(path: Path, config: Config) -> None:
    """Run until SIGTERM or SIGINT, or the end of a file. Call it on the main thread."""
    logs.configure(config.log)
    # The engine's arrays are small, and the other core belongs to the worker.
    threadpool_limits(1)
    inbox = Inbox()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: inbox.put(Signalled(received)))

    # Whatever can be refused is checked before the state file is made.
    guard = Guard(config.http)
    secret = config.secret.reveal() if config.secret else None
    readers: dict[Input, Reader] = {}
    if config.kafka:
        sources, sink = _kafka(config, config.kafka)
    else:
        assert config.files
        sources, sink = _files(config, config.files, readers)

    with closing(Store(config.state)) as store, _listen(config.http) as listener:
        engine = Engine(config.settings, store.secret(secret), store.records())
        for input, source in sources.items():
            readers[input] = Reader(input, source, store.cursor(input, source.name), inbox)
        sender, worker = Sender(sink, inbox), Worker(inbox)
        parts: list[Part] = [*readers.values(), sender, worker]
        url, reload = _url(listener), partial(_reread_watches, path, config)
        loop = Loop(config, engine, store, inbox, readers, sender, worker, reload, url)
        app = create_app(_View(loop, inbox, parts, config.state), guard)
        parts.append(_HttpServer(app, listener, inbox))

        for part in parts:
            part.start()
        log.info("started", extra={"url": url, "state": config.state})
        try:
            loop.run()
        finally:
            _stop(parts)
        totals = {"documents": loop.snapshot.engine.documents_seen, "unsent": store.unsent_count()}
        log.info("stopped", extra=totals)


def _kafka(config: Config, kafka: Kafka) -> Transport:
    cluster = Cluster(kafka)
    documents = KafkaSource(cluster, kafka.topics.documents, kafka.start, config.window)
    labels = KafkaSource(cluster, kafka.topics.labels, "earliest")
    return {"documents": documents, "labels": labels}, KafkaSink(cluster)


def _files(config: Config, files: Files, readers: dict[Input, Reader]) -> Transport:
    def source(path: Path, holds_json: bool, required: bool) -> Source:
        if path == STANDARD_INPUT or path.is_fifo():
            return StreamSource(path, holds_json=holds_json)
        if required:
            path.open("rb").close()

        def follow() -> bool:
            # Labels are followed for as long as documents come.
            return files.follow or (not required and readers["documents"].is_alive())

        return FileSource(path, holds_json=holds_json, follow=follow, required=required)

    documents = source(files.documents, config.documents.format == "json", required=True)
    labels = source(files.labels, holds_json=True, required=False)
    return {"documents": documents, "labels": labels}, FileSink(files.output)


def _reread_watches(path: Path, running: Config) -> Sequence[Watch] | None:
    try:
        config = load_config(path)
    except (ValueError, OSError) as error:
        log.error("the config is invalid, so the running one is kept", extra={"problem": error})
        return None
    others = [
        name for name, value in config if name != "watches" and value != getattr(running, name)
    ]
    if others:
        log.warning("these settings change only on a restart", extra={"settings": others})
    log.info("reloaded the watches", extra={"watches": len(config.watches)})
    return config.watches


def _stop(parts: Sequence[Part]) -> None:
    for part in parts:
        part.stop()
    deadline = time.monotonic() + _JOIN_SECONDS
    for part in parts:
        part.join(max(deadline - time.monotonic(), 0))


def _listen(http: Http) -> socket.socket:
    family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
    try:
        return socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise OSError(f"cannot serve HTTP: {error.strerror}; see http.host and http.port") from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _HttpServer(Part):
    def __init__(self, app: FastAPI, listener: socket.socket, inbox: Inbox) -> None:
        super().__init__("http", inbox)
        self._listener = listener
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                server_header=False,
                lifespan="off",
                timeout_graceful_shutdown=1,
            )
        )

    def work(self) -> None:
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True


class _View:
    """The daemon as the HTTP threads see it. It never touches the engine."""

    def __init__(self, loop: Loop, inbox: Inbox, parts: Sequence[Part], state: Path) -> None:
        self._loop, self._inbox, self._parts, self._state = loop, inbox, parts, state

    def snapshot(self) -> Snapshot:
        return self._loop.snapshot

    def stuck_parts(self) -> list[str]:
        since = {part.name: part.busy_since for part in self._parts}
        since["main"] = self._loop.stepped_at
        limit = time.monotonic() - STUCK_SECONDS
        return [name for name, start in since.items() if start is not None and start < limit]

    def estimates(self, watch: str | None, kind: str | None, limit: int) -> list[Estimate]:
        return past_estimates(self._state, watch, kind, limit)

    def start_audit(self, watch: str) -> None:
        answer: Future[None] = Future()
        self._inbox.put(AuditCall(watch, answer))
        try:
            answer.result(_AUDIT_CALL_SECONDS)
        finally:
            # A caller who was told that it failed must not find the audit started later.
            answer.cancel()
