"""The HTTP socket, and the thread that serves it."""

import socket

import uvicorn
from fastapi import FastAPI

from scalstream.config.daemon import Http
from scalstream.daemon.threads.events import WorkQueue
from scalstream.daemon.threads.pumps import ServiceThread


def listen(http: Http) -> socket.socket:
    family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
    try:
        listener = socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise OSError(f"cannot serve HTTP: {error.strerror}; see http.host and http.port") from None
    # Connections inherit it. asyncio leaves it off here, which would delay each answer by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class HttpServer(ServiceThread):
    def __init__(self, app: FastAPI, listener: socket.socket, work_queue: WorkQueue) -> None:
        super().__init__("http", work_queue)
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
