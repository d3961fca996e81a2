import pytest

from tests.engine.rig import Rig


@pytest.fixture(scope="session")
def trained():
    """Both watches after 1,500 documents, with the last requests open. Use `restarted()` on it."""
    rig = Rig()
    rig.stream(1250)
    rig.stream(250, answering=False)
    assert {request.watch for request in rig.unanswered} == {"cards", "malware"}
    return rig
