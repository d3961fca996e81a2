"""Wires a screener together. It keeps no state: all that it must remember is in Kafka."""

import logging
import signal
from queue import Empty

from threadpoolctl import threadpool_limits

from scalstream.config.daemon import Config
from scalstream.daemon import logs
from scalstream.daemon.loop import SHUTDOWN_SECONDS
from scalstream.daemon.split.screener import Screening
from scalstream.daemon.threads.events import Failed, Signalled, WorkQueue
from scalstream.daemon.threads.http import HttpServer, listen, url_of
from scalstream.sampling.keys import Secret
from scalstream.store.secret import existing_secret
from scalstream.transport.kafka.cluster import Cluster
from scalstream.web.guard import Guard
from scalstream.web.screener import create_screener_app

log = logging.getLogger(__name__)


def screen(config: Config) -> None:
    """Run until SIGTERM or SIGINT. Call it on the main thread."""
    assert config.kafka
    logs.configure(config.log)
    threadpool_limits(1)
    work_queue = WorkQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: work_queue.put(Signalled(received)))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # watches come with the policy

    guard, cluster = Guard(config.http), Cluster(config.kafka)
    secret = existing_secret(config.secret.reveal() if config.secret else None, config.state)
    screening = Screening(cluster, Secret(secret), work_queue)
    app = create_screener_app(screening.status, lambda: screening.is_stuck, guard)
    with listen(config.http) as listener:
        parts = screening, HttpServer(app, listener, work_queue)
        for part in parts:
            part.start()
        log.info("started", extra={"url": url_of(listener)})
        event = _first_of(work_queue)
        for part in parts:
            part.stop()
        # A transaction that this cuts short is aborted, and another screener does it again.
        screening.join(SHUTDOWN_SECONDS)
    if isinstance(event, Failed):
        raise event.error
    log.info("stopped", extra={"documents": screening.status().documents})


def _first_of(work_queue: WorkQueue) -> object:
    while True:
        try:
            # A signal that another thread receives would not end a wait without a limit.
            return work_queue.get(timeout=0.5)
        except Empty:
            continue
