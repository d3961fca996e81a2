"""Small stand-ins on loopback for the HTTP services beside a broker."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

SECRET = "client-secret-1"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Service:
    """While `failure` is a status and a body, that is its answer. With 0 it hangs up."""

    def __init__(self, tls=None):
        self.failure, self.requests = None, []
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                url = urlsplit(self.path)
                service.requests.append((url.path, self.headers, body))
                status, answer = service.failure or service.answer(
                    url.path, dict(parse_qsl(url.query)), self.headers, body
                )
                if status:
                    content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                    self.send_response(status)
                    self.send_header("Content-Length", str(len(content)))
                    self.end_headers()
                    self.wfile.write(content)

            do_POST = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class TokenEndpoint(Service):
    """`issue` makes a token from its life in seconds and the request's form."""

    def __init__(self, issue, seconds=600):
        super().__init__()
        self.issue, self.seconds = issue, seconds
        self.settings = {"token_url": self.url, "client_id": "watcher", "client_secret": SECRET}

    def answer(self, path, query, headers, body):
        form = dict(parse_qsl(body.decode()))
        if headers["Authorization"] != basic("watcher", SECRET):
            return 401, {"error": "invalid_client", "error_description": "Wrong\ncredentials"}
        if form["grant_type"] != "client_credentials":
            return 400, {"error": "unsupported_grant_type"}
        return 200, {"access_token": self.issue(self.seconds, form), "expires_in": self.seconds}


class StandInRegistry(Service):
    """As much of Confluent's API as its serialisers and our reader use.

    `authorization` is the header that it demands. It keeps schemas as they were sent.
    """

    def __init__(self, authorization=None, tls=None):
        super().__init__(tls)
        self.authorization, self.schemas, self.subjects = authorization, [], {}

    def answer(self, path, query, headers, body):
        if self.authorization and headers["Authorization"] != self.authorization:
            return 401, {"error_code": 40101, "message": "Unauthorized"}
        sent = body and {k: v for k, v in json.loads(body).items() if v}
        match [unquote(step) for step in path.strip("/").split("/")]:
            case ["subjects"]:
                return 200, list(self.subjects)
            case ["subjects", subject, "versions"] if sent:
                self.schemas += [sent] * (sent not in self.schemas)
                versions = self.subjects.setdefault(subject, [])
                versions += [sent] * (sent not in versions)
                return 200, self._described(sent, subject)
            case ["subjects", subject] if sent in self.subjects.get(subject, ()):
                return 200, self._described(sent, subject)
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                return 200, self._described(self.subjects[subject][int(version) - 1], subject)
            case ["schemas", "ids" | "guids" as kind, name]:
                number = int(name) if kind == "ids" else uuid.UUID(name).int
                if 0 < number <= len(self.schemas):
                    schema = self.schemas[number - 1]
                    if "subject" not in query or schema in self.subjects.get(query["subject"], ()):
                        return 200, schema
                return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 40401, "message": "Subject not found"}

    def _described(self, schema, subject):
        number, version = self.schemas.index(schema) + 1, self.subjects[subject].index(schema) + 1
        guid = str(uuid.UUID(int=number))
        return schema | {"id": number, "guid": guid, "subject": subject, "version": version}
