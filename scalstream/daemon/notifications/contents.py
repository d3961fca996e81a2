"""What a destination is sent."""

from urllib.parse import urlencode

from scalstream.config.notifications import AppriseDestination, Destination, Subject
from scalstream.messages import Alert, Event, Notification
from scalstream.transport.notifications.wording import MOST_QUOTED_CHARACTERS


def subject_of(message: Alert | Event) -> Subject:
    return message.kind if isinstance(message, Event) else "alert"


def is_wanted(message: Alert | Event, destination: Destination) -> bool:
    watches = destination.watches
    return subject_of(message) in destination.kinds and (not watches or message.watch in watches)


def trimmed(notification: Notification, destination: Destination) -> Notification:
    """With no more of a document than the destination may have, and will show."""
    if not isinstance(alert := notification.data, Alert):
        return notification
    if not destination.include_text:
        alert = alert.model_copy(update={"text": "", "fields": {}})
    elif isinstance(destination, AppriseDestination):
        start = alert.text[: MOST_QUOTED_CHARACTERS + 1]  # one more shows that it goes on
        alert = alert.model_copy(update={"text": start, "fields": {}})
    return notification.model_copy(update={"data": alert})


def linked(notification: Notification, public_url: str | None) -> Notification:
    if public_url is None:
        return notification
    match notification.data:
        case Alert(id=id) | Event(alert_id=str(id)):
            page = f"inbox?{urlencode({'alert': id})}"
        case Event(kind="campaign", campaign_id=id):
            page = f"inbox?{urlencode({'campaign': id})}"
        case Event(kind="out_of_verdicts"):
            page = "review"
        case _:
            page = "inbox"
    return notification.model_copy(update={"link": f"{public_url}/{page}"})
