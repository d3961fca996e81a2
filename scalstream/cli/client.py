"""Calls to the running daemon, with a token from its own config."""

from typing import Any

import httpx
from pydantic_core import to_json

from scalstream.config.daemon import Config, Role
from scalstream.store.reader import is_in_use, last_snapshot


class DaemonClient:
    """An HTTP client. Raises KeyError for a 404, ValueError if refused, OSError for no answer."""

    def __init__(self, config: Config, role: Role) -> None:
        self._state, self._headers = config.state, {"Content-Type": "application/json"}
        if not config.http.is_open:
            tokens = {entry.role: entry.token for entry in reversed(config.http.tokens)}
            if (token := tokens.get(role) or tokens.get("admin")) is None:
                raise ValueError(f'this needs one of http.tokens to have the role "{role}"')
            self._headers["Authorization"] = f"Bearer {token.reveal()}"

    def post(self, path: str, body: Any) -> Any:
        return self._send("POST", path, content=to_json(body))

    def delete(self, path: str, query: dict[str, str]) -> None:
        self._send("DELETE", path, params=query)

    def _send(self, method: str, path: str, **request: Any) -> Any:
        if not self._state.exists() or not is_in_use(self._state):
            raise OSError("the daemon is not running; `scalstream run` starts it")
        # Looked up each time, since a restarted daemon may have another port.
        url = last_snapshot(self._state).url
        try:
            # A proxy named in the environment must not get the token.
            with httpx.Client(trust_env=False, timeout=60) as client:
                response = client.request(
                    method, f"{url}/api/v1/{path}", headers=self._headers, **request
                )
            answer: Any = None if response.status_code == 204 else response.json()
        except (httpx.HTTPError, ValueError) as error:
            # The error's own message is left out, since it may quote the header with the token.
            raise OSError(f"no answer from the daemon at {url}: {type(error).__name__}") from None
        if response.is_success:
            return answer
        kinds = {404: KeyError, 503: OSError}
        raise kinds.get(response.status_code, ValueError)(answer["detail"])
