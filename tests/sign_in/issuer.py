"""An issuer that signs what a test asks for, and serves its public keys on loopback."""

import json
import threading
import time
import tomllib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from scripts.reference import ROOT

RECIPE = ROOT / "deploy" / "oauth2-proxy"
SETTINGS = tomllib.loads((RECIPE / "sign-in.toml").read_text())["http"]["sign_in"]
NAME = "first@example.org"


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


class Issuer:
    def __init__(self):
        self.keys, self.fetches, self.broken_answer = {"first": new_key()}, 0, None

    def identity(self, *groups, kid="first", key=None, algorithm="ES256", **changes):
        """A claim that is None is left out."""
        claims = {"iss": SETTINGS["issuer"], "aud": SETTINGS["audience"], "exp": time.time() + 3600}
        claims |= {"email": NAME, "groups": list(groups)} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        key = self.keys[kid] if key is None else key
        return jwt.encode(claims, key, algorithm, {"kid": kid})

    def answer(self):
        self.fetches += 1
        keys = [
            jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
            for kid, key in self.keys.items()
        ]
        return self.broken_answer or (200, json.dumps({"keys": keys}))


def bearer(credential):
    return {"Authorization": f"Bearer {credential}"}


@contextmanager
def issuing():
    issuer = Issuer()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = issuer.answer()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer.settings = SETTINGS | {"keys_url": f"http://127.0.0.1:{server.server_port}/keys"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()
