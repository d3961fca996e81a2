"""Serve the review page for one review or study."""

import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode, urlsplit

import uvicorn
from fastapi import Depends, FastAPI

from scalstream.config.daemon import Http
from scalstream.offline.local_review.queue import Judged, LocalQueue
from scalstream.offline.local_review.store import ReviewStore
from scalstream.web.guard import Guard
from scalstream.web.pages import page_routes, protect
from scalstream.web.routes.access import Page, access_routes
from scalstream.web.routes.queue import review_routes

UNDO_SECONDS = 5
"""How long a finished review is served with no tab open: enough for a reload or a retry."""
_POLL_SECONDS = 0.25
_PAGE = Page("/", "review.html", "Review", ("reviewer",))


def review_app(queue: LocalQueue, token: str) -> FastAPI:
    guard = Guard(Http.model_validate({"tokens": [{"role": "reviewer", "token": token}]}))
    app = FastAPI(
        title="scalstream review", openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    protect(app, guard)
    app.include_router(page_routes({_PAGE.path: _PAGE.file}))
    app.include_router(access_routes([_PAGE], guard))
    app.include_router(review_routes(queue, guard))

    @app.get("/api/pages/verdicts", dependencies=[Depends(guard.caller)], include_in_schema=False)
    def verdicts() -> list[Judged]:
        return queue.correctable()

    return app


def has_tab_left_open(store: ReviewStore) -> bool:
    """Whether the last run ended under an open tab, which may hold answers."""
    return store.entry("tab_left_open") == "true"


@contextmanager
def serving_queue(
    queue: LocalQueue, store: ReviewStore, host: str, port: int, warn: Callable[[str], None]
) -> Iterator[str]:
    """Yields the address. Port 0 is the last run's if that is free, since a tab may wait there."""
    app, last = review_app(queue, queue.token), int(store.entry("port") or 0)
    with ExitStack() as stack:
        try:
            address = stack.enter_context(serving(app, host, port or last))
        except OSError:
            if port or not last:
                raise
            address = stack.enter_context(serving(app, host))
        used = urlsplit(address).port
        with queue.lock:
            if last not in (0, used) and has_tab_left_open(store):
                warn(
                    f"Warning: a tab that is still open on port {last} cannot send its answers "
                    f"until this runs with --port {last}."
                )
            store.set_entry("port", str(used))
            store.set_entry("tab_left_open", "true")
        yield address
    if not queue.has_open_tab:
        store.set_entry("tab_left_open", "false")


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


def wait_until_finished(
    queue: LocalQueue, on_finished: Callable[[], None], expects_tab: bool = False
) -> None:
    """Until all is judged and no tab is open, or Ctrl-C or SIGTERM. Call it on the main thread.

    `on_finished` is called when all is judged, and again after each correction.
    """
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    unused_for, finished_with = 0.0, None
    try:
        while unused_for < UNDO_SECONDS:
            with queue.lock:
                if (finished := queue.finished) and finished_with != queue.labels_given:
                    finished_with = queue.labels_given
                    on_finished()
            in_use = queue.has_open_tab or (expects_tab and not queue.has_had_tab)
            unused_for = unused_for + _POLL_SECONDS if finished and not in_use else 0
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        return
    finally:
        signal.signal(signal.SIGTERM, before)
