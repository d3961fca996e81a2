"""Where notifications go. Nothing but the config names a destination."""

from collections import Counter
from datetime import timedelta
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from scalstream.config.engine import Duration, Section
from scalstream.config.values import SecretSetting, Strings
from scalstream.messages import EventKind

MOST_DESTINATIONS = 16
"""Of each sort. Each has a thread."""
HIGHEST_LIMIT = 10_000

Subject = Literal["alert", EventKind]


def _base_of_links(address: str) -> str:
    parts = urlsplit(address)
    unfit = any(each in "?#@<>()|\\" or not "!" <= each <= "~" for each in address)
    if unfit or parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError('expected an address such as "https://example.org/scalstream"')
    return address.rstrip("/")


PublicUrl = Annotated[str, AfterValidator(_base_of_links)]


class Destination(Section):
    """The settings that every sort of destination has."""

    name: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """Stands for it in logs, `status` and metrics."""
    url: SecretSetting
    """Its address, which is kept secret."""
    watches: Strings = ()
    """The watches that it hears of. By default all."""
    kinds: tuple[Subject, ...] = Field(default=get_args(Subject), min_length=1)
    """What it hears of. Only high-priority alerts are sent."""
    include_text: bool = True
    """With false, no document's text or passed-on field is sent."""
    limit: int
    period: Duration

    @property
    def secrets(self) -> list[SecretSetting]:
        return [value for _, value in self if isinstance(value, SecretSetting)]


class WebhookDestination(Destination):
    """A program that takes JSON, signed as Standard Webhooks lays down."""

    key: SecretSetting
    """The signing key: "whsec_", and then 24 to 64 random bytes in base64."""
    previous_key: SecretSetting | None = None
    """Signs as well, while the receiver changes over to `key`."""
    limit: int = Field(default=1000, ge=1, le=HIGHEST_LIMIT)
    """The most alerts in a period, and the most events. The rest are counted in a summary."""
    period: Duration = timedelta(minutes=1)
    """How often the limit is renewed, and a summary sent."""


class AppriseDestination(Destination):
    """A Slack channel, a Teams workflow or a mailbox, by its Apprise URL."""

    limit: int = Field(default=10, ge=1, le=HIGHEST_LIMIT)
    """The most alerts in a period, and the most events. The rest are counted in a summary."""
    period: Duration = timedelta(minutes=15)
    """How often the limit is renewed, and a summary sent."""


class Notifications(Section):
    """Who is told of high-priority alerts and events: see [Notifications](notifications.md)."""

    webhooks: tuple[WebhookDestination, ...] = Field(default=(), max_length=MOST_DESTINATIONS)
    apprise: tuple[AppriseDestination, ...] = Field(default=(), max_length=MOST_DESTINATIONS)

    @property
    def destinations(self) -> tuple[Destination, ...]:
        return (*self.webhooks, *self.apprise)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for name, uses in Counter(each.name for each in self.destinations).items():
            if uses > 1:
                raise ValueError(f"two destinations are named {name}")
        return self
