"""How a request is turned down. Any other exception from the engine is a bug."""


class RefusedError(ValueError):
    """What was asked cannot be done. It is raised before anything changes."""

    def __init__(self, detail: str, reason: str = "refused") -> None:
        super().__init__(detail)
        self.reason = reason
        """A short, stable code, which dead letters carry."""


class NotFoundError(RefusedError):
    """A refusal because a watch, a request or a document is unknown."""


def no_such_watch(name: str) -> NotFoundError:
    return NotFoundError(f"there is no watch named {name!r}", "unknown_watch")
