"""An OpenAI-compatible server on loopback, which can be told to misbehave."""

import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.daemon.synthetic import WORDS


def completion(content, usage=True):
    body = {"choices": [{"message": {"role": "assistant", "content": content}}]}
    counts = {"usage": {"prompt_tokens": 100, "completion_tokens": 2}} if usage else {}
    return 200, {}, json.dumps(body | counts).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.seen.append((self.path, self.headers, body))
        server.answering.wait()
        try:
            status, headers, reply = server.script.popleft()
        except IndexError:
            about_cards = any(word in body["messages"][1]["content"] for word in WORDS["cards"])
            status, headers, reply = completion("Yes." if about_cards else "no")
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in ({"content-length": len(reply)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def mock_endpoint():
    """It gives the replies in `script` first, and hangs while `answering` is clear."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.seen, server.script, server.answering = [], deque(), threading.Event()
        server.settings = {"url": f"http://127.0.0.1:{server.server_port}/v1/", "model": "mock"}
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
