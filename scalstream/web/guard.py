"""Who may ask: tokens and people with roles, and the checks that keep other sites' pages out."""

import hashlib
import hmac
import re
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from scalstream.config.daemon import Http, Role
from scalstream.config.values import is_loopback
from scalstream.web.callers import Caller, unauthorised

MOST_REQUEST_BYTES = 1 << 20
_USABLE_TOKEN = re.compile(r"[!-~]{16,}")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


class Guard:
    """Checks requests. With neither tokens nor sign-in, any local program is an admin."""

    def __init__(self, http: Http) -> None:
        self.sign_in, self._is_open = http.sign_in, http.is_open
        self._public_origin = None
        if http.sign_in:
            from scalstream.web.identity import Identities

            self._identities = Identities(http.sign_in)
            if http.public_url:
                self._public_origin = "{}://{}".format(*urlsplit(http.public_url.lower()))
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
        if self._is_open and not _names_loopback(host):
            return HTTPException(403, "without tokens, only localhost is served")
        own_origins = (None, f"http://{host}", f"https://{host}", self._public_origin)
        if origin not in own_origins or (self.sign_in and _is_from_another_site(request)):
            return HTTPException(403, "requests from other sites are refused")
        if "transfer-encoding" in request.headers:
            return HTTPException(411, "a request body needs a Content-Length")
        if int(request.headers.get("content-length", 0)) > MOST_REQUEST_BYTES:
            return HTTPException(413, f"a request may take {MOST_REQUEST_BYTES:,} bytes")
        return None

    def caller(self, request: Request, bearer: Bearer) -> Caller:
        """A dependency that lets through whoever is known, even with no role."""
        if self._is_open:
            return Caller(frozenset(["admin"]))
        if role := self._role_of(bearer.credentials if bearer else ""):
            return Caller(frozenset([role]))
        if not (identity := self.identity_in(request)):
            needed = "sign-in or a bearer token" if self.sign_in else "a bearer token"
            raise unauthorised(f"{needed} is needed")
        person = self._identities.caller(identity)
        # The proxy's cookie goes with any site's form. JSON needs our leave, which is never given.
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if request.method == "POST" and media_type != "application/json":
            raise HTTPException(403, "after sign-in, a POST needs Content-Type: application/json")
        return person

    def identity_in(self, request: Request) -> str | None:
        """What has the place and the shape of a JWT. It is not verified."""
        words = request.headers.get(self.sign_in.header, "").split() if self.sign_in else []
        return words[-1] if words and words[-1].count(".") == 2 else None

    def needs(self, *roles: Role) -> Callable[..., None]:
        """A dependency that lets only these roles through."""

        def check(caller: Annotated[Caller, Depends(self.caller)]) -> None:
            if not caller.has_any(roles):
                raise HTTPException(403, f"this needs the role {' or '.join(roles)}")

        return check

    def _role_of(self, token: str) -> Role | None:
        digest = _digest(token)
        matches = (
            role for known, role in self._roles.items() if hmac.compare_digest(known, digest)
        )
        return next(matches, None)


def _is_from_another_site(request: Request) -> bool:
    """By the browser's word. A link may be followed, as from a notification or after sign-in."""
    site, target = request.headers.get("sec-fetch-site"), request.headers.get("sec-fetch-dest")
    is_link = request.method == "GET" and target == "document"
    return site in ("cross-site", "same-site") and not is_link


def _names_loopback(host: str) -> bool:
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
