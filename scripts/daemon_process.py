"""The daemon or a screener as a child process, for tests and benchmarks to signal and scrape."""

import json
import os
import signal
import ssl
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import httpx
from prometheus_client.parser import text_string_to_metric_families

COMMAND = [sys.executable, "-m", "scalstream.cli"]
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def parse_metrics(text: str) -> dict[tuple[str, ...], float]:
    """By name, less its prefix, and then label values in the order of the labels' names."""
    return {
        (sample.name.removeprefix("scalstream_"), *(v for _, v in sorted(sample.labels.items()))): (
            sample.value
        )
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


class DaemonProcess:
    poll_seconds = 0.1

    def __init__(self, config: Path, command: str = "run", name: str | None = None) -> None:
        self.config, self.command = config, command
        self.log = config.with_name(f"{name or config.stem}.log")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def spawn(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, self.command, "--config", self.config], stderr=log
            )

    def freeze(self) -> None:
        """Returns once it has stopped. SIGCONT lets it go on."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def start(self) -> None:
        self.log.touch()
        earlier = len(self.events("started"))
        self.spawn()
        try:
            self.url = self.wait_for(lambda: self.events("started")[earlier:])[0]["url"]
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.process.send_signal(number)
        return self.process.wait(60)

    def events(self, name: str) -> list[dict[str, Any]]:
        lines = self.log.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == name]

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        # It speaks plain HTTP, and loading certificates would cost more than the request.
        with httpx.Client(trust_env=False, timeout=60, verify=_NO_CERTIFICATES) as client:
            return client.request(method, self.url + path, **options)

    def metrics(self) -> dict[tuple[str, ...], float]:
        return parse_metrics(self.request("GET", "/metrics").raise_for_status().text)

    def metric(self, *name_and_labels: str) -> float | None:
        return self.metrics().get(name_and_labels)

    def is_ready(self) -> bool:
        return self.request("GET", "/readyz").is_success

    def wait_for(self, condition: Callable[[], Any], seconds: float = 180) -> Any:
        """The condition's first true value. Fails with the log if the daemon ends first."""
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            if value := condition():
                return value
            time.sleep(self.poll_seconds)
        raise RuntimeError(
            f"gave up waiting; the daemon's log ends:\n{self.log.read_text()[-4000:]}"
        )
