"""Verifies the JWT that a sign-in proxy passes on, and reads a name and roles from it."""

import logging
import time
from typing import Any, get_args

import jwt
from fastapi import HTTPException

from scalstream.config.sign_in import Role, SignIn
from scalstream.web.callers import MOST_NAME_CHARACTERS, Caller, unauthorised

log = logging.getLogger(__name__)

KEYS_KEPT_SECONDS = 300
FETCH_PAUSE_SECONDS = 5
"""Between fetches for an unknown key, and after one that failed."""
_FETCH_LIMIT_SECONDS = 5
_CLOCK_SKEW_SECONDS = 30
# Never a shared secret: the keys are public.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
# The library's own messages may quote what the sender wrote.
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "has expired",
    jwt.ImmatureSignatureError: "is not valid yet; check the clocks",
    jwt.InvalidIssuerError: "is from another issuer than http.sign_in.issuer",
    jwt.InvalidAudienceError: "is for another audience than http.sign_in.audience",
    jwt.InvalidSignatureError: "has a wrong signature",
    jwt.MissingRequiredClaimError: "lacks one of the claims iss, aud and exp",
    jwt.PyJWKClientError: "is not signed by any key at http.sign_in.keys_url",
}


class IssuerKeys(jwt.PyJWKClient):
    """Raises OSError while they cannot be had."""

    def __init__(self, settings: SignIn) -> None:
        super().__init__(
            str(settings.keys_url),
            lifespan=KEYS_KEPT_SECONDS,
            timeout=_FETCH_LIMIT_SECONDS,
            cooldown_duration=FETCH_PAUSE_SECONDS,
        )
        self._failed_at, self._failure = float("-inf"), ""

    def fetch_data(self) -> Any:
        # Or requests would queue for a silent issuer, and take every thread from tokens too.
        if time.monotonic() - self._failed_at >= FETCH_PAUSE_SECONDS:
            try:
                return super().fetch_data()
            except (jwt.PyJWTError, OSError, ValueError) as error:
                self._failed_at = time.monotonic()
                self._failure = f"http.sign_in.keys_url gives no keys: {error.__cause__ or error}"
                log.error("nobody can sign in", extra={"problem": self._failure})
        raise OSError(self._failure)


class Identities:
    """Any thread may call, and a call may wait for the issuer's keys."""

    def __init__(self, settings: SignIn) -> None:
        self._settings, self._keys = settings, IssuerKeys(settings)

    def caller(self, identity: str) -> Caller:
        """Raises HTTPException: 401 for a JWT that proves nothing, 503 if that cannot be told."""
        claims, settings = self._verified(identity), self._settings
        name = _claim(claims, settings.name_claim)
        name = name.strip() if isinstance(name, str) else ""
        if not 0 < len(name) <= MOST_NAME_CHARACTERS or not name.isprintable():
            raise unauthorised(
                f"the identity has no name of up to {MOST_NAME_CHARACTERS} printable characters"
                " in the claim that http.sign_in.name_claim names"
            )
        uses_email = "email" in (settings.name_claim, settings.groups_claim)
        if uses_email and claims.get("email_verified") in (False, "false"):
            raise unauthorised("the identity's email address is not verified")
        listed = _claim(claims, settings.groups_claim)
        groups = listed if isinstance(listed, list) else [listed]
        roles = (
            role
            for role in get_args(Role)
            if role == settings.default_role
            or any(group in groups for group in getattr(settings.roles, role))
        )
        return Caller(frozenset(roles), name)

    def _verified(self, identity: str) -> dict[str, Any]:
        try:
            return jwt.decode(
                identity,
                self._keys.get_signing_key_from_jwt(identity),
                _ALGORITHMS,
                options={"require": ["exp", "iss", "aud"]},
                issuer=[self._settings.issuer],
                audience=self._settings.audience,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except jwt.PyJWTError as error:
            reason = _REASONS.get(type(error), "is no JWT that the issuer has signed")
            raise unauthorised(f"the identity {reason}") from None
        except OSError:
            raise HTTPException(503, "the issuer's keys cannot be had; the log says why") from None


def _claim(claims: dict[str, Any], path: str) -> object:
    """A name may hold dots itself.

    >>> _claim({"https://example.org/groups": 1}, "https://example.org/groups")
    1
    >>> _claim({"realm_access": {"roles": 2}}, "realm_access.roles")
    2
    """
    if path in claims:
        return claims[path]
    first, _, rest = path.partition(".")
    return _claim(inner, rest) if isinstance(inner := claims.get(first), dict) else None
