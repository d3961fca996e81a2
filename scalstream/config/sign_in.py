"""Whose word is taken for who someone is, and which groups have which role."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from scalstream.config.engine import Section
from scalstream.config.values import Strings, is_loopback

Role = Literal["reviewer", "viewer", "analyst", "admin"]


def _safe_from_tampering(url: HttpUrl) -> HttpUrl:
    # Whoever can change the keys on their way can sign in as anyone.
    if url.scheme != "https" and not is_loopback((url.host or "").strip("[]")):
        raise ValueError("must begin with https://, unless it is on this machine")
    if url.username or url.password:
        raise ValueError("must hold no user or password")
    return url


def _followable(address: str) -> str:
    if not address.startswith(("/", "https://", "http://")):
        raise ValueError('expected a path such as "/oauth2/sign_out", or a whole address')
    return address


class RoleGroups(Section):
    """For each role, the groups that have it. A person has the roles of all their groups."""

    reviewer: Strings = ()
    """They judge documents."""
    viewer: Strings = ()
    """They read."""
    analyst: Strings = ()
    """They read, and act in the inbox."""
    admin: Strings = ()
    """They may do everything."""


class SignIn(Section):
    """Take people's names and groups from the JWT that a sign-in proxy passes on."""

    issuer: str = Field(min_length=1)
    """The JWT's `iss`, exactly."""
    audience: Strings = Field(min_length=1)
    """Its `aud`, which is usually the proxy's client id. Of several, any one will do."""
    keys_url: Annotated[HttpUrl, AfterValidator(_safe_from_tampering)]
    """The issuer's public keys: `jwks_uri` in its `/.well-known/openid-configuration`."""
    header: str = Field(default="Authorization", pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """The header that holds the JWT, with or without "Bearer"."""
    name_claim: str = Field(default="email", min_length=1)
    """The claim that is kept with verdicts and triage. No two people may share it."""
    groups_claim: str = Field(default="groups", min_length=1)
    """The claim that lists groups, with dots for nesting: "realm_access.roles"."""
    default_role: Role | None = None
    """A role for everyone who signs in, whatever their groups."""
    sign_out_url: Annotated[str, AfterValidator(_followable)] | None = None
    """Where "Sign out" leads, such as "/oauth2/sign_out". Without it there is no such link."""
    roles: RoleGroups = RoleGroups()

    @model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if self.default_role is None and not any(groups for _, groups in self.roles):
            raise ValueError('nobody would have a role; give one, such as roles.admin = ["GROUP"]')
        return self
