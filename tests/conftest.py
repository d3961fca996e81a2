import os
import uuid

import pytest

from scalstream.encoder import load_encoder
from scripts.local_broker import Broker, missing_tools
from tests.encoder.hub_access import shut_out_of_hub, using_hub


@pytest.fixture(scope="session", autouse=True)
def _no_models(tmp_path_factory):
    """No test downloads a model, or finds one in the cache, unless it asks for `hub`."""
    with shut_out_of_hub(tmp_path_factory.mktemp("no-models")):
        yield


@pytest.fixture
def hub():
    """Lets a test, and the processes that it starts, load models by name."""
    with using_hub():
        yield


@pytest.fixture(scope="session")
def encoder():
    """The real default model."""
    with using_hub():
        return load_encoder("default")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Real Apache Kafka on loopback. A test that stops it must start it again."""
    if reason := missing_tools():
        pytest.skip(reason)
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True) as running:
        yield running


@pytest.fixture
def prefix():
    """For topic names that no other test uses."""
    return uuid.uuid4().hex[:12]


def _fail_a_skip_in_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped under CI=true. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def pytest_ignore_collect(collection_path):
    """The search for doctests would import helpers that need what only their make target has."""
    return (
        collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    ) or None
