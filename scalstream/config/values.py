"""Kinds of value that several settings share: paths, lists and secrets."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, ValidationInfo, model_validator

from scalstream.config.engine import Section, one_or_many
from scalstream.config.saved import read_text

STANDARD_INPUT = Path("-")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _beside_the_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return path if path == STANDARD_INPUT else folder / os.path.expanduser(path)  # noqa: PTH111


def _folder_or_name(name: str | None, info: ValidationInfo) -> str | None:
    if name is None or name.strip().lower() == "none":
        return None
    folder = _beside_the_config(Path(name), info)
    return (
        str(folder)
        if name and name not in ("default", "multilingual") and folder.is_dir()
        else name
    )


EncoderName = Annotated[str | None, AfterValidator(_folder_or_name)]
Location = Annotated[Path, AfterValidator(_beside_the_config)]
Strings = Annotated[tuple[str, ...], BeforeValidator(one_or_many)]


class SecretSetting(Section):
    """Written as a string, as `{file = "PATH"}` or as `{env = "NAME"}`. Read only when needed."""

    value: SecretStr | None = None
    file: Location | None = None
    env: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_string(cls, given: object) -> object:
        if not isinstance(given, str | dict | SecretSetting):
            raise ValueError('expected a string, {file = "PATH"} or {env = "NAME"}')
        return {"value": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.value, self.file, self.env].count(None) != 2:
            raise ValueError("give exactly one of value, file and env")
        return self

    def reveal(self) -> str:
        if self.value is not None:
            return self.value.get_secret_value()
        if self.file is not None:
            return read_text(self.file).strip()
        if self.env is None or self.env not in os.environ:
            raise ValueError(f"the environment variable {self.env}, named as a secret, is not set")
        return os.environ[self.env]
