"""deploy/oauth2-proxy with the real program, a local OpenID provider and a browser.

`make test-sign-in` runs it.
"""

import os
import secrets
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from scalstream.store.labels import stored_labels
from scripts.local_broker import free_ports
from tests.daemon.served import TOKENS, served
from tests.daemon.synthetic import documents
from tests.deploy.on_tools import started
from tests.pages.conftest import browser  # noqa: F401
from tests.pages.reviewing import shown
from tests.sign_in.issuer import RECIPE, SETTINGS, bearer

# ruff: noqa: F811
GROUPS = {"reviewer": "moderators", "analyst": "threat-analysts", "guest": "sales"}


def answers(address):
    with suppress(httpx.TransportError):
        return httpx.get(address, trust_env=False).is_success


@contextmanager
def behind_proxy(folder, identity_seconds=3600):
    provider_port, proxy_port = free_ports(2)
    provider, proxy = (f"http://127.0.0.1:{port}" for port in (provider_port, proxy_port))
    sign_in = SETTINGS | {"issuer": provider, "keys_url": f"{provider}/jwks"}
    with ExitStack() as stack:
        daemon = stack.enter_context(served(folder, tokens=True, sign_in=sign_in))

        @contextmanager
        def running_provider():
            """Each start has a new key."""
            command = f"oidc-provider-mock -p {provider_port} --token-max-age {identity_seconds}"
            with started(*command.split(), stderr=subprocess.DEVNULL):
                daemon.wait_for(lambda: answers(f"{provider}/jwks"))
                for who, group in GROUPS.items():
                    claims = {"email": f"{who}@example.org", "groups": [group]}
                    httpx.put(f"{provider}/users/{who}", json=claims, trust_env=False)
                yield

        providers = stack.enter_context(ExitStack())

        def rotate_key():
            providers.close()
            providers.enter_context(running_provider())

        rotate_key()
        overrides = {
            "OIDC_ISSUER_URL": provider,
            "REDIRECT_URL": f"{proxy}/oauth2/callback",
            "HTTP_ADDRESS": f"127.0.0.1:{proxy_port}",
            "UPSTREAMS": daemon.running.url,
            "CLIENT_SECRET": "any",
            "COOKIE_SECRET": secrets.token_hex(16),
            "COOKIE_SECURE": "false",
            "SET_AUTHORIZATION_HEADER": "true",  # so that a test can read the identity
        }
        environment = os.environ | {f"OAUTH2_PROXY_{k}": v for k, v in overrides.items()}
        config = RECIPE / "oauth2-proxy.cfg"
        stack.enter_context(started("oauth2-proxy", "--config", config, env=environment))
        daemon.wait_for(lambda: answers(f"{proxy}/ping"))
        daemon.send(documents(1000))
        yield SimpleNamespace(daemon=daemon, proxy=proxy, provider=provider, rotate_key=rotate_key)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with behind_proxy(tmp_path_factory.mktemp("proxy")) as running:
        yield running


def log_in(tab, site, who):
    tab.get_by_placeholder("sub").fill(who)
    tab.get_by_role("button", name="Authorize").click()
    tab.wait_for_url(f"{site.proxy}/**")


@pytest.fixture
def tab(browser):
    """The provider's page names a stylesheet elsewhere, which is not fetched."""
    with browser.new_context() as context:
        context.route("https://**", lambda route: route.abort())
        yield context.new_page()


def visit(tab, site, who, path="/"):
    tab.goto(site.proxy + path)
    log_in(tab, site, who)


def identity_of(tab, site):
    return tab.request.get(f"{site.proxy}/oauth2/auth").headers["authorization"].split()[1]


def verdicts_by(site, who):
    rows = stored_labels(site.daemon.running.view.state, None, False)
    return sum(row.reviewer == f"{who}@example.org" for row in rows)


def test_a_reviewer_judges_under_their_name_and_outlasts_the_end_of_a_session(site, tab):
    visit(tab, site, "reviewer")
    shown(tab)
    tab.keyboard.press("n")
    site.daemon.wait_for(lambda: verdicts_by(site, "reviewer") == 1)
    tab.context.clear_cookies()
    tab.keyboard.press("n")
    expect(tab.locator("#connection")).to_contain_text("has ended. Answers not saved yet: 1.")
    with tab.context.expect_page() as opened:
        tab.get_by_role("link", name="Sign in again").click()
    log_in(opened.value, site, "reviewer")
    expect(tab.locator("#connection")).to_be_hidden()
    site.daemon.wait_for(lambda: verdicts_by(site, "reviewer") == 2)
    expect(tab.get_by_role("dialog")).to_have_count(0)


def test_an_analyst_triages_under_their_name_and_signs_out(site, tab):
    alert = site.daemon.get("inbox")["alerts"][0]
    visit(tab, site, "analyst", f"/inbox?alert={alert['id']}")
    expect(tab.locator("#alert-title")).to_have_text(alert["document_id"])
    expect(tab.locator("body[aria-busy]")).to_have_count(0)
    tab.keyboard.press("c")
    site.daemon.wait_for(lambda: verdicts_by(site, "analyst"))
    assert site.daemon.get(f"inbox/alerts/{alert['id']}")["analyst"] == "analyst@example.org"
    assert tab.request.post(f"{site.proxy}/api/v1/forget", data={}).status == 403
    tab.get_by_role("link", name="Sign out").click()
    tab.wait_for_url(f"{site.provider}/**")
    assert tab.request.get(f"{site.proxy}/api/v1/inbox").status == 401


def test_someone_in_no_known_group_sees_nothing(site, tab):
    visit(tab, site, "guest")
    expect(tab.get_by_role("dialog")).to_contain_text("none of your groups has a role")
    assert tab.request.get(f"{site.proxy}/api/v1/inbox").status == 403


def test_a_form_on_another_origin_gets_the_cookie_through_the_proxy_and_is_refused(site, tab):
    visit(tab, site, "analyst")
    # Another port is the same site, so SameSite does not hold the cookie back.
    tab.goto(site.provider)
    tab.set_content(f'<form method="post" action="{site.proxy}/api/v1/inbox/actions"><button>')
    tab.get_by_role("button").click()
    expect(tab.locator("body")).to_contain_text("requests from other sites are refused")


def test_past_the_proxy_a_true_identity_and_a_token_work_and_a_forged_one_does_not(site, tab):
    visit(tab, site, "analyst")
    true = identity_of(tab, site)
    claims = jwt.decode(true, options={"verify_signature": False}) | {"groups": ["platform"]}
    key = rsa.generate_private_key(65537, 2048)
    forged = jwt.encode(claims, key, "RS256", jwt.get_unverified_header(true))
    altered = f"{forged.rpartition('.')[0]}.{true.rpartition('.')[2]}"
    statuses = [
        site.daemon.client.get("/api/v1/inbox", headers=bearer(each)).status_code
        for each in (true, TOKENS["viewer"], forged, altered)
    ]
    assert statuses == [200, 200, 401, 401]


def test_the_providers_new_key_is_taken_up_without_a_restart(site, tab):
    visit(tab, site, "analyst")
    old = identity_of(tab, site)
    site.rotate_key()
    tab.context.clear_cookies()
    visit(tab, site, "analyst")
    site.daemon.wait_for(lambda: tab.request.get(f"{site.proxy}/api/v1/inbox").ok, seconds=30)
    assert site.daemon.client.get("/api/v1/inbox", headers=bearer(old)).status_code == 401


def test_an_identity_that_the_proxy_still_passes_on_is_refused_once_it_expires(tmp_path, tab):
    with behind_proxy(tmp_path, identity_seconds=10) as site:
        visit(tab, site, "analyst")
        inbox = f"{site.proxy}/api/v1/inbox"
        assert tab.request.get(inbox).ok
        site.daemon.wait_for(lambda: time.sleep(1) or not tab.request.get(inbox).ok)
        assert tab.request.get(inbox).json() == {"detail": "the identity has expired"}
        expect(tab.get_by_role("link", name="Sign in again")).to_be_visible()
