"""A real Apicurio Registry on loopback, assembled by Maven. It keeps its schemas in memory."""

import hashlib
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from scripts.local_broker import CACHE, free_port

PROJECT = Path(__file__).parent / "registry"


def built_jar() -> Path:
    version = hashlib.sha256((PROJECT / "pom.xml").read_bytes()).hexdigest()[:12]
    folder = CACHE / f"registry-{version}"
    if not (jar := folder / "target" / "local-registry-1-runner.jar").exists():
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
        subprocess.run(["mvn", "--batch-mode", "--quiet", "package"], cwd=folder, check=True)
    return jar


@contextmanager
def registry(folder: Path) -> Iterator[tuple[str, subprocess.Popen]]:
    """The address of its Confluent-compatible API, and its process."""
    port, log = free_port(), folder / "registry.log"
    settings = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    command = ["java", "-Xmx384m", "-XX:TieredStopAtLevel=1", *settings, "-jar", built_jar()]
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 180
        while not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the registry did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.3)
        yield url, process
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{url}/subjects", trust_env=False).is_success
    return False
