"""Sentence embeddings on ONNX Runtime. A host loads an encoder and hands it to the engine.

Importing this is cheap: the libraries load with the first encoder.
"""

import os
from typing import TYPE_CHECKING

from scalstream.encoder.errors import EncoderUnavailableError
from scalstream.encoder.speed import documents_per_second

if TYPE_CHECKING:
    from scalstream.encoder.sentences import SentenceEncoder

__all__ = ["EncoderUnavailableError", "documents_per_second", "load_encoder", "optional_encoder"]

_MOST_THREADS = 8

# Both libraries report to their makers unless told not to, and read this as they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def optional_encoder(name: str | None) -> "SentenceEncoder | None":
    """As a setting or an option names it. It uses the cores that this process may, up to eight."""
    if name is None or name.strip().lower() == "none":
        return None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return load_encoder(name, min(cores or 1, _MOST_THREADS))


def load_encoder(name: str, threads: int = 1) -> "SentenceEncoder":
    """`name` is "default", "multilingual", a folder, or a hub's `owner/model[@revision]`.

    A model that is not in the cache is downloaded. Raises `EncoderUnavailableError`.
    """
    try:
        from scalstream.encoder.files import find_model
        from scalstream.encoder.sentences import SentenceEncoder

        files = find_model(name)
    except (ImportError, OSError, ValueError) as error:
        raise EncoderUnavailableError(name, error) from error
    try:
        return SentenceEncoder(files, threads)
    except Exception as error:  # tokenizers, safetensors and ONNX Runtime share no narrower class
        reason = f"the model in {files.folder} does not run: {error}"
        raise EncoderUnavailableError(name, reason) from error
