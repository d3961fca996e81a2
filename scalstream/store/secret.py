"""The installation's secret. Of a configured one, only a fingerprint is stored."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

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
