"""A late alert lasts as long as the verdict behind it."""

from contextlib import closing

import pytest

from scalstream.engine.state.records import Changes
from scalstream.messages import Alert, Event
from scalstream.store.alerts.reading import whole_alert
from scalstream.store.writer import DaemonChanges, Store
from tests.labelling.team import Team
from tests.labelling.test_verdicts import _doubted


@pytest.mark.parametrize("undoing", ["retract", "not_relevant"])
def test_an_undone_verdict_withdraws_its_alert_and_its_second_opinion(tmp_path, undoing):
    team = Team(second_opinions=True)
    slip = _doubted(team)
    (second,) = team.lease_all("b")
    team.restart()
    late = team.messages[[getattr(m, "trigger", "") for m in team.messages].index("review") :]
    (late,) = (m for m in late if isinstance(m, Alert) and m.text == slip.text)
    expired = team.status.labels_expired

    team.answer(slip, undoing, "a")
    team.settle()
    (event,) = (m for m in team.messages if isinstance(m, Event) and m.kind == "withdrawal")
    assert event.alert_id == late.id
    assert second.id not in [request.id for request in team.lease_all("b")]
    assert team.status.labels_expired == expired

    team.answer(slip, "relevant", "a")
    team.settle()
    again = [m for m in team.messages if isinstance(m, Alert) and m.text == slip.text][-1]
    assert [request.text for request in team.lease_all("b")] == [slip.text]
    with closing(Store(tmp_path / "state.db")) as store:
        store.commit(Changes(team.messages), DaemonChanges())
    assert [whole_alert(store.path, each.id).state for each in (late, again)] == [
        "withdrawn",
        "open",
    ]
