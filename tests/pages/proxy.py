"""A proxy on loopback that takes a prefix off each path, and keeps the `Host` header."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

PREFIX = "/tools/scalstream"


@contextmanager
def proxied(daemon):
    """The daemon's address behind it. It follows the daemon to a new port."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            address = daemon.url + self.path.removeprefix(PREFIX)
            try:
                answer = client.request(
                    self.command, address, headers=self.headers.items(), content=body
                )
            except httpx.TransportError:
                return self.send_error(502)
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(answer.content)

        def log_message(self, *_):
            pass

        do_GET = do_POST = do_PATCH = do_DELETE = forward  # noqa: N815 (the base class's names)

    with (
        httpx.Client(trust_env=False, timeout=60) as client,
        ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server,
    ):
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        server.shutdown()
