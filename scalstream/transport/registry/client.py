"""Asks the registry for schemas, and tells a schema that it lacks from a registry that fails."""

from collections.abc import Callable
from typing import Any, TypeVar

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from scalstream.config.credentials import Registry
from scalstream.transport.decoding.parsing import UnusableRecordError
from scalstream.transport.kafka.oauth import ClientCredentials
from scalstream.transport.ports import UnavailableError

_TIMEOUT_SECONDS = 5
# For a subject, a version and a schema. A bare 404 comes from a proxy or a wrong address.
_NOT_FOUND = (40401, 40402, 40403)
_SERIALIZED = "serialized"
"""Asks for a Protobuf schema as a descriptor. Other kinds ignore it."""

Answer = TypeVar("Answer")


class RegistryClient:
    """Raises UnusableRecordError for what the registry does not hold, else UnavailableError."""

    def __init__(self, config: Registry) -> None:
        self.address = ",".join(config.url)
        settings = _settings(config)
        try:
            self._client: Any = SchemaRegistryClient(settings)
        except OSError as error:
            raise ValueError(
                f"kafka.registry cannot be set up ({error}); check its files and key_password."
                " Certificates and keys must be PEM files"
            ) from None

    def check(self) -> None:
        self._ask("the subjects", lambda: self._client.get_subjects(limit=1))

    def schema(self, name: int | str, subject: str) -> Schema:
        """By its id or its GUID. The subject tells ids apart in a registry with contexts."""
        client, what = self._client, f"schema {name}"
        if isinstance(name, str):
            return self._ask(what, lambda: _whole(client.get_schema_by_guid(name, _SERIALIZED)))
        try:
            return self._ask(what, lambda: _whole(client.get_schema(name, subject, _SERIALIZED)))
        except UnusableRecordError:
            # Subjects can be named after the record, and topics can be mirrored under new names.
            return self._ask(what, lambda: _whole(client.get_schema(name, None, _SERIALIZED)))

    def references(self, schema: Schema) -> dict[str, str]:
        """The text of all that it refers to, however indirectly, by name."""
        found: dict[str, str] = {}
        waiting = list(schema.references or ())
        while waiting:
            reference = waiting.pop()
            if (name := reference.name or "") not in found:
                inner = self._version(reference.subject or "", reference.version or 0)
                found[name] = inner.schema_str or ""
                waiting += inner.references or ()
        return found

    def _version(self, subject: str, version: int) -> Schema:
        return self._ask(
            f"version {version} of {subject}",
            lambda: _whole(self._client.get_version(subject, version, True, _SERIALIZED).schema),
        )

    def _ask(self, what: str, request: Callable[[], Answer]) -> Answer:
        try:
            return request()
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                raise UnusableRecordError("unknown_schema", f"the registry has no {what}") from None
            cause = f"HTTP {error.http_status_code}"
            if error.error_code != SchemaRegistryError.UNKNOWN and error.error_message:
                cause += f": {' '.join(str(error.error_message).split())[:300]}"
            if error.http_status_code in (401, 403):
                cause += "; check the credentials, and that they may read it"
        except Exception as error:  # the client lets through those of HTTP, TLS and JSON
            cause = str(error) or type(error).__name__
        self._client.clear_caches()  # or it would keep an answer that was none
        raise UnavailableError(
            f"the schema registry at {self.address} does not give {what} ({cause});"
            " see kafka.registry"
        )


def _whole(schema: Schema) -> Schema:
    if not schema.schema_str:
        raise ValueError("its answer holds no schema")
    return schema


def _settings(config: Registry) -> dict[str, Any]:
    files = {"ca": config.ca_file, "certificate": config.cert_file, "key": config.key_file}
    settings: dict[str, Any] = {f"ssl.{k}.location": str(path) for k, path in files.items() if path}
    # The reader tries again by itself, and says meanwhile what it waits for.
    settings |= {"url": ",".join(config.url), "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
    if config.cert_file:  # with no password at all, OpenSSL would ask on standard input
        settings["ssl.key.password"] = config.key_password.reveal() if config.key_password else ""
    if config.password:
        settings["basic.auth.user.info"] = f"{config.username}:{config.password.reveal()}"
    if config.token or config.oauth:
        settings |= {
            "bearer.auth.credentials.source": "CUSTOM",
            "bearer.auth.custom.provider.function": _bearer(config),
            "bearer.auth.custom.provider.config": {},
        }
    return settings


def _bearer(config: Registry) -> Callable[[Any], dict[str, str]]:
    extensions = config.oauth.extensions if config.oauth else {}
    fields = {"bearer.auth.logical.cluster": extensions.get("logicalCluster", "")}
    if pool := extensions.get("identityPoolId"):
        fields["bearer.auth.identity.pool.id"] = pool
    provider = ClientCredentials(config.oauth, "kafka.registry.oauth") if config.oauth else None

    def token() -> str:
        if provider:
            return provider.token()
        assert config.token
        # Read each time, since a file may be renewed. An HTTP library would quote a bad one.
        if not (given := config.token.reveal()).isascii() or given.split() != [given]:
            raise ValueError("kafka.registry.token holds a space or a character outside ASCII")
        return given

    if config.token:
        token()
    return lambda _: fields | {"bearer.auth.token": token()}
