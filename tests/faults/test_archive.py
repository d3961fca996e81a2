"""Old cases leave memory, and everything that reads or changes a verdict still finds them."""

import shutil
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from benchmarks.stale_policies import Fleet
from scalstream.config.loading import load_config
from scalstream.daemon.maintenance.forgetting import expire_text, forget, wipe
from scalstream.daemon.maintenance.imports import import_rows
from scalstream.daemon.stored_engine import open_engine
from scalstream.engine.labelling.archived import parse_case
from scalstream.engine.models.trainer import RefitJob
from scalstream.engine.screening.arrivals import Arrival
from scalstream.messages import Alert, Label
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.store.database import read_only
from scalstream.store.labels import stored_labels
from scalstream.store.periods import sampled_document
from scalstream.store.rows import LabelRow
from scripts.sample_state import settle
from tests.daemon.synthetic import QUERIES, documents, lines
from tests.faults.commands import running
from tests.faults.test_erased_everywhere import fixed_secret
from tests.faults.test_forgetting import DAY, answer_all, feed, stored_bytes

IN_TRAINING, WINDOW, STREAM = 40, 200, documents(2400)
THEN = time.time() - 40 * DAY
IMPORTED = LabelRow(
    watch="cards", document_id="imported", text="a cvv from zebedee", verdict="relevant", id="i"
)


@pytest.fixture(scope="module", autouse=True)
def small_limit():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("labelling.watch_cases", "models.trainer"):
            patch.setattr(f"scalstream.engine.{module}.MOST_IN_TRAINING", IN_TRAINING)
        yield


def configured(folder, more="", checks="second_opinions = false, probe_share = 0"):
    path = folder / "scalstream.toml"
    path.write_text(
        f"window = {WINDOW}\n{more}\n{fixed_secret(folder)}\n"
        f"budget = {{label_share = 0.3, {checks}}}\n"
        "audit = {every = 'never', on_drift = false}\nhttp.port = 0\n"
        "files = {documents = 'posts.jsonl', follow = true}\n"
        f"[[watches]]\nname = 'cards'\nquery = '{QUERIES['cards']}'\n"
    )
    (folder / "posts.jsonl").touch()
    return path


@pytest.fixture(scope="module")
def history(tmp_path_factory, small_limit):
    """A state after twelve windows, and the texts that were judged."""
    folder, judged = tmp_path_factory.mktemp("history"), []
    with open_engine(load_config(configured(folder))) as stored:
        import_rows(stored, [IMPORTED], THEN)
        for first in range(0, len(STREAM), WINDOW):
            feed(stored, lines(STREAM[first : first + WINDOW]), THEN, first)
            judged += answer_all(stored, THEN)
        stored.progress.delivered = stored.store.unsent()[-1].number
        stored.commit(whole=True)
    return folder / "scalstream.db", judged


@pytest.fixture
def opened(tmp_path, history):
    shutil.copy(history[0], tmp_path)

    @contextmanager
    def open_it(more=""):
        with open_engine(load_config(configured(tmp_path, more))) as stored:
            yield stored

    return open_it


def archived(stored, label=None):
    """Those that were asked about."""
    with read_only(stored.store.path) as db:
        cases = [parse_case(body) for (body,) in db.execute("SELECT body FROM archived_cases")]
    return [case for case in cases if case.requests and label in (None, case.training_label)]


def in_memory(stored):
    return sum(record.kind == "case" for record in stored.store.records())


def exported(stored):
    return list(stored_labels(stored.store.path, None, True))


def found(stored):
    return stored.engine.status(THEN).watches[0].relevant_found


def reliability(stored, now):
    (status,) = stored.engine.status(now).watches
    return status.context_effect, status.agreement


def test_memory_and_training_are_bounded_and_every_verdict_is_still_counted(opened, history):
    judged = history[1]
    with opened() as stored:
        assert in_memory(stored) < IN_TRAINING + WINDOW / 2 < len(judged) / 4
        rows = exported(stored)
        assert sorted(row.text for row in rows) == sorted([IMPORTED.text, *judged])
        assert rows[0].document_id == "imported"
        assert found(stored) == sum(row.verdict == "relevant" for row in rows)
        assert stored.engine.workload("simulated")[0] == len(judged)
        assert import_rows(stored, [IMPORTED], THEN) == 0

        stored.engine.tick(THEN)
        changed = stored.config.watches[0].model_copy(update={"examples": ("fullz",)})
        stored.engine.set_watches([changed], THEN)
        stored.engine.tick(THEN)
        (refit,) = (job for job in stored.engine.new_jobs() if isinstance(job, RefitJob))
        assert sorted(refit.sets[0].relevant) == [False] * 20 + [True] * 20


def test_late_verdicts_and_amendments_reach_archived_cases(opened, history):
    with opened() as stored:
        before, (first, second, third, *_) = found(stored), archived(stored, False)
        by_request = {"request_id": first.requests[0].id}
        for named in (by_request, {"watch": "cards", "document_id": second.document_id}):
            stored.engine.label(Label(**named, verdict="relevant", reviewer="simulated"), THEN + 1)
        (shown,) = stored.engine.judged_cases("cards", [third.number])
        assert (shown.judged.text, shown.judged.relevant) == (third.text, False)
        stored.engine.amend_verdict("cards", third.number, "relevant", "admin", THEN + 1)
        assert found(stored) == before + 3
        stored.commit()
    with opened() as stored:
        assert found(stored) == before + 3
        assert len(exported(stored)) == len(history[1]) + 1 + 3
        assert stored.engine.workload("simulated")[0] == len(history[1])


def test_a_copy_of_an_archived_text_follows_its_verdict_and_is_not_asked_about(opened):
    with opened() as stored:
        # Each gets the verdict that its score speaks against.
        dismissed, confirmed = archived(stored, True)[0], archived(stored, False)[0]
        stored.engine.amend_verdict("cards", dismissed.number, "not_relevant", None, THEN)
        stored.engine.amend_verdict("cards", confirmed.number, "relevant", None, THEN)
        for first in range(3000, 3000 + 3 * WINDOW, WINDOW):
            feed(stored, lines(documents(WINDOW, seed=first)), THEN, first)
            answer_all(stored, THEN)
        old = archived(stored)
        assert {dismissed.number, confirmed.number} <= {case.number for case in old}
    with opened() as stored:
        texts = [dismissed.text, confirmed.text, *(case.text for case in old[-100:])]
        copies = [LabelledDocument(f"c{n}", text, None, ()) for n, text in enumerate(texts)]
        feed(stored, lines(copies), THEN, 5000)
        sent = [m.body for m in stored.store.unsent() if m.output == "alerts"]
        alerted = {Alert.model_validate_json(body).document_id for body in sent}
        assert alerted & {"c0", "c1"} == {"c1"}
        assert not set(answer_all(stored, THEN)) & set(texts)
        assert confirmed.number not in {case.number for case in archived(stored)}


def test_probes_and_second_opinions_go_on_over_restarts_while_cases_are_archived(tmp_path):
    config = load_config(configured(tmp_path, checks="probe_share = 0.25"))
    answers, now, before = 0, THEN, None
    for first in range(0, len(STREAM), 4 * WINDOW):
        with open_engine(config) as stored:
            assert before in (None, reliability(stored, now))
            for at in range(first, first + 4 * WINDOW, WINDOW):
                now += 2 * DAY
                feed(stored, lines(STREAM[at : at + WINDOW]), now, at)
                answers += len(answer_all(stored, now))
            assert stored.engine.workload("simulated")[0] == len(exported(stored)) == answers
            before, old = reliability(stored, now), archived(stored)
    assert before[0].value == 0
    assert len(old) > 100


def test_a_stale_screener_follows_archived_verdicts_and_the_coordinator_asks_no_more(opened):
    def screened(made, first):
        alerts = fleet.screen([Arrival(d, THEN, at) for at, d in enumerate(made, first)], THEN)
        fleet.deliver(stored.engine, THEN)
        settle(stored, THEN)
        return {alert.document_id for alert in alerts}, answer_all(stored, THEN)

    with opened() as stored:
        fleet = Fleet(stored.secret, 1)
        fleet.refresh(stored.engine, THEN)
        old, asked = archived(stored), []
        for first in range(3000, 3000 + 3 * WINDOW, WINDOW):
            asked += screened([each.document for each in documents(WINDOW, seed=first)], first)[1]
        alerted, again = screened([case.document for case in old[-WINDOW:]], 5000)
        assert alerted == {case.document_id for case in old[-WINDOW:] if case.verdict} != set()
        assert not {case.text for case in old} & set(again)
        # The policy is older than these cases, so the screener draws their copies anew.
        unknown = [case for case in archived(stored) if case.text in asked]
        _, again = screened([case.document for case in unknown], 6000)
        assert len(unknown) > 20
        assert not set(asked) & set(again)


def test_forget_finds_archived_cases_by_id_and_by_text(opened, history, tmp_path):
    with opened() as stored:
        before, (first, second, *_) = found(stored), archived(stored, True)
        assert forget(stored, ["imported", first.document_id], [second.text]).labels == 3
        wipe(stored)
        for text in (IMPORTED.text, first.text, second.text):
            assert text.encode() not in stored_bytes(tmp_path)
        assert (found(stored), len(exported(stored))) == (before - 3, len(history[1]) - 2)
        known = stored.engine.inspect("cards", THEN).policy.watches[0].known.fingerprints.tolist()
        assert first.fingerprint not in known
        assert archived(stored)[0].fingerprint in known


def test_old_text_expires_from_the_archive_in_several_rounds(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("scalstream.engine.erasure._EXPIRED_AT_ONCE", 100)
    with opened('keep_text = "30d"') as stored:
        old = archived(stored)
        with read_only(stored.store.path) as db:
            assert sampled_document(db, old[0].number).text == old[0].text
        expire_text(stored, THEN + 35 * DAY)
        left = stored_bytes(tmp_path)
        assert not [case for case in old if case.text.encode() in left]
        assert {row.text for row in exported(stored)} <= {each.text for each in STREAM[-WINDOW:]}
        assert in_memory(stored) < IN_TRAINING + WINDOW / 2
        with read_only(stored.store.path) as db:
            assert sampled_document(db, old[0].number).id == "erased"
        feed(stored, lines(documents(WINDOW, seed=1)), THEN + 35 * DAY, 3000)
        assert answer_all(stored, THEN + 35 * DAY)


def test_a_removed_watch_leaves_memory_and_comes_back_with_its_labels(opened, history):
    with opened() as stored:
        before = found(stored)
        stored.engine.set_watches([], THEN)
        settle(stored, THEN)
        assert in_memory(stored) == 0
        assert len(exported(stored)) == len(history[1]) + 1
        stored.engine.set_watches(stored.config.watches, THEN)
        settle(stored, THEN)
        assert found(stored) == before
        assert IN_TRAINING <= len(stored.engine.judged_texts("cards")) < 2 * IN_TRAINING


def test_the_list_of_verdicts_pages_and_searches_through_the_archive(opened, history, tmp_path):
    with running(configured(tmp_path)) as daemon:
        texts, more = [], {}
        while more is not None:
            page = daemon.get("watches/verdicts", watch="cards", limit=200, **more)
            texts += [each["text"] for each in page["verdicts"]]
            more = page["next"] and {"before": page["next"]}
        assert sorted(texts) == sorted([IMPORTED.text, *history[1]])
        for verdict, total in (("relevant", 1), ("not_relevant", 0)):
            page = daemon.get("watches/verdicts", watch="cards", search="ZEBEDEE", verdict=verdict)
            assert page["total"] == total


@pytest.mark.parametrize(("table", "starts"), [("archived_cases", True), ("estimates", False)])
def test_a_start_on_a_large_file_leaves_its_history_unread(
    opened, tmp_path, monkeypatch, table, starts
):
    state = tmp_path / "scalstream.db"
    index = {"archived_cases": "archived_by_age", "estimates": "estimates_by_watch"}[table]
    with closing(sqlite3.connect(state)) as db:
        (page,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", [index]
        ).fetchone()
    with state.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(OSError, match="scalstream restore"), opened():
        pass
    monkeypatch.setattr("scalstream.store.database._CHECKED_WHOLE_BYTES", 0)
    if starts:
        with opened() as stored:
            assert found(stored)
    else:
        with pytest.raises(OSError, match="scalstream restore"), opened():
            pass
