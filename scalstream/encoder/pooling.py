"""From a vector for each token to one for the text."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Pooling = Callable[[NDArray[np.float32]], NDArray[np.float32]]

_POOLINGS: dict[str, Pooling] = {
    "mean": lambda states: states.mean(axis=0),
    "max": lambda states: states.max(axis=0),
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
}


def read_pooling(path: Path) -> Pooling:
    """As the model's file says, in either of its forms. Without a file, the mean."""
    settings = json.loads(path.read_bytes()) if path.exists() else {}
    flags = [
        key.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for key, chosen in settings.items()
        if key.startswith("pooling_mode_") and chosen
    ]
    mode = str(settings.get("pooling_mode") or " and ".join(flags) or "mean")
    if mode not in _POOLINGS:
        raise ValueError(f"it pools by {mode}, and not by one of {', '.join(_POOLINGS)}")
    return _POOLINGS[mode]
