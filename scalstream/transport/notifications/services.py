"""Slack, Teams and mail, through Apprise.

Apprise knows many more services. Each reads markup in its own way, so only those are let in for
which users' text is known to stay text.
"""

import logging
import re
import warnings
from collections import deque
from contextlib import suppress
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from scalstream.config.notifications import HIGHEST_LIMIT, AppriseDestination
from scalstream.config.values import is_loopback
from scalstream.messages import Notification
from scalstream.transport.http_failures import answered
from scalstream.transport.notifications.escaping import for_chat, for_mail
from scalstream.transport.notifications.ports import TIMEOUT_SECONDS, UndeliveredError
from scalstream.transport.notifications.wording import in_words

_SERVICES = {"NotifySlack": "Slack", "NotifyWorkflows": "Teams", "NotifyEmail": "mail"}
_RECIPIENT_LISTS = {"Slack": "channels", "mail": "targets"}
_STATUS = re.compile(r"error=(\d{3})\b")


class _StatusLog(logging.Logger):
    """Apprise tells why it failed only in its log. This keeps the HTTP status, and nothing else."""

    status: int | None = None

    def handle(self, record: logging.LogRecord) -> None:
        if found := _STATUS.search(record.getMessage()):
            self.status = int(found[1])


class AppriseReceiver:
    def __init__(self, destination: AppriseDestination) -> None:
        self._plugin = plugin = _plugin_for(destination.url.reveal())
        self.service = _SERVICES[type(plugin).__name__]
        self._format = NotifyFormat.MARKDOWN if self.service == "Teams" else NotifyFormat.TEXT
        if plugin.resolve_format(self._format) != self._format:
            raise ValueError("url should have no format=, so that users' text stays text")
        self.is_exposed = (
            self.service == "mail"
            and plugin.secure_mode == "insecure"
            and not is_loopback(plugin.smtp_host)
        )
        plugin.logger = self._log = _StatusLog("apprise", logging.WARNING)
        plugin.redirects = False  # whatever the URL says
        plugin.socket_read_timeout = max(plugin.socket_read_timeout, TIMEOUT_SECONDS)
        self._list_name = _RECIPIENT_LISTS.get(self.service)
        self._recipients = list(getattr(plugin, self._list_name)) if self._list_name else [None]
        if not self._recipients:
            raise ValueError("url names no recipient")
        self._reached: deque[tuple[str, int]] = deque(maxlen=HIGHEST_LIMIT)

    def send(self, notification: Notification) -> None:
        """To one recipient at a time, so that a retry for one repeats nothing for the others."""
        failure = None
        for place, recipient in enumerate(self._recipients):
            if (notification.data.id, place) in self._reached:
                continue
            if self._list_name:
                setattr(self._plugin, self._list_name, [recipient])
            if cause := self._try(notification):
                failure = cause
            else:
                self._reached.append((notification.data.id, place))
        if failure:
            raise UndeliveredError(failure)

    def close(self) -> None:
        pass

    def _try(self, notification: Notification) -> str | None:
        """Returns the cause of a failure."""
        wording = in_words(notification, for_mail if self.service == "mail" else for_chat)
        paragraphs, is_markdown = wording.paragraphs, self._format == NotifyFormat.MARKDOWN
        if link := notification.link:
            label = wording.link_label
            paragraphs = [*paragraphs, f"[{label}]({link})" if is_markdown else f"{label}: {link}"]
        self._log.status = None
        try:
            # Not through `Apprise.notify`, whose threads all destinations would share.
            accepted = self._plugin.notify(
                body="\n\n".join(paragraphs),
                title=wording.title,
                notify_type=NotifyType.INFO if notification.type == "test" else NotifyType.WARNING,
                body_format=self._format,
            )
        except Exception as error:
            return f"Apprise failed ({type(error).__name__})"
        if accepted:
            return None
        if self._log.status == 200:
            return f"{self.service} turned it down; check the token and the channel"
        if self._log.status:
            return answered(self._log.status)
        if self.service == "mail":
            return "the mail server could not be reached, or refused the login or a recipient"
        return f"{self.service} could not be reached"


def _plugin_for(url: str) -> Any:
    # These would show addresses and recipients.
    library_log = logging.getLogger("apprise")
    library_log.handlers, library_log.propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", "Unverified HTTPS request")
    asset = AppriseAsset(app_id="scalstream", app_desc="scalstream", image_url_mask="")
    plugin = None
    with suppress(Exception):
        plugin = Apprise.instantiate(url, asset=asset)
    if type(plugin).__name__ not in _SERVICES:
        raise ValueError(
            "url should be an Apprise URL for Slack (slack://), Teams (workflows://) or mail"
            " (mailtos://), or the address of a Slack or Teams webhook"
        )
    return plugin
