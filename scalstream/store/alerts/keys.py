"""How alerts are numbered, and grouped by campaign. Stored rows rest on both."""

import hashlib
from datetime import UTC, datetime

from pydantic_core import to_json

# A number is the priority, the millisecond, and the place within it. So the table, its indexes and
# the search index are all in the inbox's order, and a span of time is a range of numbers.
HIGH = 1 << 62
PLACE_BITS = 20
_LAST_MILLISECOND = (HIGH >> PLACE_BITS) - 2


def first_number_at(seconds: float) -> int:
    """Of the low-priority alerts. Add HIGH for the others."""
    return min(max(round(seconds * 1e6) // 1000, 0), _LAST_MILLISECOND) << PLACE_BITS


def last_number_at(seconds: float) -> int:
    return first_number_at(seconds) + (1 << PLACE_BITS) - 1


def time_of(number: int) -> datetime:
    return datetime.fromtimestamp((number % HIGH >> PLACE_BITS) / 1000, UTC)


def key_of(*parts: str) -> int:
    return int.from_bytes(hashlib.blake2b(to_json(parts), digest_size=8).digest()) >> 1


def campaign_key(watch: str, campaign_id: str) -> int:
    """Each watch has its own row for a campaign, since a verdict is about one watch."""
    return key_of("campaign", watch, campaign_id)
