"""What the daemon asks of a way to notify."""

from typing import Protocol

from scalstream.messages import Notification

TIMEOUT_SECONDS = 15


class UndeliveredError(OSError):
    """The cause is in our own words: a library's or a receiver's may quote the address."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """The seconds for which the receiver asked to be left alone."""


class Receiver(Protocol):
    """The far end of a destination. For one thread."""

    service: str
    """Such as "Slack"."""
    is_exposed: bool
    """What is sent crosses the network unencrypted."""

    def send(self, notification: Notification) -> None:
        """Returns once it is accepted. Any failure is an UndeliveredError."""

    def close(self) -> None: ...
