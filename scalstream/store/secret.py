"""The installation's secret. Of a configured one, only a fingerprint is stored."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

from scalstream.store.database import format_of, read_only

SHORTEST_SECRET = 16


def fingerprint(secret: bytes) -> bytes:
    return hashlib.sha256(b"fingerprint" + secret).digest()


def secret_of(facts: Mapping[str, bytes], configured: str | None, path: Path) -> bytes:
    """A new one if there is none yet. Raises ValueError if the state was made under another."""
    if configured is None:
        secret = facts.get("secret") or secrets.token_bytes(32)
    elif len(configured) < SHORTEST_SECRET:
        raise ValueError(f"the `secret` setting needs at least {SHORTEST_SECRET} characters")
    elif re.fullmatch("[0-9a-f]{64}", configured):  # as `export-secret` writes it
        secret = bytes.fromhex(configured)
    else:
        secret = hashlib.sha256(configured.encode()).digest()
    if facts.get("fingerprint") not in (None, fingerprint(secret)):
        remedy = "remove" if "secret" in facts else "restore"
        raise ValueError(f"{path} was sampled under another secret; {remedy} the `secret` setting")
    return secret


def existing_secret(configured: str | None, path: Path) -> bytes:
    """The configured one, or else the state's. It never makes one, nor waits for the lock."""
    facts: dict[str, bytes] = {}
    if configured is None and path.exists():
        with read_only(path) as db:
            format_of(db, path)
            facts = dict(db.execute("SELECT name, value FROM facts"))
    if configured is None and "secret" not in facts:
        raise ValueError(
            f"there is no `secret` setting, and {path} holds none. Set the coordinator's; if it"
            " has made its own, `scalstream export-secret` there writes it to a file"
        )
    return secret_of(facts, configured, path)
