"""Watch a text stream for rare threats, and know how much of them you catch.

The public Python API is the names in `__all__`. Every submodule is private.
"""

import importlib
import typing

if typing.TYPE_CHECKING:
    from scalstream.api.audit import Audit, AuditResult
    from scalstream.api.monitor import Monitor
    from scalstream.config.engine import Watch
    from scalstream.messages import Alert, Estimate, Interval, LabelRequest

__all__ = [
    "Alert",
    "Audit",
    "AuditResult",
    "Estimate",
    "Interval",
    "LabelRequest",
    "Monitor",
    "Watch",
]

_MODULES = {
    "Alert": "messages",
    "Audit": "api.audit",
    "AuditResult": "api.audit",
    "Estimate": "messages",
    "Interval": "messages",
    "LabelRequest": "messages",
    "Monitor": "api.monitor",
    "Watch": "config.engine",
}

# Loaded on first use, so that light commands start fast. Hidden from type checkers, which would
# otherwise accept any misspelt name.
if not typing.TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
