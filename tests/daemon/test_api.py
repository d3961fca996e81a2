"""Reviewing, history and watches, over the HTTP of a daemon at work."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from scalstream.config.engine import MOST_WATCHES, Watch
from scalstream.daemon.watchlist import Watchlist
from tests.daemon.served import SETTINGS, served
from tests.daemon.synthetic import QUERIES, WORDS, documents


@pytest.fixture(scope="module")
def asking(tmp_path_factory):
    with served(tmp_path_factory.mktemp("asking"), tokens=True) as daemon:
        daemon.send(documents(2000))
        yield daemon


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """It has learned both watches, and finished an audit of one."""
    with served(tmp_path_factory.mktemp("taught")) as daemon:
        made = documents(2400)
        for start in range(0, len(made), 600):
            daemon.send(made[start : start + 600])
            while daemon.review():
                pass
        daemon.post("audits", watch="cards").raise_for_status()
        daemon.wait_for(lambda: not daemon.review() and daemon.get("audits")["finished"])
        yield daemon


def ids(lease):
    return [request["id"] for request in lease["requests"]]


def test_two_reviewers_get_different_documents_and_keep_them(asking):
    first, second = asking.lease("a"), asking.lease("b")
    assert len({*ids(first), *ids(second)}) == 10
    assert ids(asking.lease("a")) == ids(first)
    assert not {"score", "rank", "purpose"} & first["requests"][0].keys()


def test_a_lease_can_keep_to_one_watch(asking):
    held = ids(asking.lease("c"))
    for name in QUERIES:
        lease = asking.lease(f"only {name}", watch=name, count=20)
        assert [request["watch"] for request in lease["requests"]] == [name] * 20
        assert not set(ids(lease)) & set(held)


def test_an_answer_counts_once_and_an_undo_brings_the_document_back(asking):
    request, waiting = ids(lease := asking.lease("d"))[0], lease["progress"]["waiting"]
    label = {"request_id": request, "reviewer": "d", "verdict": "not_relevant", "id": "1"}
    for _ in range(2):
        asking.post("labels", labels=[label]).raise_for_status()
    after = asking.lease("d")
    assert request not in ids(after)
    assert (after["progress"]["answered"], after["progress"]["waiting"]) == (1, waiting - 1)
    asking.post("labels", labels=[label | {"verdict": "retract", "id": "2"}]).raise_for_status()
    undone = asking.lease("d")
    assert (ids(undone)[0], undone["progress"]["answered"]) == (request, 0)


@pytest.mark.parametrize(
    "subject",
    [
        {"request_id": "unknown"},
        {"watch": "unknown", "document_id": "d1"},
        {"watch": "cards", "document_id": "unknown"},
    ],
)
def test_labels_are_stored_all_or_none(asking, subject):
    good = {"request_id": ids(asking.lease("e"))[0], "reviewer": "e", "verdict": "skip"}
    assert asking.post("labels", labels=[good, subject | {"verdict": "skip"}]).status_code == 404
    assert asking.get("review/progress", reviewer="e")["answered"] == 0


def test_answers_under_other_names_leave_no_request_out_of_reach(tmp_path):
    with served(tmp_path) as daemon:
        daemon.send(documents(1000))
        while requests := ids(lease := daemon.lease("connector", count=7)):
            labels = [{"request_id": id, "verdict": "skip", "reviewer": "a"} for id in requests]
            daemon.post("labels", labels=labels).raise_for_status()
        assert lease["progress"]["waiting"] == 0
        assert daemon.get("review/progress", reviewer="a")["answered"] > 50


def test_alerts_come_with_the_words_that_drove_them(taught):
    alerts = taught.get("alerts", watch="cards", limit=200)["alerts"]
    assert [a["time"] for a in alerts] == sorted((a["time"] for a in alerts), reverse=True)
    true = [alert for alert in alerts if "cards" in taught.truth[alert["document_id"]]]
    assert len(true) > 5  # each run has its own secret, so the count varies
    for alert in true:
        assert alert["words"][0]["text"] in WORDS["cards"]
        assert all(word["text"] in alert["text"].split() for word in alert["words"])


def test_a_spread_of_estimates_reaches_back_to_the_first(taught):
    every = taught.get("estimates", watch="cards", kind="stream", limit=10_000)["estimates"]
    spread = taught.get("estimates", watch="cards", kind="stream", limit=3, spread=True)
    assert len(every) > 10
    assert [estimate["documents_seen"] for estimate in spread["estimates"]][::2] == [2400, 200]


def test_a_finished_audit_has_a_report_and_metrics(taught):
    (audit,) = taught.get("audits")["finished"]
    page = taught.client.get(f"/api/v1/audits/{audit['id']}/report").raise_for_status()
    assert "<h1>Audit of cards</h1>" in page.text
    assert QUERIES["cards"] in page.text
    assert "sandbox" in page.headers["Content-Security-Policy"]
    taught.wait_for(lambda: taught.metrics()["audits_completed_total", "cards"])
    metrics = taught.metrics()
    assert metrics["live_recall_ratio", "cards"] == audit["live_recall"]["value"]
    assert metrics["audit_disagrees", "cards"] == audit["audit"]["disagrees_with_stream"]


def test_watches_changed_over_http_survive_a_restart_until_the_config_changes(tmp_path):
    def settings():
        found = daemon.get("watches/settings")["settings"]
        return {s["watch"]["name"]: (s["watch"]["query"], s["source"]) for s in found}

    def patch(watch, **changes):
        return daemon.client.patch("/api/v1/watches", params={"watch": watch}, json=changes)

    def delete(watch):
        return daemon.client.delete("/api/v1/watches", params={"watch": watch}).status_code

    odd = "../a/b <i>?"
    with served(tmp_path) as daemon:
        daemon.send(documents(300))
        assert daemon.post("watches", name=odd, query="botnet").status_code == 201
        assert daemon.post("watches", name=odd, query="again").status_code == 409
        assert patch(odd, paused=True).json()["watch"]["query"] == "botnet"
        assert daemon.watch(odd)["phase"] == "paused"
        assert patch("cards", query="cvv").is_success
        for wrong in ({"target": 2}, {"name": "other"}, {"qeury": "a"}, {"query": " "}):
            assert patch("cards", **wrong).status_code == 422
        for too_much in ({"guidance": "a" * 20_001}, {"max_alerts_per_day": 10**400}):
            assert patch("cards", **too_much).status_code == 409
        assert (delete("malware"), delete("malware")) == (204, 404)
        assert patch("malware", paused=True).status_code == 404
    with served(tmp_path) as daemon:
        assert settings() == {"cards": ("cvv", "api"), odd: ("botnet", "api")}
        assert daemon.watch("cards")["revision"] == 2
    edited = [{"name": "cards", "query": "fullz"}, SETTINGS["watches"][1]]
    with served(tmp_path, watches=edited) as daemon:
        assert settings() == {"cards": ("fullz", "config"), odd: ("botnet", "api")}
        assert (delete("cards"), delete(odd)) == (204, 204)
        daemon.send(documents(300, seed=1))
        assert daemon.post("watches", **edited[0]).json()["source"] == "config"


def test_examples_are_added_and_removed_one_at_a_time(asking):
    def send(method, text, kind="example", watch="seeded"):
        body, query = {"text": text, "kind": kind}, {"watch": watch}
        return asking.client.request(method, "/api/v1/watches/examples", params=query, json=body)

    asking.post("watches", name="seeded", query="botnet", paused=True).raise_for_status()
    texts = [f"text {number}" for number in range(8)]
    with ThreadPoolExecutor(8) as admins:
        assert all(sent.is_success for sent in admins.map(lambda t: send("POST", t), texts * 2))
    moved = send("POST", texts[0], "counterexample").json()["watch"]
    assert (sorted(moved["examples"]), moved["counterexamples"]) == (texts[1:], texts[:1])
    assert sorted(send("DELETE", texts[1]).json()["watch"]["examples"]) == texts[2:]
    for absent in (send("DELETE", texts[0]), send("POST", "a", watch="other")):
        assert absent.status_code == 404
    assert send("POST", " ").status_code == 422


def test_an_overridden_change_does_not_come_back_with_the_old_config():
    old, new, edited = (Watch(name="w", query=query) for query in ("old", "new", "edited"))
    watchlist = Watchlist([old], {})
    watchlist.put("w", edited)
    watchlist.configure([new])
    assert Watchlist([old], watchlist.changed_edits()).watches == [old]


def test_there_is_a_limit_to_watches():
    many = [Watch(name=str(number), query="q") for number in range(MOST_WATCHES)]
    watchlist = Watchlist(many[1:], {})
    watchlist.put("added", Watch(name="added", query="q"))
    with pytest.raises(ValueError, match="at most"):
        watchlist.put("0", many[0])
    watchlist.configure(many)
    assert watchlist.watches == many
