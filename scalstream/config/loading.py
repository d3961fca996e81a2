"""A TOML file and the environment, read into a `Config`."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from scalstream.config.daemon import Config
from scalstream.config.engine import Section
from scalstream.config.problems import describe, suggestion
from scalstream.config.saved import read_toml
from scalstream.config.values import SecretSetting

_PREFIX = "SCALSTREAM_"


def table_of(field: FieldInfo) -> type[Section] | None:
    """The model of a setting that is a table or a list of tables."""
    for kind in (field.annotation, *get_args(field.annotation)):
        if isinstance(kind, type) and issubclass(kind, Section) and kind is not SecretSetting:
            return kind
    return None


def setting_names(table: type[Section] = Config) -> Iterator[str]:
    for name, field in table.model_fields.items():
        yield name
        if inner := table_of(field):
            yield from (f"{name}.{inner_name}" for inner_name in setting_names(inner))


def load_config(path: Path, environment: Mapping[str, str] = os.environ) -> Config:
    """Raises ValueError with one line that names the file and each wrong setting."""
    try:
        given = read_toml(path)
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist; `scalstream init` writes a config") from None
    overrides = [name for name in sorted(environment) if _is_override(name)]
    for name in overrides:
        _override(given, name, environment[name])
    try:
        return Config.model_validate(given, context={"folder": path.absolute().parent})
    except ValidationError as error:
        source = f"{path} with {', '.join(overrides)}" if overrides else path
        raise ValueError(f"{source}: {describe(error, list(setting_names()))}") from None


def _is_override(variable: str) -> bool:
    # Others share the prefix: Kubernetes, for one, sets SCALSTREAM_PORT beside a service so named.
    if not variable.startswith(_PREFIX):
        return False
    name = variable.removeprefix(_PREFIX).lower()
    flattened = {known.replace(".", "_"): known for known in setting_names()}
    if "." in flattened.get(name, ""):
        wanted = _PREFIX + flattened[name].replace(".", "__").upper()
        raise ValueError(f"unknown variable {variable} (did you mean {wanted}?)")
    table = name.partition("__")[0]
    return table in Config.model_fields or bool("__" in name and suggestion(table, flattened))


def _override(given: dict[str, Any], variable: str, text: str) -> None:
    *tables, last = variable.removeprefix(_PREFIX).lower().split("__")
    for table in tables:
        given = given.setdefault(table, {})
        if not isinstance(given, dict):
            raise ValueError(f"{variable}: {table} is not a table, so set it as a whole")
    is_secret = last.endswith(("secret", "password", "token"))
    if is_secret or not text.startswith(("[", "{")):
        given[last] = text
        return
    try:
        given[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise ValueError(f'{variable} is not a TOML list or table, such as ["a", "b"]') from None
