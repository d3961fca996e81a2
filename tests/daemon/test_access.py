"""Who may ask what of a daemon that has no documents yet."""

import math
import re

import pytest

from scalstream.config.daemon import Http
from tests.daemon.served import TOKENS, served

OPEN, READ, REVIEW, ADMIN = None, {"viewer", "analyst", "admin"}, {"reviewer", "admin"}, {"admin"}
ROLES = {
    "GET /healthz": OPEN,
    "GET /readyz": OPEN,
    "POST /api/v1/review/leases": REVIEW,
    "GET /api/v1/review/progress": REVIEW,
    "POST /api/v1/labels": REVIEW,
    "POST /api/v1/inbox/actions": {"analyst", "admin"},
    "POST /api/v1/inbox/actions/{action}/undo": {"analyst", "admin"},
    "POST /api/v1/watches/explain": READ,
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with served(tmp_path_factory.mktemp("local")) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with served(tmp_path_factory.mktemp("guarded"), tokens=True) as daemon:
        yield daemon


def routes(daemon):
    """From the OpenAPI description, so that a new route cannot go untested."""
    return [
        (method.upper(), path, operation)
        for path, operations in daemon.get("openapi.json")["paths"].items()
        for method, operation in operations.items()
    ]


@pytest.mark.parametrize("role", ["nobody", *TOKENS])
def test_each_route_lets_in_only_its_roles(guarded, role):
    headers = {"Authorization": f"Bearer {TOKENS.get(role, 'unknown-0123456789abcdef')}"}
    assert len(routes(guarded)) >= 16
    for method, path, operation in routes(guarded):
        allowed = ROLES.get(f"{method} {path}", READ if method == "GET" else ADMIN)
        answer = guarded.client.request(method, re.sub(r"{\w+}", "x", path), headers=headers)
        assert ("security" in operation) == (allowed is not OPEN), path
        if allowed is OPEN or role in allowed:
            assert answer.status_code not in (401, 403, 500), (method, path)
        else:
            assert answer.status_code == (401 if role == "nobody" else 403), (method, path)


@pytest.mark.parametrize(
    "headers", [{"Host": "site.example"}, {"Origin": "http://site.example"}, {"Origin": "null"}]
)
def test_another_sites_page_can_neither_read_nor_post(local, headers):
    for method, path, _ in routes(local):
        assert local.client.request(method, path, headers=headers).status_code == 403, path


def test_its_own_pages_may_post_and_no_answer_can_be_embedded(local):
    answer = local.client.post(
        "/api/v1/review/leases", json={"reviewer": "a"}, headers={"Origin": local.running.url}
    )
    assert answer.json()["requests"] == []
    assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert "Access-Control-Allow-Origin" not in answer.headers


def test_the_review_page_needs_no_token_and_has_a_strict_policy(guarded):
    page = guarded.client.get("/review", headers={"Authorization": ""})
    assert page.headers["Content-Type"].startswith("text/html")
    assert "script-src 'self';" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "site.example"])
def test_settings_that_listen_beyond_loopback_need_a_token(host):
    with pytest.raises(ValueError, match="beyond loopback"):
        Http(host=host)
    assert Http(host=host, tokens=[{"role": "admin", "token": TOKENS["admin"]}]).host == host


def test_a_figure_without_evidence_is_nan(local):
    metrics = local.metrics()
    for figure in ("prevalence", "recall", "precision"):
        for end in ("", "_lower", "_upper"):
            assert math.isnan(metrics[f"{figure}{end}_ratio", "stream", "cards"])
            assert math.isnan(metrics[f"{figure}{end}_ratio", "audit", "cards"])


def test_refusals(local):
    assert local.get("audits") == {"running": [], "finished": []}
    for path in ("estimates", "alerts", "audits", "watches", "watches/settings"):
        assert local.client.get(f"/api/v1/{path}?watch=other").status_code == 404
    assert local.client.get("/api/v1/audits/other/report").status_code == 404
    assert local.post("review/leases", reviewer="a", watch="other").status_code == 404
    assert local.post("audits", watch="other").status_code == 404
    assert local.post("audits", watch="cards").status_code == 409
    assert local.client.post("/api/v1/audits", content=bytes(2**20 + 1)).status_code == 413


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "labels", r'{"labels": [{"verdict": "skip", "watch": "cards", "document_id": "d",'
                           r' "text": "\ud83d"}]}'),
        ("POST", "labels", r'{"labels": [{"verdict": "\ud83d", "request_id": NaN}]}'),
        ("POST", "review/leases", r'{"reviewer": "\ud83d"}'),
        ("POST", "review/leases", r'{"reviewer": "a", "watch": "\ud83d"}'),
        ("POST", "watches", r'{"name": "new", "query": "q", "guidance": "\ud83d"}'),
        ("PATCH", "watches?watch=cards", r'{"examples": ["\ud83d"]}'),
        ("PATCH", "watches?watch=cards", r'{"\ud83d": 1}'),
    ],
)  # fmt: skip
def test_half_a_surrogate_pair_is_refused_and_stops_nothing(local, method, path, body):
    headers = {"Content-Type": "application/json"}
    answer = local.client.request(method, f"/api/v1/{path}", content=body, headers=headers)
    assert answer.status_code in (404, 409, 422)
    assert local.get("review/progress", reviewer="a")["waiting"] == 0
