"""Access tokens from OAuth's client credentials grant, for the broker and the schema registry."""

import math
import ssl
import threading
import time

import httpx
from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import BaseModel, Field, ValidationError

from scalstream.config.credentials import OAuth
from scalstream.transport.ports import UnavailableError

_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 1


class _Grant(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    expires_in: float = Field(default=60, gt=0, allow_inf_nan=False)


class _TokenError(BaseModel):
    error: str
    error_description: str = ""


class ClientCredentials(AbstractTokenProvider):  # type: ignore[misc]
    """Keeps one token for all threads. `table` names its settings in errors."""

    def __init__(self, config: OAuth, table: str) -> None:
        self._config, self._table, self._secret = config, table, config.client_secret.reveal()
        try:
            self._trust = ssl.create_default_context(cafile=config.ca_file)
        except OSError as error:
            raise ValueError(f"{table}.ca_file must be a PEM file ({error})") from None
        self._lock = threading.Lock()
        self._token = self._problem = ""
        self._renew_at = self._expires_at = -math.inf

    def token(self) -> str:
        """Raises UnavailableError. While the provider is down, the last token serves its time."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    grant = self._ask()
                except UnavailableError as error:
                    self._problem, self._renew_at = str(error), time.time() + _RETRY_SECONDS
                else:
                    # A connection signs in again late in its token's life, and needs a newer one.
                    self._token, self._renew_at = grant.access_token, now + grant.expires_in / 2
                    self._expires_at = now + grant.expires_in
            if now >= self._expires_at:
                raise UnavailableError(self._problem)
            return self._token

    def extensions(self) -> dict[str, str]:
        return self._config.extensions

    def _ask(self) -> _Grant:
        config = self._config
        form = {"grant_type": "client_credentials"}
        form |= config.model_dump(include={"scope", "audience"}, exclude_none=True)
        try:
            response = httpx.post(
                config.token_url,
                data=form,
                auth=(config.client_id, self._secret),
                verify=self._trust,
                timeout=_TIMEOUT_SECONDS,
            )
            if response.is_success:
                return _Grant.model_validate_json(response.content)
            cause = f"HTTP {response.status_code}{self._reason(response)}"
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
        except ValidationError:
            cause = "its answer holds no access token"
        raise UnavailableError(f"no token from {config.token_url} ({cause}); see {self._table}")

    def _reason(self, response: httpx.Response) -> str:
        try:
            refusal = _TokenError.model_validate_json(response.content)
        except ValidationError:
            return ""
        words = f"{refusal.error} {refusal.error_description}".replace(self._secret, "…").split()
        return f": {' '.join(words)[:300]}"
