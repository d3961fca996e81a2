"""The connector between the real daemon and a real Label Studio: `make test-label-studio`.

The name keeps it out of `make test`, since Label Studio takes minutes to install and start.
"""

from contextlib import closing
from datetime import timedelta

import httpx
import pytest
from typer.testing import CliRunner

from scalstream.cli import app
from scalstream.cli.client import DaemonClient
from scalstream.config.loading import load_config
from scalstream.connectors import label_studio as connector_module
from scalstream.connectors.label_studio import OPEN_TASKS, Connector
from scalstream.connectors.label_studio_api import LabelStudio
from scalstream.store.labels import stored_labels
from scripts.local_label_studio import USER, label_studio
from tests.cli.test_labels import config
from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import documents


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    with label_studio(tmp_path_factory.mktemp("studio")) as running:
        yield running


class Setting:
    """A daemon with requests, and a project's title that no other test uses."""

    def __init__(self, studio, daemon, folder, title, client):
        self.studio, self.daemon, self.title, self.client = studio, daemon, title, client
        self.config = folder / "scalstream.toml"
        self.api = LabelStudio(studio.url, studio.token, page_size=20)

    def connector(self, watch=None):
        daemon = DaemonClient(load_config(self.config), "reviewer")
        return Connector(daemon, self.api, self.title, watch)

    def tasks(self):
        query = {"project": self.api.project(self.title), "page_size": 1000}
        found = self.client.get("tasks/", params=query).raise_for_status().json()["tasks"]
        return sorted(found, key=lambda task: task["id"])

    def annotate(self, task, verdict, **more):
        body = {"result": result(verdict), **more}
        made = self.client.post(f"tasks/{task['id']}/annotations/", json=body)
        return made.raise_for_status().json()["id"]

    def stored(self):
        rows = stored_labels(load_config(self.config).state, None, False)
        return [(row.request_id, row.verdict, row.reviewer) for row in rows]

    def command(self, token):
        options = ["--config", str(self.config), "--url", self.studio.url, "--project", self.title]
        return CliRunner().invoke(
            app,
            ["label-studio", *options, "--once"],
            env={"LABEL_STUDIO_API_KEY": token},
            catch_exceptions=False,
        )


def result(verdict):
    choice = {"from_name": "verdict", "to_name": "text", "type": "choices"}
    return [choice | {"value": {"choices": [verdict]}}] if verdict else []


def request_of(task):
    return task["data"]["request_id"]


@pytest.fixture
def at(studio, tmp_path, prefix):
    config(tmp_path, f'http.tokens = [{{role = "reviewer", token = "{TOKENS["reviewer"]}"}}]')
    headers = {"Authorization": f"Token {studio.token}"}
    with (
        served(tmp_path, tokens=True) as daemon,
        httpx.Client(base_url=f"{studio.url}/api/", headers=headers, timeout=60) as client,
    ):
        daemon.send(documents(2000))
        setting = Setting(studio, daemon, tmp_path, prefix, client)
        with closing(setting.api):
            yield setting


def test_verdicts_come_back_and_a_cancelled_or_empty_annotation_is_a_skip(at):
    connector = at.connector()
    assert connector.sync() == (0, OPEN_TASKS)
    tasks = at.tasks()
    assert set(tasks[0]["data"]) == {
        *("text", "guidance", "fields", "watch", "document_id", "request_id")
    }
    # They are on different pages.
    at.annotate(tasks[0], "relevant")
    at.annotate(tasks[21], "not_relevant")
    at.annotate(tasks[41], "relevant", was_cancelled=True)
    at.annotate(tasks[49], None)
    assert connector.sync() == (4, 4)
    expected = {0: "relevant", 21: "not_relevant", 41: "skip", 49: "skip"}
    assert sorted(at.stored()) == sorted(
        (request_of(tasks[place]), verdict, USER) for place, verdict in expected.items()
    )
    assert connector.sync() == (0, 0)


def test_a_restart_or_a_lost_answer_doubles_no_task_and_no_label(at, monkeypatch):
    add_tasks = at.api.add_tasks

    def add_and_lose_the_answer(*arguments):
        add_tasks(*arguments)
        raise OSError("no answer")

    connector = at.connector()
    with monkeypatch.context() as patch:
        patch.setattr(at.api, "add_tasks", add_and_lose_the_answer)
        with pytest.raises(OSError, match="no answer"):
            connector.sync()
    assert connector.sync() == (0, 0)
    for task in at.tasks()[:25]:
        at.annotate(task, at.daemon.verdict(task["data"]))
    assert at.connector().sync() == (25, 25)
    assert at.connector().sync() == (25, 0)
    assert len(at.stored()) == 25
    assert len(set(map(request_of, at.tasks()))) == len(at.tasks()) == OPEN_TASKS + 25


def test_an_old_task_that_is_edited_corrects_and_one_that_is_deleted_returns(at, monkeypatch):
    monkeypatch.setattr(connector_module, "_OVERLAP", timedelta(0))
    connector = at.connector(watch="cards")
    connector.sync()
    edited, later, deleted, *_ = tasks = at.tasks()
    assert {task["data"]["watch"] for task in tasks} == {"cards"}
    annotation = at.annotate(edited, "relevant")
    at.annotate(later, "relevant")
    for _ in range(3):
        connector.sync()
    changed = {"result": result("not_relevant")}
    at.client.patch(f"annotations/{annotation}/", json=changed).raise_for_status()
    at.client.delete(f"tasks/{deleted['id']}/").raise_for_status()
    assert connector.sync() == (1, 1)
    verdicts = [verdict for request, verdict, _ in at.stored() if request == request_of(edited)]
    assert verdicts == ["relevant", "not_relevant"]
    assert request_of(at.tasks()[-1]) == request_of(deleted)
    at.daemon.wait_for(lambda: at.daemon.watch("cards")["labels_received"] == 3)
    assert at.daemon.watch("cards")["relevant_found"] == 1


def test_other_tasks_in_the_project_hold_nothing_up(at):
    connector = at.connector()
    shown = {"text": "a", "guidance": "b", "fields": ""}
    at.api.add_tasks(at.api.project(at.title), [shown, shown | {"request_id": "unknown"}])
    connector.sync()
    for task in at.tasks()[:3]:
        at.annotate(task, "relevant")
    connector.sync()
    assert at.stored() == [(request_of(at.tasks()[2]), "relevant", USER)]


def test_the_command_takes_both_kinds_of_token_and_explains_a_wrong_one(at):
    personal = at.client.post("token/").raise_for_status().json()["token"]
    assert f"made {OPEN_TASKS} tasks" in at.command(personal).output
    assert "made 0 tasks" in at.command(at.studio.token).output
    for wrong in ("wrong", "wrong.personal.token"):
        with pytest.raises(ValueError, match="check the token"):
            at.command(wrong)


def test_a_project_made_for_something_else_is_left_alone(at):
    at.client.post("projects/", json={"title": at.title}).raise_for_status()
    with pytest.raises(ValueError, match="no Choices named verdict"):
        at.connector()
