"""Makes a kafka-python client and, when that fails, says why and leaves nothing behind."""

from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_HINTS = {
    "CERTIFICATE_VERIFY_FAILED": "check kafka.client.ssl_cafile, and the host's name",
    "CERTIFICATE": "the broker wants a client certificate that it trusts; see ssl_certfile",
    "ECONNREFUSED": "is the broker running? See kafka.bootstrap_servers",
    "DNS": "check the name in kafka.bootstrap_servers",
}
# A broker that dislikes any of these just hangs up.
_OTHERWISE = "if the broker is up, check its port, and in kafka.client the security_protocol"
_WITH_SASL = " and the SASL mechanism, user and password"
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
        # The last attempt is cut short by the deadline, and says the least.
        self.cause = self.cause or error


def connect(client_class: Any, options: dict[str, Any]) -> Any:
    """Raises kafka-python's errors.

    Its constructors start an I/O thread and then raise when no broker answers, so every retry
    during an outage would leak a thread and its sockets.
    """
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


def _with_hint(cause: Exception | None, options: dict[str, Any]) -> str:
    protocol = options.get("security_protocol", "")
    otherwise = _OTHERWISE + (
        _WITH_SASL if "SASL" in protocol else _WITH_TLS if protocol == "SSL" else ""
    )
    hint = next((hint for sign, hint in _HINTS.items() if sign in str(cause)), otherwise)
    return f"cannot connect ({cause or 'no answer'}); {hint}"
