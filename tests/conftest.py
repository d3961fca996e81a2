import os
import uuid

import pytest

from scripts.local_broker import Broker, missing_tools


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
