"""Every check, in order. One that fails does not keep the others from running."""

from collections.abc import Callable, Iterator
from pathlib import Path

from scalstream.config.daemon import Config
from scalstream.config.loading import load_config
from scalstream.daemon.doctor import broker, destinations, endpoint, machine, sample, topics
from scalstream.daemon.doctor.findings import Finding, Findings, problem


def examine(path: Path, send_test: bool = False) -> Iterator[tuple[str, Finding]]:
    """Each finding with its subject."""
    try:
        config = load_config(path)
    except (ValueError, OSError) as error:
        yield "config", problem(str(error))
        return
    checks: dict[str, Callable[[Config], Findings]] = {
        "config": lambda _: machine.check_config(config, path),
        "state": machine.check_state,
        "disk": machine.check_disk,
        "http": machine.check_http,
        "sign-in": machine.check_sign_in,
        "encoder": machine.check_encoder,
        "notify": lambda _: destinations.check_destinations(config, send_test),
        "machine": endpoint.check_endpoint,
    }
    if config.kafka:
        checks |= {
            "kafka": broker.check_cluster,
            "registry": topics.check_registry,
            "documents": topics.check_documents,
        }
    else:
        checks |= {"files": machine.check_files, "documents": sample.check_file}
    for subject, check in checks.items():
        try:
            yield from ((subject, finding) for finding in check(config))
        except (ValueError, OSError) as error:
            yield subject, problem(str(error))
            if subject in ("kafka", "registry"):
                return
