"""From an encoder's name to its files."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scalstream.encoder.hub import fetch
from scalstream.encoder.layout import (
    SAFETENSORS,
    WEIGHTS,
    choose_weights,
    files_in,
    files_read_with,
)

_HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?")


@dataclass(frozen=True)
class PinnedModel:
    """A model that has a short name, fixed to one commit and one file of weights."""

    repository: str
    commit: str
    weights: str
    digest: str
    """By this a copy in a folder is known for the same model."""


PINNED = {
    "default": PinnedModel(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "onnx/model_quantized.onnx",
        "80f4ac48976a8863ccb0256d48a3bf60237ba4e6acf5c4e02c9ae5156872e5f7",
    ),
    "multilingual": PinnedModel(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        SAFETENSORS,
        "26372e962af6ddabb999540a18ca6438bd5abd34765db9cdce45437190d140e7",
    ),
}


@dataclass(frozen=True)
class ModelFiles:
    """A model on this machine's disk."""

    identity: str
    """Never the same for two different models, and free of this machine's paths."""
    folder: Path
    weights: Path


def find_model(name: str) -> ModelFiles:
    if pinned := PINNED.get(name):
        return _from_hub(pinned.repository, pinned.commit, [pinned.weights])
    # Unlike pathlib's, this leaves an unknown ~user alone.
    if name and (folder := Path(os.path.expanduser(name))).is_dir():  # noqa: PTH111
        return _from_folder(folder)
    if match := _HUB_NAME.fullmatch(name):
        return _from_hub(match[1], match[2] or "main", WEIGHTS)
    raise ValueError('it is not "default", "multilingual", a folder or a name like owner/model')


def _from_hub(repository: str, revision: str, candidates: Sequence[str]) -> ModelFiles:
    folder = fetch(repository, revision, candidates)
    weights = choose_weights(files_in(folder), candidates)
    return ModelFiles(_identity(repository, folder.name, weights), folder, folder / weights)


def _from_folder(folder: Path) -> ModelFiles:
    weights = choose_weights(files_in(folder), WEIGHTS)
    digest = _digest([folder / file for file in files_read_with(weights)])
    identity = _identity("folder", digest, weights)
    for pinned in PINNED.values():
        if pinned.digest == digest:
            identity = _identity(pinned.repository, pinned.commit, pinned.weights)
    return ModelFiles(identity, folder, folder / weights)


def _identity(source: str, version: str, weights: str) -> str:
    return f"{source}@{version[:12]}/{weights}"


def _digest(paths: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
