"""What Apprise really sends to Slack, Teams and a mail server, each played by a local receiver."""

import json
import logging
import re
from typing import get_args

import pytest
from apprise.plugins.email import NotifyEmail
from apprise.plugins.slack import NotifySlack
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from scalstream.config.notifications import AppriseDestination
from scalstream.messages import EventKind, Notification, NotificationSummary
from scalstream.transport.notifications.escaping import for_chat, for_mail
from scalstream.transport.notifications.ports import UndeliveredError
from scalstream.transport.notifications.receivers import open_receiver
from scalstream.transport.notifications.wording import in_words
from tests.notifications.receivers import HIDDEN, NOON, alert, event, http_receiver, mail_receiver

LINK = "https://example.org/scalstream/inbox?alert=a1"
MARKUP = (
    "<!channel> &lt;!here&gt; @everyone <@U123> #general <at>Sam</at> *b* _i_ ~s~ `c` :smile:"
    " <https://shop.example|a> [a](https://shop.example) ![a](x) www.shop.example 192.0.2.1"
    " {{DATE(2020-01-01T00:00:00Z)}} <img src=x> \\\\host\\share \u202eup\r\n\r\n# Bcc: a@b.example"
)
MARKED = Notification(
    type="alert",
    timestamp=NOON,
    link=LINK,
    data=alert(text=MARKUP, document_id=MARKUP, watch="<!channel> *@here* <at>Sam</at> a.example"),
)
PLAIN = Notification(type="alert", timestamp=NOON, link=LINK, data=alert())
SLACK = f"slack://T000/B000/{HIDDEN}"


def opened(url):
    return open_receiver(AppriseDestination(name="team", url=url))


def teams_url(receiver):
    return f"workflows://127.0.0.1:{receiver.server_port}/flow/{HIDDEN}"


def strings_in(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


def assert_no_links(text):
    assert not re.search(r"://|\w\.example|www\.|\d\.\d+\.\d|\\\\|\u202e", text), text


def markup_in(text):
    tokens = MarkdownIt("commonmark").enable(["strikethrough", "table"]).parse(text)
    types = {each.type for token in tokens for each in (token, *(token.children or ()))}
    return types - {"paragraph_open", "paragraph_close", "inline", "text"}


@pytest.fixture
def slack(receiver, monkeypatch):
    for address in ("webhook_url", "workflow_url", "workflow_trigger_url"):
        monkeypatch.setattr(NotifySlack, address, receiver.url)
    monkeypatch.setattr(NotifySlack, "api_url", receiver.url + "/{}")
    monkeypatch.setattr(NotifySlack, "request_rate_per_sec", 0)
    return receiver


@pytest.fixture(scope="module")
def mail_server():
    with mail_receiver() as running:
        yield running


@pytest.fixture
def mailbox(mail_server, monkeypatch):
    monkeypatch.setattr(NotifyEmail, "request_rate_per_sec", 0)
    mail_server.mails, mail_server.refused = [], set()
    return mail_server


def test_slack_gets_the_alert_and_its_link(slack):
    opened(SLACK).send(PLAIN)
    (attachment,) = slack.requests[0].json["attachments"]
    assert attachment["title"] == "Alert on cards"
    assert attachment["text"].split("\n\n") == [
        "“card dumps 1”",
        "Document d1, 2026-03-02 12:00 UTC. Chance that it is relevant: 82%.",
        f"Open the alert: {LINK}",
    ]


@pytest.mark.parametrize(
    "url",
    [
        SLACK,
        f"{SLACK}?blocks=yes",
        f"https://hooks.slack.com/services/T000/B000/{HIDDEN}",
        f"https://hooks.slack.com/triggers/T000/123/{HIDDEN}",
    ],
)
def test_users_text_is_no_markup_in_slack(slack, url):
    opened(url).send(MARKED)
    (request,) = slack.requests
    shown = " ".join(text for text in strings_in(request.json) if " " in text)
    assert shown.count("＜!channel＞") == 3
    assert LINK in shown
    shown = shown.replace(LINK, "")
    assert not re.search(r"[<>&@#*_~`]|:\w+:", shown), shown
    assert_no_links(shown)
    assert "http" not in json.dumps(request.json).replace(LINK, "").replace("https[:]", "")


def test_users_text_is_no_markup_in_teams(tls_receiver, trusted):
    opened(teams_url(tls_receiver)).send(MARKED)
    card = tls_receiver.requests[0].json["attachments"][0]["content"]
    assert "entities" not in card["msteams"]  # which is where mentions go
    title, body = (block["text"] for block in card["body"])
    body, _, link = body.rpartition("\n\n")
    assert link == f"[Open the alert]({LINK})"
    for text in (title, body):
        assert "＜at＞Sam" in text
        assert not markup_in(text)
        assert not re.search("[<@{&]", text)
        assert_no_links(text)


def test_mail_is_plain_text_with_one_link(mailbox):
    opened(mailbox.url).send(MARKED)
    (mail,) = mailbox.mails
    assert (mail.get_content_type(), mail["bcc"]) == ("text/plain", None)
    assert mail["subject"] == "Alert on <!channel> *@here* <at>Sam</at> a[.]example"
    quoted, facts, link = mail.get_content().strip().splitlines()[::2]
    assert "<img src=x>" in quoted
    assert_no_links(quoted + facts)
    assert link == f"Open the alert: {LINK}"


def test_a_url_cannot_turn_plain_text_into_markup(mailbox):
    for url in (f"{mailbox.url}&format=html", f"{SLACK}?format=markdown"):
        with pytest.raises(ValueError, match="should have no format="):
            opened(url)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.text("ab1 \n\u200b_*[]()!:./\\<>&;#`~|-=+", max_size=16))
def test_no_text_is_markdown_once_escaped(text):
    assert not markup_in(f"On {for_chat(text)}: {for_chat(text)}.")


@pytest.mark.parametrize(
    "text", ["Sold at 10:30: 1.50 each, e.g. now.", "می\u200cخواهم", "盗んだ。売る"]
)
def test_ordinary_writing_is_left_alone(text):
    assert for_chat(text) == for_mail(text) == text


def test_a_retry_for_one_recipient_repeats_nothing_for_another(mailbox, caplog):
    caplog.set_level(logging.DEBUG)
    team, mailbox.refused = opened(f"{mailbox.url},b@example.org"), {f"{HIDDEN}@example.org"}
    for _ in range(2):
        with pytest.raises(UndeliveredError, match="refused the login or a recipient"):
            team.send(PLAIN)
    mailbox.refused = set()
    team.send(PLAIN)
    assert [mail["to"] for mail in mailbox.mails] == ["b@example.org", f"{HIDDEN}@example.org"]
    assert not [record for record in caplog.records if record.name.startswith("apprise")]


def test_a_slack_bot_that_is_turned_down_says_so(slack):
    with pytest.raises(UndeliveredError, match="check the token and the channel"):
        opened(f"slack://xoxb-1234-{HIDDEN}/#one/#two").send(PLAIN)
    assert sorted(request.json["channel"] for request in slack.requests) == ["#one", "#two"]


def test_no_redirect_is_followed_even_if_the_url_allows_it(slack, tls_receiver, trusted):
    with http_receiver() as elsewhere:
        for receiver, url in ((slack, SLACK), (tls_receiver, teams_url(tls_receiver))):
            receiver.status, receiver.headers["location"] = 307, elsewhere.url
            with pytest.raises(UndeliveredError, match="307 Temporary Redirect, and redirects"):
                opened(f"{url}?redirect=yes").send(PLAIN)
    assert elsewhere.requests == []


def test_an_untrusted_certificate_is_refused(tls_receiver):
    with pytest.raises(UndeliveredError, match=r"^Teams could not be reached$"):
        opened(teams_url(tls_receiver)).send(PLAIN)
    assert tls_receiver.requests == []


@pytest.mark.parametrize("url", [HIDDEN, f"slack://{HIDDEN}", f"json://127.0.0.1/{HIDDEN}", ""])
def test_any_other_url_is_refused_and_not_shown(url, caplog):
    with pytest.raises(ValueError, match="destination team: url should be") as raised:
        opened(url)
    assert HIDDEN not in str(raised.value) + caplog.text


@pytest.mark.parametrize("kind", get_args(EventKind))
def test_every_kind_of_event_can_be_told_and_summed_up(slack, kind):
    counts = {"cards": {kind: 2}}
    summary = NotificationSummary(id="s", time=NOON, first=NOON, last=NOON, counts=counts)
    team = opened(SLACK)
    team.send(Notification(type=kind, timestamp=NOON, data=event(kind)))
    team.send(Notification(type="summary", timestamp=NOON, data=summary))
    told, summed = (request.json["attachments"][0] for request in slack.requests)
    assert told["title"].endswith(" on cards")
    assert told["text"].startswith("News.")
    assert "On cards: 2 " in summed["text"]


def test_events_and_summaries_in_words():
    def words(type, data):
        return in_words(Notification(type=type, timestamp=NOON, data=data), for_chat)

    assert words("surge", event("surge", watch="@here")).title == "Surge on ＠here"
    counts = {f"@{number}": {"alert": 100 * number, "campaign": 1} for number in range(1, 13)}
    summary = words(
        "summary", NotificationSummary(id="s", time=NOON, first=NOON, last=NOON, counts=counts)
    )
    assert summary.title == "7,812 more from scalstream"
    assert summary.paragraphs[1] == "On ＠12: 1,200 high-priority alerts, 1 campaign."
    assert summary.paragraphs[-1] == "On other watches: 302."
