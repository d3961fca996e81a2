"""The machine judge's settings, with those of the built-in client, which the engine never sees."""

from datetime import timedelta
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from scalstream.config.engine import Duration, Machine, Section
from scalstream.config.values import SecretSetting

_OURS = ("model", "messages", "stream", "tools", "functions")


class Endpoint(Section):
    """The built-in client, for an OpenAI-compatible server. Documents' texts are sent to it."""

    url: str
    """Its base address, such as "http://127.0.0.1:8080/v1"."""
    model: str = Field(min_length=1)
    """The name that the server knows it by."""
    api_key: SecretSetting | None = None
    """Sent as a bearer token."""
    timeout: Duration = timedelta(seconds=30)
    """For the whole of one try."""
    retries: int = Field(default=3, ge=0, le=20)
    """Further tries after a timeout, a 429 or a server's error. Then the verdict is missing."""
    concurrency: int = Field(default=4, ge=1, le=64)
    """The most requests in flight."""
    tokens_per_day: int | None = Field(default=None, ge=1)
    """No request is begun once a UTC day has used so many."""
    max_characters: int = Field(default=4000, ge=100, le=1_000_000)
    """A longer text is cut to its beginning and end."""
    options: dict[str, JsonValue] = Field(default={"temperature": 0, "max_tokens": 8})
    """The other members of each request's body. Giving any replaces all of these."""

    @field_validator("url")
    @classmethod
    def _is_a_plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        is_plain = url.isprintable() and " " not in url and parts.port != 0
        if parts.scheme not in ("http", "https") or not parts.hostname or not is_plain:
            raise ValueError('expected an address such as "http://127.0.0.1:8080/v1"')
        if parts.username is not None:
            raise ValueError("give the key as api_key, and not in the address")
        return url

    @field_validator("options")
    @classmethod
    def _leaves_ours_alone(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [name for name in _OURS if name in options]:
            raise ValueError(f"{taken[0]} cannot be an option")
        return options


class MachineSettings(Machine):
    """A [machine judge](machine.md). Give `endpoint`, `publish` or `reviewers`."""

    endpoint: Endpoint | None = None

    @model_validator(mode="after")
    def _someone_answers(self) -> Self:
        if not (self.endpoint or self.publish or self.reviewers):
            raise ValueError("nothing would answer: give [machine.endpoint], publish or reviewers")
        if self.endpoint and self.publish:
            raise ValueError("give only one of [machine.endpoint] and publish")
        return self

    @property
    def for_the_engine(self) -> Machine:
        return Machine(**{name: getattr(self, name) for name in Machine.model_fields})
