"""A Protobuf schema's files as descriptors. Some registries give those, and others the source."""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

# Importing it registers Google's and Confluent's common types, which schemas need not refer to.
import confluent_kafka.schema_registry.protobuf  # noqa: F401
from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

_ROOT = "$root"
_BASE64 = re.compile(r"[A-Za-z0-9+/]+=*")
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")


def files_of(text: str, references: Mapping[str, str]) -> list[Any]:
    """Each comes after those that it imports, so the schema's own is last."""
    texts, met, files = {_ROOT: text, **references}, set(), list[Any]()

    def add(name: str) -> None:
        if name in met:
            return
        met.add(name)
        if (given := texts.get(name)) is None:
            known = descriptor_pool.Default().FindFileByName(name)
            file = FileDescriptorProto.FromString(known.serialized_pb)
        elif _BASE64.fullmatch(given):
            file = FileDescriptorProto.FromString(base64.b64decode(given))
        else:
            for imported in _IMPORT.findall(given):
                with suppress(KeyError):  # it may be in a comment. If not, the compiler says so.
                    add(imported)
            file = _compiled(given, files)
        for imported in file.dependency:
            add(imported)
        file.name = name
        files.append(file)

    add(_ROOT)
    return files


def _compiled(source: str, imports: Iterable[Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "$source").write_text(source, "utf-8")
        Path(folder, "in").write_bytes(FileDescriptorSet(file=imports).SerializeToString())
        options = ["-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", "$source"]
        command = [sys.executable, "-m", "grpc_tools.protoc", *options]
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        if faults := [
            line for line in done.stderr.splitlines() if done.returncode and "$source" in line
        ]:
            raise ValueError(faults[0].replace("$source:", "line "))
        if done.returncode:
            raise OSError(f"protoc failed: {done.stderr.strip()[-300:]}")
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
