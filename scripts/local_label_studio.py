"""A real Label Studio on loopback, from the environment that `make test-label-studio` builds."""

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

PROGRAM = Path(__file__).parent.parent / ".cache" / "label-studio" / "bin" / "label-studio"
USER = "tester@example.invalid"
# By default it reports usage and errors to its makers, and looks for a newer release.
OFFLINE = {
    "LABEL_STUDIO_COLLECT_ANALYTICS": "false",
    "LABEL_STUDIO_LATEST_VERSION_CHECK": "false",
    "LABEL_STUDIO_SENTRY_DSN": "",
    "LABEL_STUDIO_FRONTEND_SENTRY_DSN": "",
    "LABEL_STUDIO_FEATURE_FLAGS_OFFLINE": "true",
}
START_SECONDS = 600


class Studio(NamedTuple):
    url: str
    token: str
    """A legacy token."""


@contextmanager
def label_studio(folder: Path) -> Iterator[Studio]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    studio, log = Studio(f"http://127.0.0.1:{port}", secrets.token_hex(20)), folder / "log"
    command = [PROGRAM, "start", "--no-browser", "--internal-host=127.0.0.1", f"--port={port}"]
    settings = {
        "LABEL_STUDIO_BASE_DATA_DIR": str(folder),
        "LABEL_STUDIO_USERNAME": USER,
        "LABEL_STUDIO_PASSWORD": secrets.token_hex(20),
        "LABEL_STUDIO_USER_TOKEN": studio.token,
        "LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN": "true",
        "HOME": str(folder),
        "PATH": os.environ["PATH"],
    }
    with log.open("w") as output:
        process = subprocess.Popen(command, env=OFFLINE | settings, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(studio.url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Label Studio did not start:\n{log.read_text()[-4000:]}")
            time.sleep(1)
        yield studio
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).status_code < 400
    return False
