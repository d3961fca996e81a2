from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo, available_timezones

import pytest

from scalstream.periods.calendar import LocalTime, periods_in
from scalstream.periods.dates import Days, days_named
from scalstream.refusals import RefusedError
from scalstream.sampling.clock_hours import hour_of

WEDNESDAY = date(2026, 4, 15)
NOW = datetime(2026, 4, 15, 23, tzinfo=UTC).timestamp()
IN_UTC = LocalTime(ZoneInfo("UTC"), NOW)
NAMED = {
    "2026-03-31 2026-03-31": (
        *("2026-03-31", "20260331", "2026/3/31", "31 Mar", " march 31st,  2026", "31.3.2026"),
        *("31/03/2026", "3/31/2026", "2026-03-31T00:00:00Z", "15 days ago", "15d", "Tue 31 Mar"),
    ),
    "2026-04-03 2026-04-03": ("3.4.2026", "03.04.26", "2026-04-03", "3 April"),
    "2025-12-24 2025-12-24": ("24 Dec",),
    "2024-02-29 2024-02-29": ("29 Feb 2024",),
    "2026-04-15 2026-04-15": ("Today", "now", "wed"),
    "2026-04-14 2026-04-14": ("yesterday", "Tuesday", "last tuesday"),
    "2026-04-08 2026-04-08": ("last Wednesday", "a week ago", "1w"),
    "2026-04-06 2026-04-12": ("last week", "2026-W15"),
    "2026-03-01 2026-03-31": ("March", "mar 2026", "2026-03", "last month", "03/2026"),
    "2026-04-01 2026-06-30": ("this quarter", "Q2", "q2 2026", "2026-Q2"),
    "2025-07-01 2025-09-30": ("Q3", "2025Q3"),
    "2025-01-01 2025-12-31": ("2025", "last year"),
}


def test_dates_are_read_as_people_type_them():
    for days, texts in NAMED.items():
        read = {text: " ".join(map(str, days_named(text, WEDNESDAY))) for text in texts}
        assert read == dict.fromkeys(texts, days)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("3/4/2026", "two ways"),
        ("2026-03-31 14:00", "whole days"),
        *((text, "cannot read") for text in ("", "5", "soon", "30 Feb", "2026-W60", "9" * 400)),
        *((text, "cannot read") for text in ("9999 years ago", "9999-12-31", "1767571200")),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_date_is_refused(text, reason):
    with pytest.raises(RefusedError, match=reason):
        days_named(text, WEDNESDAY)


@pytest.mark.parametrize(
    ("since", "until", "by", "days"),
    [
        (None, None, "week", "2026-02-23 2026-04-19"),
        (None, "31 Mar", "day", "2026-03-18 2026-03-31"),
        ("1 Apr", "30 Apr", None, "2026-04-01 2026-04-30"),
        ("monday", "friday", "day", "2026-04-13 2026-04-17"),
        ("Nov", "Feb", "month", "2025-11-01 2026-02-28"),
        ("1 Apr", "7 Apr", "week", "2026-03-30 2026-04-12"),
    ],
)
def test_a_range_is_widened_to_whole_periods(since, until, by, days):
    assert " ".join(map(str, IN_UTC.days(since, until, by))) == days


def test_a_backward_or_endless_range_is_refused():
    with pytest.raises(RefusedError, match="after the end"):
        IN_UTC.days("2026-04-02", "2026-04-01")
    with pytest.raises(RefusedError, match="over 400"):
        periods_in(IN_UTC.days("2020", None), "day")


def test_a_zone_decides_what_today_is_and_how_long_a_day_lasts():
    assert LocalTime.named("tokyo", NOW).days("today", None).first == date(2026, 4, 16)
    start, end = LocalTime.named("europe/paris", NOW).bounds(Days(*[date(2026, 3, 29)] * 2))
    assert end - start == 23 * 3600
    for name in ("Mars/Olympus", "../../etc/passwd", "GMT+2"):
        with pytest.raises(RefusedError, match="not a time zone"):
            LocalTime.named(name, NOW)


def test_every_zones_midnight_begins_one_of_the_stored_hours():
    for name in available_timezones():
        for edge in LocalTime(ZoneInfo(name), NOW).bounds(Days(date(2026, 1, 9), date(2026, 7, 9))):
            assert hour_of(edge) == edge, name
