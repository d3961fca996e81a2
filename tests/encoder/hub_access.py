"""Which hub and which cache of models a test sees."""

import os
import sys
from contextlib import contextmanager

import pytest

_OWN = {name: os.environ.get(name) for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_ENDPOINT")}
"""The environment that the tests were started in."""


def shut_out_of_hub(empty_folder):
    return _environment(HF_HUB_CACHE=str(empty_folder), HF_HUB_OFFLINE="1")


def using_hub(**changes):
    return _environment(**_OWN | changes)


@contextmanager
def _environment(**variables):
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables.items():
                if value is None:
                    patch.delenv(name, raising=False)
                else:
                    patch.setenv(name, value)
            _tell_client()
            yield
    finally:
        _tell_client()


def _tell_client():
    """It reads the environment only as it is imported."""
    if constants := sys.modules.get("huggingface_hub.constants"):
        constants.HF_HUB_CACHE = os.environ.get("HF_HUB_CACHE", constants.default_cache_path)
        constants.HF_HUB_OFFLINE = os.environ.get("HF_HUB_OFFLINE") == "1"
        constants.ENDPOINT = os.environ.get("HF_ENDPOINT", constants._HF_DEFAULT_ENDPOINT)
        # Without this, files would still be asked of the hub that it knew first.
        path = "/{repo_id}/resolve/{revision}/{filename}"
        constants.HUGGINGFACE_CO_URL_TEMPLATE = constants.ENDPOINT + path
