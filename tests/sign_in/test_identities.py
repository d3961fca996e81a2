"""Which identities the guard takes, and for what. No daemon runs."""

import time
from types import SimpleNamespace
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI
from fastapi.testclient import TestClient

from scalstream.cli.client import DaemonClient
from scalstream.config.daemon import Http
from scalstream.daemon.doctor.machine import check_sign_in
from scalstream.web import identity
from scalstream.web.callers import Caller
from scalstream.web.guard import Guard
from scalstream.web.pages import protect
from tests.daemon.served import TOKENS
from tests.sign_in.issuer import NAME, SETTINGS, bearer, issuing, new_key


@pytest.fixture
def issuer():
    with issuing() as running:
        yield running


def guarded(issuer, http=(), **changes):
    given = {"tokens": [{"role": "viewer", "token": TOKENS["viewer"]}]} | dict(http)
    app, guard = FastAPI(), Guard(Http(sign_in=issuer.settings | changes, **given))
    protect(app, guard)

    @app.api_route("/", methods=["GET", "POST"])
    def who(caller: Annotated[Caller, Depends(guard.caller)]):
        return [caller.name, *sorted(caller.roles)]

    return TestClient(app, base_url="https://scalstream.example.org")


def ask(client, credential):
    return client.get("/", headers=bearer(credential))


def test_groups_give_roles_and_tokens_keep_theirs(issuer):
    client = guarded(issuer)
    both = issuer.identity("moderators", "threat-analysts", "other")
    assert ask(client, both).json() == [NAME, "analyst", "reviewer"]
    assert ask(client, issuer.identity("platform-guests", "admin")).json() == [NAME]
    assert ask(client, issuer.identity(groups="not platform")).json() == [NAME]
    assert ask(client, issuer.identity(groups={"platform": False})).json() == [NAME]
    assert ask(client, TOKENS["viewer"]).json() == [None, "viewer"]
    assert issuer.fetches == 1


def test_another_header_other_claims_and_a_role_for_everyone(issuer):
    claims = {"name_claim": "preferred_username", "groups_claim": "realm_access.roles"}
    client = guarded(issuer, header="X-Identity", default_role="viewer", **claims)
    given = issuer.identity(preferred_username="первый", realm_access={"roles": "platform"})
    assert client.get("/", headers={"X-Identity": given}).json() == ["первый", "admin", "viewer"]
    assert ask(client, given).status_code == 401


def test_without_an_identity_nobody_is_let_in_even_on_loopback(issuer):
    client = guarded(issuer, {"tokens": []})
    claimed = {"X-Forwarded-Email": NAME, "X-Forwarded-Groups": "platform", "Host": "localhost"}
    assert client.get("/", headers=claimed).status_code == 401
    assert ask(client, "a.b.c").status_code == 401
    assert issuer.fetches == 0


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"exp": time.time() - 60}, "has expired"),
        ({"exp": None}, "lacks one of the claims"),
        ({"nbf": time.time() + 86400}, "not valid yet"),
        ({"iss": "https://login.example"}, "another issuer"),
        ({"aud": "another"}, "another audience"),
        ({"aud": None}, "lacks one of the claims"),
        ({"key": new_key()}, "wrong signature"),
        ({"key": new_key(), "kid": "unknown"}, "not signed by any key"),
        ({"key": "", "algorithm": "none"}, "no JWT that the issuer has signed"),
        ({"key": "x" * 32, "algorithm": "HS256"}, "no JWT that the issuer has signed"),
        ({"email": None}, "has no name"),
        ({"email": ["a"]}, "has no name"),
        ({"email": "two\nlines"}, "has no name"),
        ({"email": "\ud83d"}, "has no name"),
        ({"email": "x" * 101}, "has no name"),
        ({"email_verified": False}, "not verified"),
    ],
)
def test_an_identity_that_proves_nothing_is_refused_with_the_reason(issuer, changes, reason):
    answer = ask(guarded(issuer), issuer.identity("platform", **changes))
    assert answer.status_code == 401
    assert reason in answer.json()["detail"]


def test_a_new_key_is_fetched_and_one_that_was_withdrawn_is_dropped(issuer, monkeypatch):
    monkeypatch.setattr(identity, "FETCH_PAUSE_SECONDS", 0)
    client, old = guarded(issuer), issuer.identity()
    assert ask(client, old).is_success
    issuer.keys = {"second": new_key()}
    assert ask(client, issuer.identity(kid="second")).is_success
    assert ask(client, old).status_code == 401


def test_unknown_keys_do_not_flood_the_issuer(issuer, monkeypatch):
    monkeypatch.setattr(identity, "FETCH_PAUSE_SECONDS", 3600)
    client = guarded(issuer)
    for kid in "abc":
        assert ask(client, issuer.identity(kid=kid, key=new_key())).status_code == 401
    assert issuer.fetches == 1


@pytest.mark.parametrize("answer", [(500, ""), (200, "<html>"), (200, '{"keys": []}')])
def test_while_the_keys_cannot_be_had_only_tokens_work(issuer, monkeypatch, answer):
    monkeypatch.setattr(identity, "FETCH_PAUSE_SECONDS", 3600)
    client, issuer.broken_answer = guarded(issuer), answer
    assert [ask(client, issuer.identity()).status_code for _ in range(3)] == [503] * 3
    assert ask(client, TOKENS["viewer"]).is_success
    assert issuer.fetches == 1
    monkeypatch.setattr(identity, "FETCH_PAUSE_SECONDS", 0)
    issuer.broken_answer = None
    assert ask(client, issuer.identity()).is_success


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {"Origin": "https://scalstream.example.org"}, 200),
        ("POST", {"Sec-Fetch-Site": "same-origin"}, 200),
        ("POST", {"Origin": "https://public.example.org"}, 200),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("POST", {"Origin": "https://other.example.org"}, 403),
        ("POST", {"Origin": "null"}, 403),
        ("POST", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ("POST", {"Content-Type": "text/plain; application/json"}, 403),
        ("POST", {"Content-Type": ""}, 403),
    ],
)
def test_another_site_may_only_link_here(issuer, method, headers, status):
    client = guarded(issuer, {"public_url": "https://public.example.org/scalstream"})
    usual = bearer(issuer.identity()) | {"Content-Type": "application/json; charset=utf-8"}
    assert client.request(method, "/", headers=usual | headers).status_code == status


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"keys_url": "http://login.example.org/keys"}, "must begin with https://"),
        ({"roles": {}}, "nobody would have a role"),
        ({"roles": {"owner": "platform"}}, "owner"),
        ({"audience": []}, "audience"),
        ({"sign_out_url": "javascript:1"}, "expected a path"),
    ],
)
def test_unsafe_settings_are_refused(changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        Http(sign_in=SETTINGS | changes)


def test_doctor_and_commands_say_what_is_missing(issuer):
    config = SimpleNamespace(http=Http(host="0.0.0.0", sign_in=issuer.settings), state=None)
    assert [finding.level for finding in check_sign_in(config)] == ["ok", "warning"]
    issuer.broken_answer = 404, ""
    assert "keys_url gives no keys: HTTP Error 404" in next(check_sign_in(config)).text
    with pytest.raises(ValueError, match=r"needs one of http\.tokens"):
        DaemonClient(config, "admin")
