"""From a destination's settings to its receiver."""

from scalstream.config.notifications import AppriseDestination, Destination, WebhookDestination
from scalstream.transport.notifications.ports import Receiver


def open_receiver(destination: Destination) -> Receiver:
    """Reads and checks its secrets, and sends nothing. A library is loaded only if it is needed."""
    try:
        if isinstance(destination, WebhookDestination):
            from scalstream.transport.notifications.webhook import WebhookReceiver

            return WebhookReceiver(destination)
        from scalstream.transport.notifications.services import AppriseReceiver

        assert isinstance(destination, AppriseDestination)
        return AppriseReceiver(destination)
    except ValueError as error:
        raise ValueError(f"destination {destination.name}: {error}") from None
