"""What the state does for a replica that lags. on_litestream.py has the real program."""

import sqlite3
from contextlib import closing

import pytest

from scalstream.messages import Alert
from scalstream.store.alerts import actions
from scalstream.store.alerts.rows import InboxAction
from scalstream.store.backups import back_up, restore
from scalstream.store.writer import Store
from tests.inbox.made import NOON, alert, put
from tests.labelling.team import DAY, Team, ids


def test_two_starts_from_one_copy_share_no_id_of_a_request_or_a_late_alert():
    team = Team(second_opinions=True)
    team.taught(1000).wait(2 * DAY)
    asked = team.stream(200).lease_all("first")
    team.settle()
    copy, runs = dict(team.records), []
    for start in (10**6, 2 * 10**6):
        team.settle()
        team.records = dict(copy)
        team.restart()
        team.engine.number_from(start)
        before = len(team.messages)
        # Each verdict on a text from before the copy raises an alert or asks for a second opinion.
        for request in asked:
            team.answer(request, "relevant", "first")
        team.settle()
        checks = [each for each in team.lease_all("second") if each.id not in ids(asked)]
        alerts = [each for each in team.messages[before:] if type(each) is Alert]
        assert checks
        assert alerts
        runs.append({*ids(checks), *ids(alerts)})
    assert not runs[0] & runs[1]


def test_an_action_after_a_restore_never_has_the_number_of_a_lost_one(tmp_path):
    state, backup = tmp_path / "state.db", tmp_path / "backup.db"

    def act():
        with closing(Store(state)) as store, store.transaction() as db:
            wanted = InboxAction(alerts=["a"], state="closed", analyst="first")
            return actions.apply(db, wanted, NOON, lambda _: True).action

    with closing(Store(state)) as store:
        put(store, [alert("a")])
    back_up(state, backup, replace=False)
    lost = act()
    restore(state, backup)
    assert lost < act() < 2**53


def test_another_writer_cannot_come_between_a_transactions_read_and_its_write(tmp_path):
    with (
        closing(Store(tmp_path / "state.db")) as store,
        closing(sqlite3.connect(store.path, timeout=0)) as other,
        store.transaction(),
        pytest.raises(sqlite3.OperationalError, match="locked"),
    ):
        other.execute("BEGIN IMMEDIATE")


def test_a_wipe_goes_ahead_while_litestream_holds_the_log(tmp_path):
    with (
        closing(Store(tmp_path / "state.db")) as store,
        closing(sqlite3.connect(store.path)) as other,
    ):
        other.executescript("CREATE TABLE _litestream_seq (id); BEGIN; SELECT * FROM facts")
        with store.transaction() as db:
            db.execute("INSERT INTO facts VALUES ('large', zeroblob(100000))")
            db.execute("DELETE FROM facts")
        store.wipe()
        with store.transaction() as db:
            assert db.execute("PRAGMA freelist_count").fetchone() == (0,)
