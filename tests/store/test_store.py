import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest

from scalstream.engine.state.records import Changes, Record
from scalstream.messages import Estimate
from scalstream.store.reader import is_in_use, past_estimates
from scalstream.store.rows import Count, Cursor
from scalstream.store.writer import DaemonChanges, Store

CURSOR = Cursor(source="posts", offsets={0: 7})


def estimate(seconds):
    time = datetime.fromtimestamp(seconds, UTC)
    times = dict.fromkeys(["time", "window_start", "window_end"], time)
    figures = dict.fromkeys(["prevalence", "recall", "precision"])
    counts = dict.fromkeys(["watch_revision", "documents", "documents_seen"], 1)
    return Estimate(id=str(seconds), watch="w", kind="stream", **times, **figures, **counts)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd? name#.db"


def test_a_commit_survives_reopening(path):
    counts = Counter({Count("skipped", "documents"): 2})
    with closing(Store(path)) as store:
        store.commit(Changes(saved=[Record("a", 1, b"1"), Record("a", 2, b"2")]), DaemonChanges())
        changes = Changes([estimate(1)], [Record("a", 2**63 - 1, b"3")], [("a", 1), ("b", 9)])
        store.commit(changes, DaemonChanges({"documents": CURSOR}, counts=counts))
    with closing(Store(path)) as store:
        assert sorted(store.records()) == [("a", 2, b"2"), ("a", 2**63 - 1, b"3")]
        assert (store.cursor("documents", "posts"), store.counts()) == (CURSOR, counts)
        (message,) = store.unsent()
        assert (Estimate.model_validate_json(message.body), store.unsent_count()) == (
            estimate(1),
            1,
        )
        store.commit(Changes(), DaemonChanges(delivered=message.number))
        assert (store.unsent(), store.unsent_count()) == ([], 0)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_commits_nothing_and_says_so(path):
    with closing(Store(path)) as store:
        store._db.execute("PRAGMA max_page_count = 60")
        records = [Record("a", 1, b"small"), Record("a", 2, bytes(1 << 20))]
        with pytest.raises(OSError, match="free some space"):
            store.commit(Changes([estimate(1)], records), DaemonChanges({"documents": CURSOR}))
        assert not [*store.records(), *store.unsent()]
        assert store.cursor("documents", "posts") is None


def test_one_writer_at_a_time(path):
    with closing(Store(path)):
        assert is_in_use(path)
        with pytest.raises(OSError, match="another scalstream"):
            Store(path)
    assert not is_in_use(path)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [("user_version = 99", "newer scalstream"), ("application_id = 5", "another program")],
)
def test_a_file_that_is_not_ours_is_refused_untouched(path, change, complaint):
    Store(path).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=complaint):
        Store(path)
    assert path.read_bytes() == before


def test_a_damaged_file_is_named(path):
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(OSError, match="scalstream restore"):
        Store(path)


def test_the_secret_is_kept_and_cannot_be_swapped(path, tmp_path):
    with closing(Store(path)) as store:
        secret = store.secret(None)
    with closing(Store(path)) as store, closing(Store(tmp_path / "other.db")) as other:
        assert store.secret(None) == secret
        with pytest.raises(ValueError, match="remove the `secret`"):
            store.secret("sixteen characters")
        configured = other.secret("sixteen characters")
        with pytest.raises(ValueError, match="restore the `secret`"):
            other.secret(None)
    assert configured not in (tmp_path / "other.db").read_bytes()


def test_old_estimates_are_pruned(path):
    with closing(Store(path)) as store:
        store.commit(Changes([estimate(10), estimate(20), estimate(30)]), DaemonChanges())
        store.prune(before=15)
        assert past_estimates(path, "w", None, 10) == [estimate(30), estimate(20)]
