"""How to sign in to the services beside the broker: an OAuth provider and a schema registry."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scalstream.config.engine import Section
from scalstream.config.values import Location, SecretSetting


def _without_credentials(address: str) -> str:
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('expected an address such as "https://example.org:8081"')
    if "@" in parts.netloc:
        raise ValueError("the address is shown in logs, so give credentials in their own settings")
    return address


def _split_at_commas(given: object) -> object:
    if given in ([], ()):
        raise ValueError("give at least one address")
    return [each.strip() for each in given.split(",")] if isinstance(given, str) else given


ServiceUrl = Annotated[str, AfterValidator(_without_credentials)]


class OAuth(Section):
    """Sign in with tokens from OAuth's client credentials grant. They are renewed in time."""

    token_url: ServiceUrl
    """The provider's token endpoint."""
    client_id: str = Field(min_length=1)
    """The client's name at the provider."""
    client_secret: SecretSetting
    """Its secret."""
    scope: str | None = None
    """Scopes to ask for, with spaces between them."""
    audience: str | None = None
    """For providers that want one."""
    extensions: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z]+$")], Annotated[str, Field(pattern=r"^[ -~]+$")]
    ] = Field(default={})
    """Sent with each token, such as Confluent Cloud's `logicalCluster` and `identityPoolId`."""
    ca_file: Location | None = None
    """PEM certificates to trust for `token_url`, in place of the system's."""


class Registry(Section):
    """A Confluent-compatible schema registry, for Avro, Protobuf and JSON Schema."""

    url: Annotated[tuple[ServiceUrl, ...], BeforeValidator(_split_at_commas)]
    """Its address, or several that are tried in turn."""
    username: str | None = None
    """For basic authentication. On Confluent Cloud, the API key."""
    password: SecretSetting | None = None
    """Its password."""
    token: SecretSetting | None = None
    """A bearer token instead."""
    ca_file: Location | None = None
    """PEM certificates to trust for `url`."""
    cert_file: Location | None = None
    """A PEM client certificate, for mutual TLS."""
    key_file: Location | None = None
    """Its key, unless `cert_file` holds it."""
    key_password: SecretSetting | None = None
    """That key's password."""
    oauth: OAuth | None = None

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("give username and password together")
        if [self.username, self.token, self.oauth].count(None) < 2:
            raise ValueError("give only one of username, token and oauth")
        if (self.key_file or self.key_password) and not self.cert_file:
            raise ValueError("key_file and key_password need cert_file")
        return self
