import base64
import json
from contextlib import closing

import jsonschema
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from scalstream.config.notifications import WebhookDestination
from scalstream.messages import Notification
from scalstream.transport.notifications import webhook
from scalstream.transport.notifications.ports import UndeliveredError
from scalstream.transport.notifications.receivers import open_receiver
from scripts.reference import ROOT
from tests.notifications.receivers import HIDDEN, KEY, NOON, alert, closed_port, http_receiver

OTHER_KEY = base64.b64encode(bytes(range(32))).decode()
ALERT = alert(text='<b>"карты"</b>\n', fields={"author": "a"})


def send(url, **settings):
    destination = WebhookDestination(**{"name": "hook", "url": url, "key": KEY} | settings)
    with closing(open_receiver(destination)) as opened:
        opened.send(Notification(type="alert", timestamp=NOON, data=ALERT))


def failure(url):
    with pytest.raises(UndeliveredError) as raised:
        send(url)
    return raised.value


def test_the_whole_alert_comes_signed_and_fits_the_schema(receiver):
    send(receiver.url)
    (request,), (notification,) = receiver.requests, receiver.taken()
    assert notification["data"] == ALERT.model_dump(mode="json")
    assert request.headers["webhook-id"] == ALERT.id
    jsonschema.validate(notification, json.loads((ROOT / "schemas/notification.json").read_text()))
    with pytest.raises(WebhookVerificationError):
        Webhook(OTHER_KEY).verify(request.body, request.headers)


def test_both_keys_sign_while_one_replaces_the_other(receiver):
    send(receiver.url, key=OTHER_KEY, previous_key=KEY)
    (request,) = receiver.requests
    assert [Webhook(OTHER_KEY).verify(request.body, request.headers)] == receiver.taken()


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_a_failure(receiver, status):
    with http_receiver(status) as first:
        first.headers["location"] = receiver.url
        assert "redirects are not followed" in str(failure(first.url))
    assert receiver.requests == []


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [("120", 120, 120), ("Fri, 01 Jan 2100 00:00:00 GMT", 1e8, 1e10), ("soon", 0, 0)],
)
def test_retry_after_is_read(receiver, header, least, most):
    receiver.status, receiver.headers["retry-after"] = 429, header
    error = failure(receiver.url)
    assert str(error) == "it answered 429 Too Many Requests"
    assert least <= error.retry_after <= most


def test_a_body_that_never_comes_is_not_waited_for(receiver):
    receiver.headers["content-length"] = str(10**12)
    send(receiver.url)
    assert len(receiver.taken()) == 1


def test_causes_are_told_without_the_address(receiver, tls_receiver, monkeypatch):
    with closed_port() as port:
        assert str(failure(f"http://127.0.0.1:{port}/{HIDDEN}")) == "it refused the connection"
    assert str(failure(tls_receiver.url)) == "its certificate is not trusted"
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.05)
    receiver.answering.clear()
    assert str(failure(receiver.url)) == "it did not answer in time"


def test_a_private_authority_can_be_trusted(tls_receiver, trusted):
    send(tls_receiver.url)
    assert len(tls_receiver.taken()) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": HIDDEN},
        {"url": f"ftp://127.0.0.1/{HIDDEN}"},
        {"url": f"http://127.0.0.1:{HIDDEN}/"},
        {"key": HIDDEN},
        {"previous_key": f"{HIDDEN} is not base64, though it is long enough"},
    ],
)
def test_a_wrong_secret_is_named_and_not_shown(receiver, wrong):
    (setting,) = wrong
    with pytest.raises(ValueError, match=f"destination hook: {setting} should") as raised:
        open_receiver(
            WebhookDestination(**{"name": "hook", "url": receiver.url, "key": KEY} | wrong)
        )
    assert HIDDEN not in str(raised.value)
