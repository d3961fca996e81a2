from typing import Annotated

import pytest
from fastapi import APIRouter, Depends, FastAPI, Header, Query
from fastapi.testclient import TestClient
from pydantic import BaseModel

from scalstream.config.daemon import Http
from scalstream.web.guard import Guard
from scalstream.web.pages import protect
from scalstream.web.parameters import LENIENT_ROUTES
from tests.daemon.served import served
from tests.released.test_surface import RELEASED


class Filter(BaseModel):
    watch: str = ""
    state: list[str] = []


def paging(start: Annotated[int, Query(alias="from")] = 0):
    return start


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with served(tmp_path_factory.mktemp("daemon")) as daemon:
        yield daemon.client


def test_a_new_route_refuses_what_it_does_not_declare():
    app, router, calls = FastAPI(), APIRouter(prefix="/api/v1"), []
    protect(app, Guard(Http()))

    @router.post("/new/{id}", dependencies=[Depends(paging)])
    def new(id: str, wanted: Annotated[Filter, Query()], agent: Annotated[str, Header()] = ""):
        calls.append(wanted)

    app.include_router(router)
    client = TestClient(app, base_url="http://127.0.0.1")
    taken = client.post("/api/v1/new/1?watch=a&state=b&state=c&from=2")
    assert (taken.status_code, taken.headers.get("warning")) == (200, None)
    for name in "wacth", "start", "id", "agent", "wanted":
        refused = client.post("/api/v1/new/1", params={"watch": "a", name: "1"})
        assert (refused.status_code, refused.headers.get("warning")) == (422, None)
        [fault] = refused.json()["detail"]
        assert fault["loc"] == ["query", name]
        assert "watch, state, from" in fault["msg"]
    assert len(calls) == 1


def test_every_released_route_ignores_an_unknown_parameter_and_names_it(client):
    lines = [line.split() for line in RELEASED if line.startswith("route daemon ")]
    routes = {" ".join(words[2:4]) for words in lines} - {"GET /", "GET /review"}
    assert routes ^ LENIENT_ROUTES == {"GET /api/v1/openapi.json", "GET /api/pages/overview"}
    for route in routes | LENIENT_ROUTES:
        plain = client.request(*route.split())
        answer = client.request(*route.split(), params={"wacth": "a"})
        assert answer.status_code == plain.status_code, route
        assert "warning" not in plain.headers
        assert answer.headers["warning"].endswith('ignored: wacth"'), route


def test_the_warning_is_one_short_line_whatever_the_names(client):
    names = {'"\r\nSet-Cookie: é': "", **{f"{n}{'x' * 500}": "" for n in range(30)}}
    warning = client.get("/api/v1/alerts", params={"limit": 1, **names}).headers["warning"]
    assert "ignored: %22%0D%0ASet-Cookie%3A%20%C3%A9, 0xx" in warning
    assert len(warning) < 500


def test_a_page_leaves_its_query_to_its_script(client):
    answer = client.get("/review?watch=a")
    assert (answer.status_code, answer.headers.get("warning")) == (200, None)
