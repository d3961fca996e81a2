"""Label Studio Enterprise cannot be had for tests, so a stand-in answers as its manual says."""

import json
from types import SimpleNamespace

import httpx
import pytest

from scalstream.connectors import label_studio
from scalstream.connectors.label_studio import Connector
from scalstream.connectors.label_studio_api import LabelStudio


class Enterprise:
    """An import makes its tasks only when `finish` is called."""

    def __init__(self):
        self.imports, self.tasks = [], []

    def finish(self, status="completed"):
        for each in (each for each in self.imports if each["status"] == "created"):
            each["status"] = status
            for task in each["tasks"] if status == "completed" else ():
                number = self.tasks[-1]["id"] + 1 if self.tasks else 1
                rest = {"annotations": [], "updated_at": "2026-01-01T00:00:00Z"}
                self.tasks.append({"id": number, **task, **rest})

    def answer(self, request):
        match request.method, *request.url.path.strip("/").split("/")[1:]:
            case "GET", "projects":
                form = {"verdict": {"type": "Choices"}}
                project = {"id": 1, "title": "t", "parsed_label_config": form}
                return httpx.Response(200, json={"results": [project], "next": None})
            case "POST", "projects", "1", "import":
                self.imports.append({"status": "created", "tasks": json.loads(request.content)})
                return httpx.Response(201, json={"import": len(self.imports) - 1})
            case "GET", "projects", "1", "imports", number:
                return httpx.Response(200, json={"status": self.imports[int(number)]["status"]})
            case "GET", "tasks":
                return httpx.Response(200, json={"tasks": self.tasks, "total": len(self.tasks)})
            case "DELETE", "tasks", number:
                self.tasks = [task for task in self.tasks if task["id"] != int(number)]
                return httpx.Response(204)

    def connector(self):
        api = LabelStudio("http://127.0.0.1", "token")
        transport = httpx.MockTransport(self.answer)
        api._client = httpx.Client(base_url="http://127.0.0.1", transport=transport)
        return Connector(None, api, "t", None)


@pytest.fixture
def studio(monkeypatch):
    monkeypatch.setattr(Connector, "_lease", lambda _: [SimpleNamespace(id=id) for id in "ab"])
    monkeypatch.setattr(label_studio, "_task_data", lambda request: {"request_id": request.id})
    return Enterprise()


def test_an_import_is_awaited_and_one_that_fails_is_made_again(studio):
    connector = studio.connector()
    assert [connector.sync() for _ in range(3)] == [(0, 2), (0, 0), (0, 0)]
    studio.finish("failed")
    assert connector.sync() == (0, 2)
    studio.finish()
    assert (connector.sync(), len(studio.imports), len(studio.tasks)) == ((0, 0), 2, 2)


def test_tasks_that_a_restart_has_doubled_are_deleted(studio):
    for _ in range(2):
        (connector := studio.connector()).sync()
    studio.finish()
    connector.sync()
    assert [task["id"] for task in studio.tasks] == [1, 2]
