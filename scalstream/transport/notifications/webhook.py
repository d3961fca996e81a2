"""JSON over HTTP, signed as Standard Webhooks lays down."""

import base64
import ssl
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from scalstream.config.notifications import WebhookDestination
from scalstream.config.values import is_loopback
from scalstream.messages import Notification
from scalstream.transport.http_failures import answered, cause_of, seconds_to_wait
from scalstream.transport.notifications.ports import TIMEOUT_SECONDS, UndeliveredError

_KEY_BYTES = range(24, 65)


class WebhookReceiver:
    service = "a webhook"

    def __init__(self, destination: WebhookDestination) -> None:
        self._url = _address(destination.url.reveal())
        keys = {"key": destination.key, "previous_key": destination.previous_key}
        self._signers = [_signer(name, key.reveal()) for name, key in keys.items() if key]
        is_local = is_loopback(self._url.host)
        self.is_exposed = self._url.scheme == "http" and not is_local
        self._client = httpx.Client(
            headers={"content-type": "application/json", "user-agent": "scalstream"},
            timeout=TIMEOUT_SECONDS,
            follow_redirects=False,
            verify=ssl.create_default_context(),
            trust_env=not is_local,  # a proxy's loopback is not ours
        )

    def send(self, notification: Notification) -> None:
        id, body, now = notification.data.id, notification.model_dump_json(), datetime.now(UTC)
        headers = {
            "webhook-id": id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(each.sign(id, now, body) for each in self._signers),
        }
        try:
            # The answer's body is never read, so it can be neither endless nor huge.
            with self._client.stream("POST", self._url, content=body, headers=headers) as answer:
                pass
        except Exception as error:
            raise UndeliveredError(cause_of(error)) from None
        if not answer.is_success:
            wait = seconds_to_wait(answer.headers.get("retry-after", ""), now)
            raise UndeliveredError(answered(answer.status_code), wait)

    def close(self) -> None:
        self._client.close()


def _address(given: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(given)
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ValueError("url should start with https:// or http://, and name a host")


def _signer(setting: str, given: str) -> Webhook:
    with suppress(ValueError):
        encoded = given.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(key) in _KEY_BYTES:
            return Webhook(key)
    raise ValueError(
        f"{setting} should be 24 to 64 bytes in base64, as from:"
        ' echo "whsec_$(openssl rand -base64 32)"'
    )
