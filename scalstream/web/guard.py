"""Who may ask: tokens with roles, and the checks that keep other sites' pages out."""

import hashlib
import hmac
import re
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from scalstream.config.daemon import Http, Role, is_loopback

MOST_REQUEST_BYTES = 1 << 20
_USABLE_TOKEN = re.compile(r"[!-~]{16,}")
_bearer = HTTPBearer(auto_error=False)


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


class Guard:
    """Checks requests. Without tokens any local program is an admin; with them, each needs one."""

    def __init__(self, http: Http) -> None:
        self._roles: dict[bytes, Role] = {}
        for number, entry in enumerate(http.tokens):
            token = entry.token.reveal()
            if not _USABLE_TOKEN.fullmatch(token):
                raise ValueError(
                    f"http.tokens[{number}] needs 16 or more ASCII characters, without spaces"
                )
            if self._roles.setdefault(_digest(token), entry.role) != entry.role:
                raise ValueError(f"http.tokens[{number}] repeats a token that has another role")

    def refusal(self, request: Request) -> HTTPException | None:
        """Checks that hold on every path, before any of the body is read."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A page can point its own name at 127.0.0.1. With tokens that gains it nothing.
        if not self._roles and not _names_loopback(host):
            return HTTPException(403, "without tokens, only localhost is served")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "requests from other sites are refused")
        if "transfer-encoding" in request.headers:
            return HTTPException(411, "a request body needs a Content-Length")
        if int(request.headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
            return HTTPException(413, f"a request may take {MOST_REQUEST_BYTES:,} bytes")
        return None

    def role(self, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> Role:
        """A dependency that lets any role through, and says which it is."""
        if (role := self._role_of(given.credentials if given else "")) is None:
            raise HTTPException(401, "a bearer token is needed", {"WWW-Authenticate": "Bearer"})
        return role

    def needs(self, *roles: Role) -> Callable[..., None]:
        """A dependency that lets only these roles through. An analyst is also a viewer."""
        allowed = {*roles, "analyst"} if "viewer" in roles else set(roles)

        def check(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> None:
            if self.role(given) not in allowed:
                raise HTTPException(403, f"this needs the role {' or '.join(roles)}")

        return check

    def _role_of(self, token: str) -> Role | None:
        if not self._roles:
            return "admin"
        digest = _digest(token)
        matches = (
            role for known, role in self._roles.items() if hmac.compare_digest(known, digest)
        )
        return next(matches, None)


def _names_loopback(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
