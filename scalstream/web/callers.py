"""Who is asking."""

from typing import NamedTuple, TypeVar

from fastapi import HTTPException

from scalstream.config.sign_in import Role

MOST_NAME_CHARACTERS = 100
Claimed = TypeVar("Claimed", bound=str | None)


class Caller(NamedTuple):
    """The holder of a token, or a person who has signed in."""

    roles: frozenset[Role]
    name: str | None = None
    """Verified. A token has none."""

    def has_any(self, roles: tuple[Role, ...]) -> bool:
        """An analyst is also a viewer."""
        return bool(self.roles & {*roles}) or ("viewer" in roles and "analyst" in self.roles)

    def name_or(self, claimed: Claimed) -> str | Claimed:
        """The name to keep. Whoever has signed in cannot act under another."""
        return self.name or claimed


def unauthorised(reason: str) -> HTTPException:
    return HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
