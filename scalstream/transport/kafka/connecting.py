"""Makes a kafka-python client and, when that fails, says why and leaves nothing behind."""

from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from scalstream.transport.kafka import msk

_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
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


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Remembers why connections failed. kafka-python reports every cause as a timeout."""

    cause: Exception | None = None

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        connection = super().get_connection(*arguments, **options)
        if not connection.init_future.is_done:
            connection.init_future.add_errback(self._remember)
        return connection

    def _remember(self, error: Exception) -> None:
        # The broker's own answer says the most. The last attempt is cut short, and says the least.
        if self.cause is None or isinstance(error, _REFUSALS):
            self.cause = error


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
    made: list[tuple[Any, _Manager]] = []

    def network(**settings: Any) -> Any:
        selector = NetworkSelector(**settings)
        manager = _Manager(selector, **settings)
        made.append((KafkaNetClient(selector, manager), manager))
        return made[-1][0]

    try:
        return client_class(**options, kafka_client=network)
    except Exception as error:
        cause = made[-1][1].cause if made else None
        for client, _ in made:
            client.close()
        if isinstance(error, errors.KafkaTimeoutError):
            raise NoConnectionError(_with_hint(cause, options)) from error
        raise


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
