"""One try at an OpenAI-compatible server's chat completions."""

import asyncio
import ssl
from datetime import UTC, datetime
from typing import NamedTuple

import httpx
from pydantic import BaseModel, Field, ValidationError

from scalstream.config.machine import Endpoint
from scalstream.config.values import is_loopback
from scalstream.messages import Verdict
from scalstream.transport.http_failures import answered, cause_of, seconds_to_wait
from scalstream.transport.machine.prompt import messages_for, verdict_in

_ROUTE = "/chat/completions"
_MOST_BYTES = 1 << 20
_ABOUT_THE_DOCUMENT = (400, 413, 422)
"""As from a content filter, or for a text that is too long. Trying again would not help."""
_CHARACTERS_IN_A_TOKEN = 4


class Reply(NamedTuple):
    verdict: Verdict
    """`skip` if there was none to be read."""
    problem: str | None = None
    """Why not, in our own words: the server's may quote the document or the key."""
    prompt_tokens: int = 0
    completion_tokens: int = 0


class NoReplyError(OSError):
    """The server could not be asked, and may do better later."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _ChatMessage(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _ChatMessage


class _Usage(BaseModel):
    prompt_tokens: int = Field(ge=0, le=10**8)
    completion_tokens: int = Field(ge=0, le=10**8)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Billed(BaseModel):
    usage: _Usage


class ChatEndpoint:
    """For one event loop."""

    def __init__(self, settings: Endpoint) -> None:
        self._settings, base = settings, httpx.URL(settings.url)
        # Vendors' examples show the whole address, and people paste that.
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE)
        self.is_local = is_loopback(base.host)
        self.is_exposed = base.scheme == "http" and not self.is_local
        # Uncompressed, so that the limit on a reply's size is one on memory too.
        headers = {"user-agent": "scalstream", "accept-encoding": "identity"}
        if settings.api_key:
            if not ((key := settings.api_key.reveal()).isascii() and key.isprintable() and key):
                raise ValueError("machine.endpoint.api_key is empty, or not plain ASCII")
            headers["authorization"] = f"Bearer {key}"
        self._client = httpx.AsyncClient(
            headers=headers,
            timeout=None,
            follow_redirects=False,
            verify=ssl.create_default_context(),
            trust_env=not self.is_local,  # a proxy's loopback is not ours
        )

    async def judge(self, guidance: str, text: str) -> Reply:
        """Raises NoReplyError."""
        settings = self._settings
        messages = messages_for(guidance, text, settings.max_characters)
        answer, body = await self._post(
            {**settings.options, "model": settings.model, "messages": messages}
        )
        if answer.status_code in _ABOUT_THE_DOCUMENT:
            return Reply("skip", answered(answer.status_code))
        if not answer.is_success:
            wait = seconds_to_wait(answer.headers.get("retry-after", ""), datetime.now(UTC))
            raise NoReplyError(answered(answer.status_code), wait)
        try:
            content = _Completion.model_validate_json(body).choices[0].message.content or ""
            problem = "its reply was neither yes nor no"
        except ValidationError:
            content, problem = "", "its reply was not a chat completion"
        try:
            usage = _Billed.model_validate_json(body).usage
            tokens = usage.prompt_tokens, usage.completion_tokens
        except ValidationError:  # a guess, so that the day's limit still holds
            sent = sum(len(message["content"]) for message in messages)
            tokens = sent // _CHARACTERS_IN_A_TOKEN, len(content) // _CHARACTERS_IN_A_TOKEN + 1
        if verdict := verdict_in(content):
            return Reply(verdict, None, *tokens)
        return Reply("skip", problem, *tokens)

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, request: dict[str, object]) -> tuple[httpx.Response, bytes]:
        """The time limit is on all of it, so that a server cannot hold us by dribbling bytes."""
        body = bytearray()
        try:
            async with (
                asyncio.timeout(self._settings.timeout.total_seconds()),
                self._client.stream("POST", self._url, json=request) as answer,
            ):
                async for chunk in answer.aiter_raw():
                    body += chunk
                    if len(body) > _MOST_BYTES:
                        return answer, b""
        except Exception as error:
            raise NoReplyError(cause_of(error)) from None
        return answer, bytes(body)
