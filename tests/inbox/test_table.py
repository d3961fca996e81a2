"""Keeping, finding and erasing alerts."""

import json
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from scalstream.engine.state.context import moment
from scalstream.refusals import RefusedError
from scalstream.store import erasure
from scalstream.store.alerts import actions, listing, table
from scalstream.store.alerts.reading import all_matching, inbox_page, whole_alert
from scalstream.store.alerts.rows import AlertFilter, InboxAction
from scalstream.store.reader import recent_alerts
from scalstream.store.writer import Store
from tests.inbox.made import NOON, alert, put


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state.db", most_alerts=1000)) as opened:
        yield opened


def found(store, limit=200, grouped=False, **wanted):
    rows, cursor = [], None
    while True:
        page = inbox_page(store.path, AlertFilter(**wanted), limit, cursor, grouped)
        rows += page.alerts
        if page.next is None:
            return rows
        cursor = int(page.next)


def ids(store, **wanted):
    return [row.id for row in found(store, **wanted)]


def act(store, *alerts, **wanted):
    with store.transaction() as db:
        return actions.apply(
            db, InboxAction(alerts=alerts, **{"analyst": "a"} | wanted), NOON, bool
        )


def undo(store, applied):
    with store.transaction() as db:
        return actions.undo(db, applied.action, "u", NOON, bool)


def told(applied):
    return [(each.alert.id, each.analyst, each.verdict) for each in applied.verdicts]


@pytest.mark.parametrize("most_examined", [7, listing.MOST_EXAMINED])
def test_pages_under_any_filter_are_what_a_plain_reading_gives(store, monkeypatch, most_examined):
    monkeypatch.setattr(listing, "MOST_EXAMINED", most_examined)
    monkeypatch.setattr(listing, "_FIRST_CHUNK", 4)
    lots = random.Random(0)
    made = [
        alert(
            f"a{n}",
            f"{lots.choice(['red', 'blue'])} {lots.choice(['cat', 'dog'])} n{n}",
            NOON + n // 7,
            lots.choice([None, "c1", "c1", "c2", "c3"]),
            watch=lots.choice(["cards", "malware"]),
            priority=lots.choice(["high", "low"]),
            fields={"lang": lots.choice(["en", "fr"])},
        )
        for n in range(200)
    ]
    put(store, made[:100])
    put(store, made[90:])  # a repeat is left out
    closed = {each.id for each in lots.sample(made, 70)}
    act(store, *closed, state="closed")
    state_of = {each.id: "closed" if each.id in closed else "open" for each in made}
    rules = {
        "watch": ("cards", lambda a: a.watch == "cards"),
        "priority": ("low", lambda a: a.priority == "low"),
        "since": (moment(NOON + 5), lambda a: a.time >= moment(NOON + 5)),
        "until": (moment(NOON + 20), lambda a: a.time <= moment(NOON + 20)),
        "campaign": ("c1", lambda a: a.campaign_id == "c1"),
        "field": (["lang=fr"], lambda a: a.fields["lang"] == "fr"),
        "q": ("red -dog", lambda a: "red cat" in a.text),
    }
    for _ in range(40):
        names, state = (
            lots.sample(list(rules), lots.randrange(4)),
            lots.choice(["open", "closed", "any"]),
        )
        wanted = {name: rules[name][0] for name in names} | {"state": state}
        expected = [
            each
            for each in sorted(made, key=lambda each: each.priority == "high")[::-1]
            if state in ("any", state_of[each.id]) and all(rules[n][1](each) for n in names)
        ]
        assert ids(store, limit=23, **wanted) == [each.id for each in expected], wanted
        firsts = {}
        for each in expected:
            firsts.setdefault((each.watch, each.campaign_id), each.id)
        assert ids(store, limit=9, grouped=True, **wanted) == list(firsts.values()), wanted


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("CARD", ["plain"]),
        ('"cards stolen"', []),
        ("“stolen cards”", ["plain"]),
        ("cafe", ["accent"]),
        ("信用卡", ["han"]),
        ("карты", ["cyrillic"]),
        ("d-han", ["han"]),
        ("night_owl", ["accent"]),
        ('stolen OR NEAR( " text: ^ *', []),
        ("stolen\0cards", ["plain"]),
    ],
)
def test_a_search_finds_words_in_any_script_and_knows_no_operators(store, query, expected):
    texts = {
        "plain": "Stolen cards here",
        "han": "出售被盗信用卡资料",
        "cyrillic": "Краденые КАРТЫ",
    }
    put(store, [alert(id, text) for id, text in texts.items()])
    put(store, [alert("accent", "au café", fields={"author": "night_owl"})])
    assert ids(store, q=query) == expected


@pytest.mark.parametrize("query", ["?!?", "-stolen", " ".join("abcdefghijklmnopq")])
def test_a_search_that_cannot_be_meant_is_refused(store, query):
    with pytest.raises(RefusedError, match="a search"):
        ids(store, q=query)


def test_a_field_matches_whole_and_a_list_by_any_member(store):
    values = {"a": "x=1", "b": "x=1 more", "c": ["y", "x=1"], "d": 7, "e": True}
    put(store, [alert(id, fields={"f": value}) for id, value in values.items()])
    assert [ids(store, field=[f"f={v}"]) for v in ("x=1", 7, "true")] == [["c", "a"], ["d"], ["e"]]


def test_the_oldest_low_alerts_go_first_and_each_watch_keeps_its_newest(store):
    put(store, [alert("quiet", watch="malware", priority="low")])
    put(store, [alert(f"h{n}", at=NOON + 1) for n in range(700)])
    put(store, [alert(f"l{n}", at=NOON + 2, priority="low") for n in range(700)])
    kept = set(ids(store))
    assert kept == {"quiet", *(f"h{n}" for n in range(700)), *(f"l{n}" for n in range(401, 700))}
    assert [each.id for each in recent_alerts(store.path, None, 2)] == ["l699", "l698"]
    put(store, [alert(f"later{n}", at=NOON + 3) for n in range(400)])
    counts = Counter(row.priority for row in found(store))
    assert (counts, ids(store)[-2]) == ({"high": 999, "low": 1}, "h101")
    store.prune_alerts(NOON + 3)
    assert len(ids(store)) == len(ids(store, q="text")) == 400
    assert inbox_page(store.path, AlertFilter(), 1, None, True).counts["open"] == 400


@pytest.mark.parametrize("how", ["forget", "keep_text", "aged out, then keep_text"])
def test_no_trace_of_an_erased_alert_stays_in_the_file(store, how):
    secret = alert("secret", "ask zzyzx", NOON - 10, fields={"author": "qqxqq"})
    put(store, [secret])
    for n in range(20):  # so that the index has merged its segments
        put(store, [alert(f"other{n}")])
    act(store, "secret", *(["other1"] * (how == "forget")), state="closed", note="he is jjqjj")
    traces = (b"zzyzx", b"qqxqq", b"jjqjj")
    with store.transaction() as db:
        blocks = b"".join(block for (block,) in db.execute("SELECT block FROM alert_search_data"))
        assert b"zzyzx" in blocks
        if how == "forget":
            assert table.erase(db, erasure.alerted_texts(db, {"d-secret"})) == 1
        else:
            if how != "keep_text":
                table.delete_older(db, NOON)
            erasure.expire_copies(db, NOON)
    store.wipe()
    stored = b"".join(path.read_bytes() for path in store.path.parent.iterdir())
    assert [trace for trace in traces if trace in stored] == []
    assert len(ids(store, q="text", state="any")) == 20


def test_the_released_formats_recent_alerts_move_into_the_inbox(tmp_path):
    path = Path(shutil.copy(Path(__file__).parent.parent / "store/format-1.db", tmp_path))
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT body FROM recent_alerts ORDER BY rowid DESC").fetchall()
    before = [json.loads(body) for (body,) in rows]
    assert len(before) > 10
    with closing(Store(path)) as store:
        after = [each.model_dump(mode="json") for each in recent_alerts(path, None, 200)]
        assert [{name: each[name] for name in before[0]} for each in after] == before
        assert ids(store) == [each["id"] for each in before]
        assert ids(store, q="cvv") == [each["id"] for each in before if "cvv" in each["text"]] != []
        store.prune_alerts(4e9)
        assert ids(store, q="cvv") == []


def test_a_campaign_is_judged_whole_and_only_a_few_of_it_train(store):
    put(store, [alert(f"m{n}", at=NOON + n, campaign="c") for n in range(60)])
    put(store, [alert("elsewhere", campaign="c", watch="malware")])
    first = act(store, "m7", state="confirmed", campaigns=True, until=moment(NOON + 49))
    assert (first.changed, {id for id, _, _ in told(first)}) == (50, {"m7", "m49", "m48"})
    assert told(act(store, "m50", state="confirmed")) == [("m50", "a", "relevant")]
    rest = act(store, "m59", state="confirmed", campaigns=True, only="open")
    assert (rest.changed, told(rest), ids(store)) == (9, [], ["elsewhere"])
    assert {verdict for _, _, verdict in told(undo(store, first))} == {"retract"}
    assert len(ids(store)) == 51


def test_a_changed_verdict_replaces_the_first_and_undo_brings_that_back(store):
    put(store, [alert("x")])
    act(store, "x", state="confirmed", note="sure")
    assert act(store, "x", state="dismissed", analyst="late", only="open").action is None
    second = act(store, "x", state="dismissed", analyst="b")
    assert told(second) == [("x", "a", "retract"), ("x", "b", "not_relevant")]
    assert told(undo(store, second)) == [("x", "a", "relevant"), ("x", "b", "retract")]
    whole = whole_alert(store.path, "x")
    assert (whole.state, whole.analyst, whole.note) == ("confirmed", "a", "sure")
    assert [(past.analyst, past.undone_by) for past in whole.history] == [("a", None), ("b", "u")]
    with pytest.raises(RefusedError, match="undone already"):
        undo(store, second)


def test_undoing_out_of_order_revives_nothing(store):
    put(store, [alert("x")])
    first, second = act(store, "x", state="confirmed"), act(store, "x", state="closed")
    assert (undo(store, first).changed, ids(store, state="closed")) == (0, ["x"])
    assert (told(undo(store, second)), ids(store)) == ([], ["x"])


def test_a_label_stands_while_any_copy_of_its_text_is_judged(store):
    put(store, [alert("x", "same"), alert("y", "same")])
    act(store, "x", state="confirmed")
    assert told(undo(store, act(store, "y", state="dismissed"))) == [("y", "a", "relevant")]


def test_a_note_is_kept_even_if_a_colleague_was_quicker(store):
    put(store, [alert("x")])
    act(store, "x", state="closed")
    assert act(store, "x", state="confirmed", only="open", note="mine").changed == 0
    (past,) = whole_alert(store.path, "x").history[1:]
    assert (past.state, past.note, ids(store, state="closed")) == (None, "mine", ["x"])


def test_a_withdrawn_alert_keeps_an_analysts_verdict_but_is_never_open_again(store):
    put(store, [alert("x")])
    confirmed = act(store, "x", state="confirmed")
    with store.transaction() as db:
        actions.withdraw(db, "x", NOON)
    assert ids(store, state="confirmed") == ["x"]
    undo(store, confirmed)
    assert ids(store, state="withdrawn") == ["x"]


def test_an_export_lets_the_file_be_wiped_between_its_parts(store):
    put(store, [alert(f"a{n}") for n in range(450)])
    sizes = []
    for part in all_matching(store.path, AlertFilter()):
        sizes.append(len(part))
        store.wipe()
    assert sizes == [200, 200, 50]


def test_an_earlier_meanings_alerts_neither_train_nor_take_a_campaigns_places(store):
    def decide(id, revision, **wanted):
        with store.transaction() as db:
            action = InboxAction(alerts=[id], analyst="a", **wanted)
            applied = actions.apply(db, action, NOON, lambda a: a.watch_revision >= revision)
        return [each.verdict for each in applied.verdicts]

    put(store, [alert("x1", "x"), *(alert(f"old{n}", campaign="c") for n in range(3))])
    assert decide("x1", 1, state="confirmed") == ["relevant"]
    assert len(decide("old0", 1, state="dismissed", campaigns=True)) == 3
    later = [alert(f"new{n}", campaign="c", watch_revision=2) for n in range(5)]
    put(store, [alert("x2", "x", watch_revision=2), *later])
    assert decide("x2", 2, state="dismissed") == ["not_relevant"]
    assert decide("x2", 2, state="open") == ["retract"]
    assert len(decide("new0", 2, state="dismissed", campaigns=True)) == 3


def test_expiring_a_text_blanks_a_note_that_it_shares_with_a_newer_alert(store):
    put(store, [alert("old", "ask zebedee", at=NOON - 1000), alert("new")])
    act(store, "old", "new", state="confirmed", note="both say to ask zebedee")
    with store.transaction() as db:
        erasure.expire_copies(db, NOON - 500)
    store.wipe()
    assert ids(store, state="any") == ["new"]
    assert b"zebedee" not in store.path.read_bytes()


def test_copies_are_one_campaign_however_far_apart_they_came(store, monkeypatch):
    monkeypatch.setattr(table, "_RECENT", 1)
    copies = [alert(f"c{n}", "red cat", NOON + n) for n in range(6)]
    for n, copy in enumerate(copies):
        put(store, [copy] + [alert(f"o{n}", f"other {n}", NOON + n)] * (n % 2))
    with store.transaction() as db:
        kinds = db.execute("SELECT repeated FROM alerts WHERE id LIKE 'c%' ORDER BY number")
        assert [repeated for (repeated,) in kinds] == [0, 1, 0, 1, 0, 1]
    newest_first = [copy.id for copy in reversed(copies)]
    assert ids(store, campaign=copies[0].campaign_id, limit=2) == newest_first
    assert ids(store, campaign=copies[0].campaign_id, q="cat") == newest_first
    assert [row.campaign_alerts for row in found(store, 1, grouped=True, q="red")] == [6]
    assert act(store, "c2", state="closed", campaigns=True).changed == 6
    assert whole_alert(store.path, "c0").campaign_alerts == {"closed": 6}
