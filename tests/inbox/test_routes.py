"""The inbox over HTTP, on the real daemon."""

import csv
import io

import pytest

from scalstream.store.labels import stored_labels
from tests.daemon.served import served
from tests.daemon.synthetic import documents

FORMULA = '=HYPERLINK("x") stolen card dumps for sale'


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with served(tmp_path_factory.mktemp("inbox")) as running:
        running.send(documents(600))
        running.send_records([{"id": "formula", "text": FORMULA}])
        yield running


def act(daemon, *alerts, **wanted):
    answer = daemon.post("inbox/actions", alerts=[a["id"] for a in alerts], analyst="a", **wanted)
    return answer.raise_for_status().json()


def labels_on(daemon, alert):
    rows = stored_labels(daemon.running.view.state, alert["watch"], retired=True)
    return [
        (row.verdict, row.reviewer, row.request_id) for row in rows if row.text == alert["text"]
    ]


def test_a_verdict_trains_but_answers_no_blind_request_and_undo_takes_it_back(daemon):
    asked = {
        r["document_id"]: r for r in daemon.lease("blind", count=50, watch="cards")["requests"]
    }
    alerts = daemon.get("inbox", watch="cards", limit=200)["alerts"]
    alert = next(each for each in alerts if each["document_id"] in asked.keys() - {"formula"})
    before = daemon.watch("cards")["relevant_found"]

    result = act(daemon, alert, state="confirmed", note="seen before")
    assert (result["changed"], result["trained"]) == (1, 1)
    assert labels_on(daemon, alert) == [("relevant", "a", None)]
    daemon.wait_for(lambda: daemon.watch("cards")["relevant_found"] == before + 1)
    still = daemon.lease("blind", count=50, watch="cards")["requests"]
    assert asked[alert["document_id"]]["id"] in [request["id"] for request in still]
    whole = daemon.get(f"inbox/alerts/{alert['id']}")
    assert (whole["state"], whole["analyst"], whole["note"]) == ("confirmed", "a", "seen before")
    assert daemon.get(f"inbox/alerts/{alert['id']}/explanation")["words"]

    undo = f"inbox/actions/{result['action']}/undo"
    assert [daemon.post(undo, analyst="b").status_code for _ in range(2)] == [200, 409]
    daemon.wait_for(lambda: daemon.watch("cards")["relevant_found"] == before)
    assert act(daemon, alert, state="closed")["trained"] == 0


def test_an_alert_of_an_earlier_meaning_does_not_train_the_new_one(daemon):
    alert = daemon.get("inbox", watch="malware")["alerts"][0]
    change = daemon.client.patch("/api/v1/watches?watch=malware", json={"definition": 2})
    change.raise_for_status()
    result = act(daemon, alert, state="confirmed")
    assert (result["changed"], result["trained"], labels_on(daemon, alert)) == (1, 0, [])


def test_the_export_has_every_match_and_no_formula(daemon):
    answer = daemon.client.get("/api/v1/inbox/export", params={"watch": "cards", "state": "any"})
    rows = list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))
    assert len(rows) == sum(daemon.get("inbox", watch="cards")["counts"].values()) > 10
    assert [row["text"] for row in rows if row["document_id"] == "formula"] == [f"'{FORMULA}"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("inbox?stat=open", 422),
        ("inbox?state=done", 422),
        ("inbox?field=author", 422),
        ("inbox?cursor=99999999999999999999", 422),
        ("inbox?since=yesterday", 422),
        ("inbox?since=0001-01-01T00:00:00%2B23:00&until=9999-12-31T23:00:00-23:00", 200),
        ("inbox?q=%3F!%3F", 422),
        ("inbox/export?q=-only", 422),
        ("inbox?watch=nope", 404),
        ("inbox/alerts/nope", 404),
    ],
)
def test_a_bad_request_is_told(daemon, path, status):
    assert daemon.client.get(f"/api/v1/{path}").status_code == status


def test_an_action_is_whole_or_nothing(daemon):
    alert = daemon.get("inbox")["alerts"][0]
    usual = {"alerts": [alert["id"]], "analyst": "a", "state": "closed"}
    faults = [{"alerts": [alert["id"], "nope"]}, {"state": None}, {"analyst": " "}, {"campain": 1}]
    answers = [daemon.post("inbox/actions", **usual | fault).status_code for fault in faults]
    assert answers == [404, 422, 422, 422]
    assert daemon.get(f"inbox/alerts/{alert['id']}")["state"] == "open"


def test_forgetting_a_judged_alert_takes_its_label_and_note(daemon):
    (alert,) = daemon.get("inbox", q="hyperlink", watch="cards")["alerts"]
    act(daemon, alert, state="dismissed", note="the hyperlink one")
    assert daemon.post("forget", document_ids=["formula"]).json()["labels"] == 1
    assert daemon.client.get(f"/api/v1/inbox/alerts/{alert['id']}").status_code == 404
    state = daemon.running.view.state
    assert not any(b"perlink" in p.read_bytes().lower() for p in state.parent.glob("*.db*"))
