import shutil

import pytest

from tests.periods.weeks import write_weeks


@pytest.fixture(scope="session")
def weeks(tmp_path_factory):
    """The config of three weeks. Leave its state as it is."""
    return write_weeks(tmp_path_factory.mktemp("weeks"))


@pytest.fixture
def own_weeks(weeks, tmp_path):
    shutil.copytree(weeks.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path / weeks.name
