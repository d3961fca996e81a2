"""Wires config, store, engine, transport and HTTP together, and starts and stops the threads."""

import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from scalstream.config.daemon import Config, Files, Kafka
from scalstream.config.engine import Watch
from scalstream.config.loading import load_config
from scalstream.config.values import STANDARD_INPUT
from scalstream.daemon import logs
from scalstream.daemon.encoding import MOST_BYTES_AT_ONCE, MOST_RECORDS_AT_ONCE
from scalstream.daemon.loop import Loop
from scalstream.daemon.machine.client import MachineClient
from scalstream.daemon.machine.feed import MachineFeed
from scalstream.daemon.notifications.notifier import Notifier
from scalstream.daemon.notifications.sender import NotificationSender
from scalstream.daemon.split.coordinator import Publisher
from scalstream.daemon.stored_engine import StoredEngine, open_engine
from scalstream.daemon.threads.events import Call, Signalled, WorkQueue
from scalstream.daemon.threads.http import HttpServer, listen, url_of
from scalstream.daemon.threads.pumps import InputReader, Sender, ServiceThread
from scalstream.daemon.threads.worker import Worker
from scalstream.daemon.view import View
from scalstream.encoder import optional_encoder
from scalstream.sampling.keys import Secret
from scalstream.store.policies import last_policy
from scalstream.store.rows import Input
from scalstream.transport.files.documents import reading_of, with_paths_found
from scalstream.transport.files.formats import FileOptions
from scalstream.transport.files.streams import CHUNK_BYTES, FileSink, FileSource, StreamSource
from scalstream.transport.kafka.cluster import Cluster
from scalstream.transport.kafka.receiving import RecordReceiver
from scalstream.transport.kafka.sink import KafkaSink
from scalstream.transport.kafka.source import KafkaSource
from scalstream.transport.kafka.split.digests import DigestSource
from scalstream.transport.kafka.split.envelope import Envelope
from scalstream.transport.kafka.split.policies import CoordinatorCluster
from scalstream.transport.kafka.split.takeover import TakeoverSource
from scalstream.transport.ports import Sink, Source
from scalstream.web.app import create_app
from scalstream.web.guard import Guard

log = logging.getLogger(__name__)

_JOIN_SECONDS = 2

Transport = tuple[dict[Input, Source], Sink]


def run(path: Path, config: Config, coordinating: bool = False) -> None:
    """Run until SIGTERM or SIGINT, or the end of a file. Call it on the main thread."""
    logs.configure(config.log)
    work_queue = WorkQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: work_queue.put(Signalled(received)))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # see cli/early_hangup.py
    serve(
        config, work_queue, reload=partial(_reread_watches, path, config), coordinating=coordinating
    )


def serve(
    config: Config,
    work_queue: WorkQueue,
    *,
    reload: Callable[[], Sequence[Watch] | None] = lambda: None,
    documents: Source | None = None,
    on_start: Callable[[View], None] = lambda _: None,
    coordinating: bool = False,
) -> None:
    """Be the daemon's main thread. `documents` takes the place of the configured file."""
    # The engine's arrays are small, and the other core belongs to the worker.
    threadpool_limits(1)
    # An alert passes through several threads, and each would wait 5 ms for its turn.
    sys.setswitchinterval(0.001)
    # Whatever can be refused is checked before the state file is made.
    guard, encoder = Guard(config.http), optional_encoder(config.encoder)
    notifying = [
        NotificationSender(to, config, work_queue) for to in config.notifications.destinations
    ]
    endpoint = config.machine.endpoint if config.machine else None
    judging = [MachineClient(endpoint, work_queue)] if endpoint else []
    readers: dict[Input, InputReader] = {}
    if config.kafka:
        sources, sink = _kafka(config, Cluster(config.kafka))
    else:
        config = with_paths_found(config)
        assert config.files
        sources, sink = _files(config, config.files, readers, documents)

    with open_engine(config, encoder) as stored, listen(config.http) as listener:
        store, publishers = stored.store, []
        if config.kafka and coordinating:
            cluster = _coordinator_cluster(config.kafka, stored)
            documents, (sources, sink) = sources["documents"], _kafka(config, cluster)
            sources["documents"] = DigestSource(cluster, documents)
            publishers.append(Publisher(cluster, stored, work_queue))
        elif config.kafka and _was_split(config.kafka, stored):
            cluster = _coordinator_cluster(config.kafka, stored)
            sources["documents"] = TakeoverSource(cluster, sources["documents"])
        for input, source in sources.items():
            readers[input] = InputReader(
                input, source, store.cursor(input, source.name), work_queue
            )
        sender, worker = Sender(sink, work_queue), Worker(work_queue)
        parts: list[ServiceThread] = [*readers.values(), sender, worker, *publishers, *notifying]
        parts += judging
        url = url_of(listener)
        awaited = [part.name for part in publishers]
        notifier = Notifier(stored, notifying)
        machine = MachineFeed(stored.engine, *judging) if judging else None
        loop = Loop(
            stored, work_queue, readers, sender, notifier, worker, reload, url, awaited, machine
        )
        view = View(loop, work_queue, parts, stored)
        parts.append(HttpServer(create_app(view, guard), listener, work_queue))

        gc.collect()  # what starting has left, which would hold up the first alerts
        for part in parts:
            part.start()
        log.info("started", extra={"url": url, "state": config.state})
        try:
            on_start(view)
            loop.run()
        finally:
            _turn_callers_away(work_queue)
            _stop(parts)
        totals = {"documents": loop.snapshot.engine.documents_seen, "unsent": store.unsent_count()}
        log.info("stopped", extra=totals)


def _kafka(config: Config, cluster: Cluster) -> Transport:
    kafka = cluster.config
    if config.encoder and "max_poll_records" not in kafka.client | kafka.consumer:
        cluster.options.consumer["max_poll_records"] = MOST_RECORDS_AT_ONCE
    receiver = RecordReceiver(kafka, config.documents)
    documents = KafkaSource(cluster, kafka.topics.wanted, kafka.start, config.window, receiver)
    labels = KafkaSource(cluster, kafka.topics.labels, "earliest", receiver=RecordReceiver(kafka))
    return {"documents": documents, "labels": labels}, KafkaSink(cluster)


def _coordinator_cluster(kafka: Kafka, stored: StoredEngine) -> CoordinatorCluster:
    with stored.store.transaction() as db:
        return CoordinatorCluster(kafka, Envelope(Secret(stored.secret)), last_policy(db))


def _was_split(kafka: Kafka, stored: StoredEngine) -> bool:
    cursor = stored.store.cursor("documents", kafka.topics.source)
    return bool(cursor and cursor.relay)


def _files(
    config: Config, files: Files, readers: dict[Input, InputReader], given: Source | None
) -> Transport:
    size = MOST_BYTES_AT_ONCE if config.encoder else CHUNK_BYTES

    def source(path: Path, options: FileOptions, required: bool) -> Source:
        if path == STANDARD_INPUT or path.is_fifo():
            return StreamSource(path, options, size)
        if required:
            path.open("rb").close()

        def follow() -> bool:
            # Labels are followed for as long as documents come.
            return files.follow or (not required and readers["documents"].is_alive())

        return FileSource(path, options, follow=follow, required=required, chunk_bytes=size)

    documents = given or source(
        files.documents, reading_of(files, config.documents).options(), required=True
    )
    labels = source(files.labels, FileOptions(), required=False)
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


def _turn_callers_away(work_queue: WorkQueue) -> None:
    """Or each would hold up the exit until its own time ran out."""
    for event in [work_queue.get() for _ in range(work_queue.qsize())]:
        if isinstance(event, Call) and event.answer.set_running_or_notify_cancel():
            event.answer.set_exception(TimeoutError("the daemon is stopping"))


def _stop(parts: Sequence[ServiceThread]) -> None:
    for part in parts:
        part.stop()
    deadline = time.monotonic() + _JOIN_SECONDS
    for part in parts:
        part.join(max(deadline - time.monotonic(), 0))
