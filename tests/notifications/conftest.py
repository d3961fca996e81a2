import os
import socket
import ssl

import pytest
import trustme

from scalstream.config.values import is_loopback
from tests.notifications.receivers import http_receiver


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """Apprise knows real hosts, and a mistake in a test must not reach one."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        if not is_loopback(host):
            pytest.fail(f"{host} is not on loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def receiver():
    with http_receiver() as server:
        yield server


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def tls_receiver(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with http_receiver(tls=context) as server:
        yield server


@pytest.fixture
def trusted(authority, monkeypatch):
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", path)
        yield
