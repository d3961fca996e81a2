"""Makes a kafka-python client and, when that fails, says why and leaves nothing behind."""

from typing import Any
from weakref import WeakKeyDictionary

from kafka import errors

from scalstream.transport.kafka import msk
from scalstream.transport.kafka.internals.network import Network

_NETWORKS = WeakKeyDictionary[Any, Network]()
_HINTS = {
    "UnsupportedSaslMechanism": "this port of the broker does not offer that sasl_mechanism",
    "CERTIFICATE_VERIFY_FAILED": "check kafka.client.ssl_cafile, and the host's name",
    "CERTIFICATE": "the broker wants a client certificate that it trusts; see ssl_certfile",
    "ECONNREFUSED": "is the broker running? See kafka.bootstrap_servers",
    "DNS": "check the name in kafka.bootstrap_servers",
}
# A broker that dislikes any of these hangs up, and kafka-python may lose the answer sent with that.
_OTHERWISE = "if the broker is up, check its port, and in kafka.client the security_protocol"
_WITH_SASL = " and the SASL mechanism, user and password"
_WITH_TOKEN = (
    " and sasl_mechanism, and whether the broker takes the issuer, audience and scope of"
    " kafka.oauth's token"
)
_WITH_IAM = " and sasl_mechanism, and whether the AWS role may use kafka-cluster:Connect there"
_WITH_TLS = " and the client's certificate"


def connect(client_class: Any, options: dict[str, Any]) -> Any:
    """Raises kafka-python's errors, or UnavailableError for want of a token or credentials.

    Its constructors start an I/O thread and then raise when no broker answers, so every retry
    during an outage would leak a thread and its sockets.
    """
    # On the I/O thread, the reason for a failure of these would be lost.
    if provider := options.get("sasl_oauth_token_provider"):
        provider.token()
    elif _mechanism(options) == msk.MECHANISM:
        msk.check_credentials()
    made: list[Network] = []

    def network(**settings: Any) -> Network:
        made.append(Network(**settings))
        return made[-1]

    try:
        client = client_class(**options, kafka_client=network)
    except Exception as error:
        cause = made[-1].cause if made else None
        for each in made:
            each.close()
        if isinstance(error, errors.KafkaTimeoutError):
            raise NoConnectionError(_with_hint(cause, options)) from error
        raise
    _NETWORKS[client] = made[-1]
    return client


def is_throttled(client: Any) -> bool:
    """Whether a broker has told this client, made by `connect`, to wait because of a quota."""
    return _NETWORKS[client].is_throttled


def refresh_brokers(client: Any) -> None:
    """Or an admin would not know of a broker that has come back for five minutes."""
    _NETWORKS[client].cluster.request_update()


class NoConnectionError(errors.KafkaError):  # type: ignore[misc]
    """No broker could be reached. The message says why."""

    def __str__(self) -> str:
        return str(self.args[0])


def _mechanism(options: dict[str, Any]) -> str | None:
    return options["sasl_mechanism"] if "SASL" in options.get("security_protocol", "") else None


def _with_hint(cause: Exception | None, options: dict[str, Any]) -> str:
    otherwise = _OTHERWISE
    if mechanism := _mechanism(options):
        own = {"OAUTHBEARER": _WITH_TOKEN, msk.MECHANISM: _WITH_IAM}
        otherwise += own.get(mechanism, _WITH_SASL)
    elif options.get("security_protocol") == "SSL":
        otherwise += _WITH_TLS
    hint = next((hint for sign, hint in _HINTS.items() if sign in str(cause)), otherwise)
    return f"cannot connect ({cause or 'no answer'}); {hint}"
