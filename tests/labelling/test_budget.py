"""One budget on the clock: office hours, backlogs and the end of a file."""

import pytest

from benchmarks.office_hours import Office
from tests.labelling.team import DAY, HOUR, Team


@pytest.mark.slow
def test_a_team_in_office_hours_spends_its_budget_and_finds_no_pile_on_monday():
    office = Office(per_day=400, labels_per_day=60, prevalence=0.02)
    office.run(days=21)
    figures = office.figures()
    assert figures["answered"] == pytest.approx(figures["budget"], rel=0.1)
    assert figures["waiting_on_monday_morning"][0] <= 75
    assert figures["expired"] == 0
    assert figures["days_of_finished_audits"]
    assert figures["weekend_share_of_verdicts"] > 0.05


def _labels_for_three_days(backlog):
    team = Team(window="7d", labels_per_day=100)
    seen = []
    for hour in range(0, 5 * 24, 4):
        if hour == 24 and backlog:
            team.stream(backlog).restart()
        team.stream(40).wait(4 * HOUR)
        first, requests = team.sent - 40, team.consume()
        seen += [r for r in requests if hour >= 48 and int(r.document_id[1:]) >= first]
    return len(seen)


def test_a_backlog_read_at_once_does_not_starve_the_days_after_it():
    assert _labels_for_three_days(10_000) > 0.7 * _labels_for_three_days(0) > 100


def test_a_file_read_at_once_gets_half_a_days_labels_and_leaves_the_rest():
    team = Team(labels_per_day=300)
    for _ in range(8):
        team.stream(500).consume()
    team.wait(60)
    team.consume()
    assert sum(team.status.labels_requested.values()) == pytest.approx(150, rel=0.1)
    prevalence = team.estimate().prevalence
    assert prevalence.value == pytest.approx(1 / 12, rel=0.25)


def test_requests_slow_down_while_nobody_answers():
    team, asked = Team(window="7d", labels_per_day=100, request_expiry="30d"), []
    for _ in range(10):
        team.stream(1000).wait(DAY)
        asked.append(sum(team.status.labels_requested.values()))
    assert asked[-1] - asked[-4] < 100 < asked[2]
