"""The arguments for kafka-python's clients: our defaults, the user's, and those we must fix."""

import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.net.sasl import SASL_MECHANISMS
from pydantic import TypeAdapter, ValidationError

from scalstream.config.credentials import OAuth
from scalstream.config.daemon import Kafka
from scalstream.config.problems import describe, suggestion
from scalstream.config.values import SecretSetting
from scalstream.transport.kafka import msk

_DEFAULTS = {
    "client_id": "scalstream",
    "bootstrap_timeout_ms": 5000,
    "reconnect_backoff_max_ms": 1000,
    "request_timeout_ms": 15_000,
    "metrics_enabled": False,
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 200,
    "max_poll_records": 5000,
    "max_block_ms": 15_000,
    "delivery_timeout_ms": 30_000,
    "batch_size": 128 << 10,
}
# Counting each record once, and losing no message, rest on these.
_FIXED = {
    "group_id": None,
    "group_instance_id": None,
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "allow_auto_create_topics": False,
    "key_deserializer": None,
    "value_deserializer": None,
    "key_serializer": None,
    "value_serializer": None,
    "transactional_id": None,
    "acks": -1,
}
_OWN_SETTINGS = {
    "bootstrap_servers": "kafka.bootstrap_servers",
    "group_id": "kafka.group",
    "auto_offset_reset": "kafka.start",
    "allow_auto_create_topics": "kafka.create_topics",
    "sasl_oauth_token_provider": "kafka.oauth",
}
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


class Options(NamedTuple):
    """Keyword arguments for each kind of client."""

    admin: dict[str, Any]
    consumer: dict[str, Any]
    producer: dict[str, Any]


def client_options(config: Kafka) -> Options:
    """Raises ValueError naming a wrong setting. The result holds secrets: never log it."""
    admin, consumer, producer = (
        client.DEFAULT_CONFIG for client in (KafkaAdminClient, KafkaConsumer, KafkaProducer)
    )
    shared = _checked("client", config.client, admin | consumer | producer)
    if config.oauth:
        shared = _with_oauth(shared, config.oauth)

    def options(known: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
        servers = {"bootstrap_servers": list(config.bootstrap_servers)}
        merged = {**_DEFAULTS, **shared, **own, **_FIXED, **servers}
        return _secured({name: value for name, value in merged.items() if name in known})

    return Options(
        options(admin, {}),
        options(consumer, _checked("consumer", config.consumer, consumer)),
        options(producer, _checked("producer", config.producer, producer)),
    )


def _with_oauth(given: dict[str, Any], oauth: OAuth) -> dict[str, Any]:
    from scalstream.transport.kafka.oauth import ClientCredentials

    options = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"} | given
    if options["sasl_mechanism"] != "OAUTHBEARER" or "SASL" not in options["security_protocol"]:
        raise ValueError(
            "kafka.oauth signs in with OAUTHBEARER over SASL_SSL or SASL_PLAINTEXT;"
            " see sasl_mechanism and security_protocol in kafka.client"
        )
    return options | {"sasl_oauth_token_provider": ClientCredentials(oauth, "kafka.oauth")}


def _checked(table: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for name, value in given.items():
        setting = f"kafka.{table}.{name}"
        if name in _OWN_SETTINGS:
            raise ValueError(f"{setting} cannot be set; use {_OWN_SETTINGS[name]}")
        if name in _FIXED:
            raise ValueError(f"{setting} cannot be set: scalstream's guarantees depend on it")
        if name not in known:
            raise ValueError(
                f"unknown setting {setting}{suggestion(name.replace('.', '_'), known)}"
            )
        if isinstance(value, SecretSetting):
            value = value.reveal()
        if isinstance(known[name], int | float):
            # The environment gives only strings.
            kind = bool if isinstance(known[name], bool) else int
            try:
                value = TypeAdapter(kind).validate_python(value)
            except ValidationError as error:
                raise ValueError(f"{setting}: {describe(error)}") from None
        if name.startswith("ssl_") and name.endswith("file") and not Path(value).is_file():
            raise ValueError(f"{setting}: {value} is not a file")
        options[name] = tuple(value) if name == "api_version" and type(value) is list else value
    return options


def _secured(options: dict[str, Any]) -> dict[str, Any]:
    protocol = options.get("security_protocol", "PLAINTEXT")
    if protocol not in _PROTOCOLS:
        raise ValueError(f"kafka.client.security_protocol is one of {', '.join(_PROTOCOLS)}")
    if protocol.startswith("SASL"):
        _check_sasl(options)
    if protocol.endswith("SSL"):
        if "ssl_certfile" in options:
            options.setdefault("ssl_password", "")  # or OpenSSL would ask on standard input
        context = _tls_context(options)
        # kafka-python fails on the first and ignores the second. Left to itself, it reads the
        # files for each connection, and so picks up a renewed certificate.
        if options.pop("ssl_crlfile", None) or "ssl_ciphers" in options:
            options["ssl_context"] = context
    elif unused := [name for name in options if name.startswith("ssl_") and name.endswith("file")]:
        raise ValueError(f'kafka.client.{unused[0]} needs security_protocol = "SSL" or "SASL_SSL"')
    return options


def _check_sasl(options: Mapping[str, Any]) -> None:
    mechanism = str(options.get("sasl_mechanism"))
    if mechanism not in SASL_MECHANISMS:
        raise ValueError(f"kafka.client.sasl_mechanism is one of {', '.join(SASL_MECHANISMS)}")
    if mechanism == "OAUTHBEARER" and "sasl_oauth_token_provider" not in options:
        raise ValueError("OAUTHBEARER needs a [kafka.oauth] table")
    if mechanism == msk.MECHANISM:
        msk.check_settings(options)
    for name in ("sasl_plain_username", "sasl_plain_password"):
        if mechanism.startswith(("PLAIN", "SCRAM")) and not isinstance(options.get(name), str):
            raise ValueError(f"{mechanism} needs kafka.client.{name}, as a string")


def _tls_context(options: Mapping[str, Any]) -> ssl.SSLContext:
    settings = "ssl_cafile"
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = options.get("ssl_check_hostname", True)
        if "ssl_cafile" in options:
            context.load_verify_locations(options["ssl_cafile"])
        else:
            context.load_default_certs()
        if "ssl_certfile" in options:
            settings = "ssl_certfile, ssl_keyfile and ssl_password"
            context.load_cert_chain(
                options["ssl_certfile"], options.get("ssl_keyfile"), options["ssl_password"]
            )
        if (settings := "ssl_crlfile") in options:
            context.load_verify_locations(options[settings])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if (settings := "ssl_ciphers") in options:
            context.set_ciphers(options[settings])
    except OSError as error:
        raise ValueError(
            f"TLS cannot be set up ({error}); check {settings} in kafka.client."
            " Certificates and keys must be PEM files, not Java keystores"
        ) from None
    return context
