"""Serve the review page for one review or study."""

import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

import uvicorn
from fastapi import FastAPI

from scalstream.config.daemon import Http
from scalstream.offline.local_review.queue import LocalQueue
from scalstream.web.guard import Guard
from scalstream.web.pages import page_routes, protect
from scalstream.web.routes.queue import ReviewQueue, review_routes

UNDO_SECONDS = 5
"""How long the page stays up after the last verdict, so that it too can be undone."""
_POLL_SECONDS = 0.25


def review_app(queue: ReviewQueue, token: str) -> FastAPI:
    guard = Guard(Http.model_validate({"tokens": [{"role": "reviewer", "token": token}]}))
    app = FastAPI(
        title="scalstream review", openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    protect(app, guard)
    app.include_router(page_routes({"/": "review.html"}))
    app.include_router(review_routes(queue, guard))
    return app


@contextmanager
def serving(app: FastAPI, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Yields the address. Requests that are under way are finished before it ends."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=30)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
    with listener:
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def link(address: str, token: str, reviewer: str) -> str:
    return f"{address}/#{urlencode({'token': token, 'reviewer': reviewer})}"


def wait_until_finished(queue: LocalQueue) -> None:
    """Ctrl-C and SIGTERM end the wait too. Call it on the main thread."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    finished_for = 0.0
    try:
        while finished_for < UNDO_SECONDS:
            time.sleep(_POLL_SECONDS)
            finished_for = finished_for + _POLL_SECONDS if queue.finished else 0
    except KeyboardInterrupt:
        return
    finally:
        signal.signal(signal.SIGTERM, before)
