"""Receivers on loopback: HTTP with or without TLS, and SMTP."""

import base64
import email
import email.policy
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from scalstream.messages import Alert, Event

KEY = "whsec_" + base64.b64encode(b"a key for these tests, and no more").decode()
HIDDEN = "hiddenpart"
"""In every address, so that tests can look for it where it must not be."""
NOON = "2026-03-02T12:00:00Z"


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"] or 0))
        status = server.status(body) if callable(server.status) else server.status
        server.requests.append(Request(self.path, dict(self.headers), body, status))
        server.answering.wait()
        answer = b"ok" if status == 200 else self.path.encode()  # as error pages often do
        with suppress(ConnectionError):
            self.send_response(status)
            for header in ({"content-length": str(len(answer))} | server.headers).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(answer)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class HttpReceiver(ThreadingHTTPServer):
    def __init__(self, status, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.status, self.headers, self.requests = status, {}, []
        self.answering = threading.Event()
        self.answering.set()
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}/{HIDDEN}"

    def taken(self, *types):
        """The notifications that it has accepted. Raises if a signature is wrong."""
        accepted = [each for each in self.requests if each.status == 200]
        verified = [Webhook(KEY).verify(each.body, each.headers) for each in accepted]
        return [each for each in verified if not types or each["type"] in types]


@contextmanager
def http_receiver(status=200, tls=None):
    with HttpReceiver(status, tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


class Mailbox:
    def __init__(self, port):
        self.mails, self.refused = [], set()
        self.url = f"mailto://127.0.0.1:{port}?from=scalstream@example.org&to={HIDDEN}@example.org"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address in self.refused:
            return f"550 no {address} here"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def mail_receiver():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    mailbox = Mailbox(port)
    controller = Controller(mailbox, "127.0.0.1", port, server_hostname="test", ready_timeout=60)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


@contextmanager
def closed_port():
    """Ours, so that nothing else is there, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def webhook_table(name, url, more=""):
    return f'[[notifications.webhooks]]\nname = "{name}"\nurl = "{url}"\nkey = "{KEY}"\n{more}\n'


def apprise_table(name, url, more=""):
    return f'[[notifications.apprise]]\nname = "{name}"\nurl = "{url}"\n{more}\n'


def alert(number=1, **fields):
    made = {"id": f"a{number}", "time": NOON, "watch": "cards", "watch_revision": 1, "score": 0.9}
    made |= {"document_id": f"d{number}", "group_id": f"{number:016x}", "probability": 0.82}
    made |= {"provisional": False, "trigger": "score", "text": f"card dumps {number}"}
    return Alert(**made | fields)


def event(kind, **fields):
    made = {"id": kind, "time": NOON, "watch": "cards", "watch_revision": 1, "summary": "News."}
    return Event(kind=kind, **made | fields)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value
