"""kafka-python's connections: why they failed, whether they are throttled, and faster reading."""

import mmap
import ssl
from functools import cached_property, partial
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

_REFUSALS = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_RECEIVE_BYTES = 4 << 20


class Network(KafkaNetClient):  # type: ignore[misc]
    """For a client's `kafka_client` setting."""

    def __init__(self, **settings: Any) -> None:
        selector = NetworkSelector(**settings)
        super().__init__(selector, _Manager(selector, **settings))

    @property
    def cause(self) -> Exception | None:
        """Why connections failed. kafka-python reports every cause as a timeout."""
        cause: Exception | None = self._manager.cause
        return cause

    def await_ready(self, node_id: Any, timeout_ms: float = 30_000) -> bool:
        """Only a transaction asks. If this raised, kafka-python would drop its request for good."""
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaError:
            return False

    @property
    def is_throttled(self) -> bool:
        return any(self.throttle_delay(broker.node_id) for broker in self.cluster.brokers())


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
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

    async def _connect(self, node: Any, connection: Any, *arguments: Any, **options: Any) -> None:
        """kafka-python would wait for ever on a broker that falls silent during a handshake."""

        def give_up() -> None:
            if not connection.init_future.is_done:
                connection.close(errors.KafkaConnectionError("no answer during the handshake"))

        timer = self._net.call_later(self.config["request_timeout_ms"] / 1000, give_up)
        try:
            await super()._connect(node, connection, *arguments, **options)
        finally:
            self._net.cancel(timer)

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock_recv = partial(_receive, transport._sock, self._buffer)
        return transport

    @cached_property
    def _buffer(self) -> memoryview:
        """One thread reads all connections. Pages that are never filled take no memory."""
        return memoryview(mmap.mmap(-1, _RECEIVE_BYTES, mmap.MAP_PRIVATE))


def _receive(socket: Any, buffer: memoryview) -> tuple[bytes, Exception | None]:
    """kafka-python reads 4 KiB at a time, and after each must win the GIL back from the engine."""
    chunks = []
    try:
        while size := socket.recv_into(buffer):
            chunks.append(bytes(buffer[:size]))
            if not isinstance(socket, ssl.SSLSocket):  # which may hold more than select can see
                return chunks[0], None
        error = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        error = None
    except (OSError, ValueError) as cause:
        error = errors.KafkaConnectionError(cause)
    return b"".join(chunks), error
