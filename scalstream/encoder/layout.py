"""The files that make up a model, as sentence-transformers and its ONNX exports lay them out."""

from collections.abc import Collection, Sequence
from pathlib import Path

TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
POOLING = "1_Pooling/config.json"
SAFETENSORS = "model.safetensors"
WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
    SAFETENSORS,
)
"""In order of preference."""


def files_in(folder: Path) -> list[str]:
    return [file for file in (TOKENIZER, CONFIG, *WEIGHTS) if (folder / file).is_file()]


def choose_weights(files: Collection[str], candidates: Sequence[str]) -> str:
    """Raises `ValueError` unless the files make a whole model."""
    weights = next((file for file in candidates if file in files), None)
    if weights is None or TOKENIZER not in files:
        raise ValueError(f"it needs {TOKENIZER} and one of {', '.join(candidates)}")
    if weights == SAFETENSORS and CONFIG not in files:
        raise ValueError(f"it needs {CONFIG} beside {SAFETENSORS}")
    return weights


def files_read_with(weights: str) -> tuple[str, ...]:
    """All that decides an embedding. Not every model has each. The tokenizer is last."""
    companion = CONFIG if weights == SAFETENSORS else f"{weights}_data"
    return POOLING, companion, weights, TOKENIZER
