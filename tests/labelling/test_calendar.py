"""Working time, and what is counted in it."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from scalstream.config.engine import Budget
from scalstream.engine.budget.calendar import Calendar
from tests.labelling.team import DAY, HOUR, Team

OFFICE = "mon-fri 09:00-17:00"
PARIS = Calendar(Budget(office_hours=OFFICE, time_zone="Europe/Paris"))


def at(text, zone="Europe/Paris"):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=ZoneInfo(zone)).timestamp()


@pytest.mark.parametrize(
    ("start", "days", "end"),
    [
        ("01-05 10:00", 0.5, "01-05 14:00"),
        ("01-05 03:00", 1, "01-05 17:00"),
        ("01-05 20:00", 0.25, "01-06 11:00"),
        ("01-09 15:00", 1, "01-12 15:00"),  # from a Friday
        ("01-10 12:00", 4, "01-15 17:00"),  # from a Saturday
        ("03-27 15:00", 1, "03-30 15:00"),  # the clocks go forward
        ("10-23 15:00", 1, "10-26 15:00"),
    ],
)
def test_only_office_hours_count(start, days, end):
    assert PARIS.after(at(start), days * DAY) == at(end)


def test_days_are_those_of_the_teams_zone():
    zone = "Pacific/Auckland"
    calendar = Calendar(Budget(office_hours="sun-thu 9-17", time_zone=zone))
    assert calendar.after(at("01-08 16:00", zone), DAY / 4) == at("01-11 10:00", zone)


def test_without_office_hours_all_time_counts():
    calendar = Calendar(Budget())
    assert (calendar.after(5, DAY), calendar.shift_seconds(5)) == (5 + DAY, DAY)


@pytest.mark.parametrize(
    ("now", "hours"),
    [("01-09 16:59", 24), ("01-09 17:01", 72), ("01-12 16:59", 72), ("03-28 12:00", 71)],
)
def test_mondays_labels_cover_the_weekend(now, hours):
    assert PARIS.shift_seconds(at(now)) == hours * HOUR


@pytest.mark.parametrize("hours", ["9-17", "mon-fri", "mon 17-9", "mon 9-25", "mo-fr 9-17"])
def test_hours_that_make_no_sense_are_refused(hours):
    with pytest.raises(ValidationError, match="mon-fri 09:00-17:00"):
        Budget(office_hours=hours)


def test_a_weekend_neither_expires_requests_nor_counts_as_silence():
    team = Team(office_hours=OFFICE, request_expiry="2d")
    team.now = at("01-09 15:00", "UTC")
    team.stream(500).answer(team.topic[0], "skip")

    def is_stale():
        return any("stale" in note for note in team.status.notes)

    team.wait(3 * DAY - 1)
    assert (team.status.labels_expired, is_stale()) == (0, False)
    team.wait(DAY)
    assert (team.status.labels_expired, is_stale()) == (0, True)
    team.wait(1)
    assert team.status.labels_expired > 0


@pytest.mark.parametrize("office_hours", [OFFICE, "sat 10-11", None])
def test_a_week_grants_a_weeks_labels(office_hours):
    team = Team(labels_per_day=None, labels_per_week=700, office_hours=office_hours)
    team.settle()
    for _ in range(7 * 24):
        team.wait(HOUR)
    assert team.engine.status(team.now).labels_allowed == pytest.approx(700, rel=0.01)
