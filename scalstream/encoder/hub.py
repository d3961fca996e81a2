"""A model's folder in the Hugging Face cache, downloaded if need be."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import HfApi, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, RevisionNotFoundError

from scalstream.encoder.layout import TOKENIZER, choose_weights, files_in, files_read_with

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5.0


def fetch(repository: str, revision: str, candidates: Sequence[str]) -> Path:
    """The folder is named after its commit. Raises `ValueError`."""
    if folder := _cached(repository, revision, candidates):
        return folder
    hub = HfApi()
    with _talking_to(hub):
        # Unlike a download, this does not retry, so a machine without a network knows at once.
        model = hub.model_info(repository, revision=revision, timeout=_TIMEOUT_SECONDS)
    offered = {file.rfilename for file in model.siblings or []}
    # The tokenizer comes last, so its presence marks the cached copy as whole.
    *others, tokenizer = files_read_with(choose_weights(offered, candidates))
    log.info("downloading the encoder %s from %s", repository, hub.endpoint)
    with _talking_to(hub):
        for file in others:
            if file in offered:
                hub.hf_hub_download(repository, file, revision=revision)
        return Path(hub.hf_hub_download(repository, tokenizer, revision=revision)).parent


def _cached(repository: str, revision: str, candidates: Sequence[str]) -> Path | None:
    """The hub is not asked, so a branch stays at the commit that was first downloaded."""
    tokenizer = try_to_load_from_cache(repository, TOKENIZER, revision=revision)
    if isinstance(tokenizer, str):
        with suppress(ValueError):
            choose_weights(files_in(folder := Path(tokenizer).parent), candidates)
            return folder
    return None


@contextmanager
def _talking_to(hub: HfApi) -> Iterator[None]:
    """Turns any failure into one line, and keeps the client's own warnings off stderr."""
    client_log = logging.getLogger("huggingface_hub")
    level = client_log.level
    client_log.setLevel(logging.CRITICAL)
    try:
        yield
    except Exception as error:  # each release of the client has its own HTTP library
        raise ValueError(_explained(error, hub.endpoint)) from error
    finally:
        client_log.setLevel(level)


def _explained(error: Exception, endpoint: str) -> str:
    match error:
        case OfflineModeIsEnabled():
            return "it is not in the cache, and HF_HUB_OFFLINE is set"
        case RevisionNotFoundError():
            return f"{endpoint} has no such revision of it"
        case HfHubHTTPError():
            status = error.response.status_code
            # The hub answers alike for a model that is private and one that does not exist.
            if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                return (
                    f"there is no such folder, and {endpoint} has no such model or does not "
                    f"allow it (HTTP {status}); a private model needs HF_TOKEN"
                )
            return f"{endpoint} answered HTTP {status}"
        case OSError(filename=str(path)):
            return f"{path} cannot be written ({error.strerror}); HF_HOME moves the cache"
    return f"it was not fetched from {endpoint}: {str(error) or type(error).__name__}"
