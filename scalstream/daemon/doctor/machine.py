"""The config, the state file, the disk, the port and the encoder."""

import os
import shutil
from pathlib import Path

from scalstream.config.daemon import Config
from scalstream.config.values import SecretSetting, is_loopback
from scalstream.daemon.doctor.findings import Findings, ok, problem, warning
from scalstream.daemon.threads.http import listen
from scalstream.encoder import documents_per_second, optional_encoder
from scalstream.report.words import encoder_rate
from scalstream.store.database import check_intact, format_of, read_only, side_files
from scalstream.store.reader import is_in_use, last_snapshot
from scalstream.store.secret import secret_of
from scalstream.web.guard import Guard

_LEAST_FREE_BYTES = 100 << 20
_COMFORTABLE_FREE_BYTES = 1 << 30
_OTHERS_READ = 0o004


def check_config(config: Config, path: Path) -> Findings:
    yield ok(f"{path} is valid. Watches: {len(config.watches)}.")
    secrets = [config.secret, *(entry.token for entry in config.http.tokens)]
    secrets += [secret for each in config.notifications.destinations for secret in each.secrets]
    if config.machine and config.machine.endpoint:
        secrets.append(config.machine.endpoint.api_key)
    if kafka := config.kafka:
        secrets += [*kafka.client.values(), *kafka.consumer.values(), *kafka.producer.values()]
    written = [s for s in secrets if isinstance(s, SecretSetting) and s.value is not None]
    if path.is_file() and path.stat().st_mode & _OTHERS_READ:
        content = path.read_bytes()
        if any(secret.reveal().encode() in content for secret in written):
            yield warning(
                f"{path} holds a secret, and every user may read it."
                ' Write {file = "PATH"} or {env = "NAME"} instead, or run chmod o-r on it.'
            )


def check_state(config: Config) -> Findings:
    state, configured = config.state, config.secret.reveal() if config.secret else None
    needed = [_nearest_existing(state.parent), state, *side_files(state)]
    if refused := [path for path in needed if path.exists() and not os.access(path, os.W_OK)]:
        yield problem(f"This user cannot write {refused[0]}. Change its owner, or set `state`.")
        return
    if not state.exists():
        secret_of({}, configured, state)
        yield ok(f"{state} will be made at the first start.")
        return
    with read_only(state) as db:
        version = format_of(db, state)
        check_intact(db, state)
        secret_of(dict(db.execute("SELECT name, value FROM facts")), configured, state)
    yield ok(f"{state} is intact: format {version}, {state.stat().st_size / 1e6:,.1f} MB.")
    if state.stat().st_mode & _OTHERS_READ:
        yield warning(f"Every user may read {state}, which holds documents. Run chmod 600 on it.")
    if is_in_use(state):
        for part, trouble in last_snapshot(state).problems.items():
            yield problem(f"The running daemon's {part} part is not working: {trouble}")


def check_disk(config: Config) -> Findings:
    free = shutil.disk_usage(_nearest_existing(config.state)).free
    size = config.state.stat().st_size if config.state.exists() else 0
    room = f"{free / 1e9:,.1f} GB are free beside the state file."
    if free < _LEAST_FREE_BYTES:
        yield problem(f"Only {free / 1e6:,.0f} MB are free beside the state file. Make room.")
    elif free < (wanted := max(_COMFORTABLE_FREE_BYTES, 2 * size)):
        yield warning(f"{room} Keep {wanted / 1e9:,.1f} GB free, for growth and for a restore.")
    else:
        yield ok(room)


def check_http(config: Config) -> Findings:
    Guard(config.http)
    if config.state.exists() and is_in_use(config.state):
        yield ok(f"The daemon is running, at {last_snapshot(config.state).url}.")
    else:
        listen(config.http).close()
        yield ok(f"Port {config.http.port} is free on {config.http.host}.")
    if not is_loopback(config.http.host):
        yield warning("Tokens and documents travel unencrypted. Put a proxy with TLS in front.")


def check_sign_in(config: Config) -> Findings:
    if (settings := config.http.sign_in) is None:
        return
    from jwt import PyJWTError

    from scalstream.web.identity import IssuerKeys

    try:
        keys = IssuerKeys(settings).get_signing_keys()
    except (OSError, PyJWTError) as error:
        yield problem(f"Nobody can sign in. {error}")
    else:
        yield ok(f"Signing keys at {settings.keys_url}: {len(keys)}.")
    if not any(entry.role == "admin" for entry in config.http.tokens):
        yield warning(
            "Commands such as `forget` cannot sign in to the running daemon, nor can Prometheus."
            " Give them [[http.tokens]]."
        )


def check_encoder(config: Config) -> Findings:
    if encoder := optional_encoder(config.encoder):
        yield ok(f"{encoder.name} is loaded. {encoder_rate(documents_per_second(encoder))}")


def check_files(config: Config) -> Findings:
    assert config.files
    output, labels = _nearest_existing(config.files.output), config.files.labels
    if not output.is_dir() or not os.access(output, os.W_OK):
        yield problem(f"This user cannot write into {output}. See files.output.")
    elif labels.exists() and (labels.is_dir() or not os.access(labels, os.R_OK)):
        yield problem(f"This user cannot read {labels} as a file. See files.labels.")
    else:
        yield ok(f"Messages will go to {config.files.output}.")


def _nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())
