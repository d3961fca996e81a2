"""Figures as a person would say them. Rounding only ever widens an interval."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from scalstream.messages import Estimate, Interval
from scalstream.status import AuditProgress, WatchStatus

_MOST_LISTED = 5


def headline(estimate: Estimate, now: datetime | None = None) -> str:
    """The answer in a sentence.

    "About 410 this week, 340 to 520; you were alerted to 88%, 79 to 94."

    With `now`, a stream's current window is named by its length in time, and not in documents.
    """
    if (share := estimate.prevalence) is None:
        return f"No estimate: {estimate.withheld or 'there is no evidence yet'}".rstrip(".") + "."
    stretch = _stretch(estimate, now)
    value, low, high = counts(share, estimate.documents)
    if estimate.audit and estimate.audit.outcome == "nothing_found":
        return f"Nothing relevant was found {stretch}" + (
            f"; there could be up to {high:,}." if high else "."
        )
    if estimate.kind == "audit":
        stretch = f"relevant {stretch}"
    amount = (
        f"{value:,} {stretch}" if low == high else f"About {value:,} {stretch}, {low:,} to {high:,}"
    )
    if recall := estimate.recall if estimate.kind == "stream" else estimate.live_recall:
        caught = f"; you were alerted to {_in_passing(recall)}"
    elif estimate.recall:
        caught = f"; the threshold catches {_in_passing(estimate.recall)}"
    else:
        return f"{amount}."
    doubt = ", though the labels are too few to rely on that" if estimate.prior_dominated else ""
    return f"{amount}{caught}{doubt}."


def counts(share: Interval, documents: int) -> tuple[int, int, int]:
    """Value, low and high in documents, with no more digits than the interval supports.

    >>> counts(Interval(value=0.004123, low=0.003456, high=0.005111), 100_000)
    (410, 340, 520)
    """
    value, low, high = (round(end * documents, 6) for end in (share.value, share.low, share.high))
    step = 10 ** math.floor(math.log10(max((high - low) / 8, 1)))
    return (
        round(value / step) * step,
        math.floor(low / step) * step,
        min(math.ceil(high / step) * step, documents),
    )


def percent(share: float) -> str:
    """Never rounded to none or all.

    >>> [percent(share) for share in (0, 0.000123, 0.0456, 0.876, 0.9991, 1)]
    ['0%', '0.012%', '4.6%', '88%', '99.91%', '100%']
    """
    return f"{share:.{_decimals(share)}%}"


def percent_ends(figure: Interval) -> str:
    """
    >>> percent_ends(Interval(value=0.88, low=0.796, high=0.932))
    '79 to 94'
    """
    decimals = _decimals(figure.value)
    low, high = (round(end * 10 ** (decimals + 2), 6) for end in (figure.low, figure.high))
    ends = (end / 10**decimals for end in (math.floor(low), math.ceil(high)))
    return " to ".join(f"{end:.{decimals}f}" for end in ends)


def percent_with_ends(figure: Interval) -> str:
    """
    >>> percent_with_ends(Interval(value=0.88, low=0.796, high=0.932))
    '88% (79 to 94)'
    """
    return f"{percent(figure.value)} ({percent_ends(figure)})"


def _in_passing(figure: Interval) -> str:
    ends = "" if figure.low == figure.high else f", {percent_ends(figure)}"
    return percent(figure.value) + ends


def _decimals(share: float) -> int:
    nearest_end = min(share, 1 - share)
    if nearest_end <= 0:
        return 0
    return max(math.ceil(-math.log10(nearest_end) - 1e-9) - (1 if share < 0.5 else 2), 0)


def _stretch(estimate: Estimate, now: datetime | None) -> str:
    if estimate.kind == "audit":
        return f"among {estimate.documents:,} documents"
    span = estimate.window_end - estimate.window_start
    if now is None or span < timedelta(hours=2) or now - estimate.window_end > span / 5:
        return f"in the last {estimate.documents:,} documents"
    if (hours := round(span / timedelta(hours=1))) < 48:
        return f"in the last {hours} hours"
    days = round(hours / 24)
    return "this week" if days == 7 else f"in the last {days} days"


def rounded(number: float) -> str:
    """To two figures.

    >>> rounded(12345), rounded(3.14), rounded(0.04)
    ('12,000', '3.1', '0.04')
    """
    short = float(f"{number:.2g}")
    return f"{short:,.0f}" if short >= 10 else f"{short:g}"


def encoder_rate(per_second: float) -> str:
    return (
        f"With the encoder, this machine can hold about {rounded(per_second)} documents a second,"
        f" or {rounded(86400 * per_second)} a day."
    )


def audit_phase(audit: AuditProgress) -> str:
    verdicts = "1 verdict" if audit.labels_pending == 1 else f"{audit.labels_pending:,} verdicts"
    return {
        "computing": "Running: it is ranking documents.",
        "waiting_for_people": f"Waiting for people: this round needs {verdicts}.",
        "waiting_for_budget": "Waiting for the budget: it has spent its share for now.",
        "paused": "Paused with its watch: it goes on when that is resumed.",
    }[audit.phase]


def alert_load(watch: WatchStatus) -> Iterator[str]:
    if watch.alert_share is not None:
        yield f"Lately {percent(watch.alert_share)} of all documents alert."
    if watch.high_alerts_left is None:
        return
    sent = watch.high_alerts + watch.alerts.get("machine", 0)
    yield f"High priority: {sent:,} sent, and {watch.high_alerts_left:,} saved up."


def high_priority_catch(watch: WatchStatus) -> Iterator[str]:
    high = watch.stream_estimate and watch.stream_estimate.high
    if watch.high_alerts_left is not None and high and high.recall and high.precision:
        yield (
            f"Those alone catch {percent_with_ends(high.recall)},"
            f" and {percent_with_ends(high.precision)} of them are relevant."
        )


def only_in_words(only: Mapping[str, Sequence[str]] | None) -> str | None:
    """
    >>> only_in_words({"lang": ["de", "de-AT"], "site": list("abcdefg")})
    'Covers only documents whose lang is de or de-AT, and whose site is one of 7 values.'
    """
    if not only:
        return None
    parts = (
        f"whose {path} is "
        + (" or ".join(values) if len(values) <= _MOST_LISTED else f"one of {len(values)} values")
        for path, values in only.items()
    )
    return f"Covers only documents {', and '.join(parts)}."
