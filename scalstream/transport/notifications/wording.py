"""A notification in words, for people."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from scalstream.messages import Alert, Event, Notification, NotificationSummary

MOST_QUOTED_CHARACTERS = 400
_MOST_ID_CHARACTERS = 80
_MOST_WATCHES_LISTED = 10
_HEADINGS = {
    "campaign": "Campaign",
    "surge": "Surge",
    "out_of_verdicts": "Out of verdicts",
    "withdrawal": "Alert withdrawn",
}
_NOUNS = {
    "alert": ("high-priority alert", "high-priority alerts"),
    "campaign": ("campaign", "campaigns"),
    "surge": ("surge", "surges"),
    "out_of_verdicts": ("lack of verdicts", "lacks of verdicts"),
    "withdrawal": ("withdrawn alert", "withdrawn alerts"),
}

Escape = Callable[[str], str]


class Wording(NamedTuple):
    title: str
    paragraphs: list[str]
    """Each is one line, and none starts with users' text, where it could begin a list."""
    link_label: str = "Open the inbox"


def in_words(notification: Notification, escape: Escape) -> Wording:
    match notification.data:
        case Alert() as alert:
            return _alert(alert, escape)
        case Event() as event:
            title = f"{_HEADINGS[event.kind]} on {escape(event.watch)}"
            label = "Review documents" if event.kind == "out_of_verdicts" else "Open the inbox"
            return Wording(title, [event.summary, f"Noticed {_moment(event.time)}."], label)
        case NotificationSummary() as summary:
            return _summary(summary, escape)
        case _:
            return Wording("Test from scalstream", ["Notifications can reach you here."])


def _alert(alert: Alert, escape: Escape) -> Wording:
    facts = [f"Document {escape(_cut(alert.document_id, _MOST_ID_CHARACTERS))},"]
    facts.append(f"{_moment(alert.time)}.")
    if alert.trigger == "review":
        facts.append("A reviewer judged it relevant.")
    elif alert.trigger == "machine":
        facts.append("The machine judge raised it to high priority.")
    elif alert.provisional:
        facts.append("The watch is still learning, so this is provisional.")
    elif alert.probability is not None:
        facts.append(f"Chance that it is relevant: {min(alert.probability, 0.99):.0%}.")
    quoted = [f"“{escape(_cut(alert.text, MOST_QUOTED_CHARACTERS))}”"] if alert.text else []
    return Wording(f"Alert on {escape(alert.watch)}", [*quoted, " ".join(facts)], "Open the alert")


def _summary(summary: NotificationSummary, escape: Escape) -> Wording:
    largest = sorted(summary.counts.items(), key=lambda watch: -sum(watch[1].values()))
    lines = [f"Not sent one by one, from {_moment(summary.first)} to {_moment(summary.last)}:"]
    for watch, counts in largest[:_MOST_WATCHES_LISTED]:
        listed = ", ".join(f"{n:,} {_NOUNS[kind][n != 1]}" for kind, n in counts.items())
        lines.append(f"On {escape(watch)}: {listed}.")
    if rest := largest[_MOST_WATCHES_LISTED:]:
        lines.append(f"On other watches: {sum(sum(counts.values()) for _, counts in rest):,}.")
    total = sum(sum(counts.values()) for counts in summary.counts.values())
    return Wording(f"{total:,} more from scalstream", lines)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"


def _moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
