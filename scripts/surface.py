"""Lists all that users can rely on, one fact a line: python -m scripts.surface

A release's list is kept in tests/released/surface.txt. Later code must offer each of its lines.
So a line holds no prose and no private name, and an addition never changes a line that exists.
"""

import dataclasses
import inspect
import json
from collections.abc import Iterator
from enum import Enum
from types import NoneType
from typing import Any, get_args, get_type_hints
from unittest.mock import Mock

import typer
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel

import scalstream
from scalstream.cli import app
from scalstream.config.daemon import Config, Http
from scalstream.offline.local_review.serving import review_app
from scalstream.web.app import create_app
from scalstream.web.guard import Guard
from scalstream.web.metrics import FAMILIES, SnapshotCollector
from scalstream.web.screener import SCREENER_FAMILIES, create_screener_app
from scripts.reference import PUBLISHED, READ

REQUIRED = " is required"
"""Ends the line of an input that cannot be left out."""
Lines = Iterator[str]
Json = dict[str, Any]


def surface() -> list[str]:
    guard = Guard(Http())
    return sorted(
        {
            *_command("command scalstream", typer.main.get_command(app)),
            *_model("setting config", Config, is_input=True),
            *_routes("route daemon", create_app(Mock(), guard)),
            *_routes("route screener", create_screener_app(Mock(), Mock(), guard)),
            *_routes("route review", review_app(Mock(), "x" * 16)),
            *_messages(),
            *_metrics("metric daemon", FAMILIES),
            *_metrics("metric screener", SCREENER_FAMILIES),
            *_exports(),
        }
    )


def breaks(released: list[str], offered: list[str]) -> list[str]:
    """What would fail for someone who relies on the release."""
    old, new = set(released), set(offered)
    # An input may become optional, and a new command, route or table may require what it likes.
    gone = [f"gone: {line}" for line in old - new if not line.endswith(REQUIRED)]
    demanded = [
        f"new: {line}"
        for line in new - old
        if line.endswith(REQUIRED) and line.removesuffix(REQUIRED).rpartition(" ")[0] in old
    ]
    return sorted(gone + demanded)


def _json(value: object) -> str:
    return json.dumps(value, default=str, sort_keys=True)


def _command(path: str, command: Any) -> Lines:
    yield path
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        names = [f"argument-{arguments.index(each) + 1}"] if each in arguments else each.opts
        for name in (*names, *each.secondary_opts):
            own = f"{path} {name}"
            yield own
            for value in _values(get_type_hints(command.callback)[each.name]):
                yield f"{own} may be {value}"
            if each.multiple or each.nargs == -1:
                yield f"{own} repeats"
            if each.envvar:
                yield f"{own} reads ${each.envvar}"
            yield own + (REQUIRED if each.required else f" = {_json(each.default)}")
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{path} {name}", inner)


def _values(kind: Any) -> list[str]:
    """From the annotation, since typer's own types change from one version to the next."""
    if inner := get_args(kind):
        return [value for each in inner if each is not NoneType for value in _values(each)]
    if issubclass(kind, Enum):
        return [_json(each.value) for each in kind]
    return [f"of type {kind.__name__}"]


def _schema(path: str, schema: Json, root: Json, is_input: bool) -> Lines:
    """References are followed, so the names of classes do not show."""
    yield path
    if "default" in schema and is_input and not isinstance(schema["default"], dict):
        yield f"{path} = {_json(schema['default'])}"
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        yield from _schema(path, target, root, is_input)
    if "type" in schema:
        yield f"{path} may be of type {schema['type']} {schema.get('format', '')}".strip()
    for value in [schema["const"]] if "const" in schema else schema.get("enum", ()):
        yield f"{path} may be {_json(value)}"
    for choice in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        yield from _schema(path, choice, root, is_input)
    for keyword, step in (("items", "[]"), ("additionalProperties", "{}")):
        if isinstance(schema.get(keyword), dict):
            yield from _schema(f"{path} {step}", schema[keyword], root, is_input)
    for name, field in schema.get("properties", {}).items():
        yield from _schema(f"{path} {name}", field, root, is_input)
        if name in schema.get("required", ()):
            yield f"{path} {name}" + (REQUIRED if is_input else " is always there")


def _model(path: str, model: type[BaseModel], is_input: bool) -> Lines:
    schema = model.model_json_schema(mode="validation" if is_input else "serialization")
    return _schema(path, schema, schema, is_input)


def _messages() -> Lines:
    for name, model in (READ | PUBLISHED).items():
        yield from _model(f"message {name}", model, is_input=name in READ)


def _routes(server: str, served: FastAPI) -> Lines:
    if served.openapi_url:
        yield f"{server} GET {served.openapi_url}"
    document = served.openapi()
    for address, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (path := f"{server} {method.upper()} {address}")
            for each in operation.get("parameters", ()):
                own = f"{path} {each['in']}:{each['name']}"
                yield from _schema(own, each["schema"], document, is_input=True)
                if each.get("required"):
                    yield own + REQUIRED
            body = operation.get("requestBody", {})
            if body.get("required"):
                yield f"{path} body{REQUIRED}"
            # FastAPI describes a 422 by itself, and differently from one version to the next.
            answers = {code: each for code, each in operation["responses"].items() if code != "422"}
            yield from (f"{path} {code}" for code in answers)
            for part, described in {"body": body, **answers}.items():
                for kind, content in described.get("content", {}).items():
                    yield f"{path} {part} is {kind}"
                    yield from _schema(
                        f"{path} {part}", content["schema"], document, part == "body"
                    )
    yield from (f"{server} GET {page}" for page in _pages(served))


def _pages(served: FastAPI) -> Lines:
    """OpenAPI leaves out the pages that people open."""
    client = TestClient(served, "http://localhost")
    return (page for page in ("/", "/review") if client.get(page).is_success)


def _metrics(server: str, families: Any) -> Lines:
    empty = [family._replace(rows=lambda _: ()) for family in families]
    for family, metric in zip(families, SnapshotCollector(Mock(), empty).collect(), strict=True):
        path = f"{server} {metric.name}{'_total' * (metric.type == 'counter')}"
        yield f"{path} is a {metric.type}"
        yield from (f"{path} has the label {label}" for label in family.labels)


def _signature(path: str, function: Any) -> Lines:
    yield path
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, each in enumerate(given, 1):
        own = f"{path} {each.name}"
        yield own + (REQUIRED if each.default is each.empty else f" = {each.default!r}")
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{own} may be given in place {place}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{own} may be given by name"


def _exports() -> Lines:
    for name in scalstream.__all__:
        export, path = getattr(scalstream, name), f"python {name}"
        members = {each for each in dir(export) if not hasattr(BaseModel, each)}
        if issubclass(export, BaseModel):
            yield f"{path} is a pydantic model"
            # Users make a Watch. The other models they only receive.
            yield from _model(path, export, is_input=name == "Watch")
        elif dataclasses.is_dataclass(export):
            members |= {field.name for field in dataclasses.fields(export)}
        else:
            yield from _signature(f"{path}()", export)
        yield path
        for member in (each for each in members if not each.startswith("_")):
            if callable(value := getattr(export, member, None)):
                yield from _signature(f"{path}.{member}()", value)
            else:
                yield f"{path}.{member}"


if __name__ == "__main__":
    print(*surface(), sep="\n")
