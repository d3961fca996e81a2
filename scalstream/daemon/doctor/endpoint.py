"""The machine judge's endpoint. It is asked about a synthetic text, and never about a document."""

import asyncio

from scalstream.config.daemon import Config
from scalstream.daemon.doctor.findings import Findings, ok, warning
from scalstream.transport.machine.endpoint import ChatEndpoint, NoReplyError, Reply


def check_endpoint(config: Config) -> Findings:
    """Nothing here is a problem, since the daemon works without the machine."""
    if not (config.machine and config.machine.endpoint):
        return
    endpoint = ChatEndpoint(config.machine.endpoint)
    reply = asyncio.run(_try(endpoint))
    if reply.problem:
        yield warning(f"The endpoint gave no verdict on a test: {reply.problem}.")
    else:
        tokens = reply.prompt_tokens + reply.completion_tokens
        yield ok(f"The endpoint gave a verdict on a test, for {tokens:,} tokens.")
    if endpoint.is_exposed:
        yield warning("It is reached without TLS, so others could read the texts and the key.")
    elif not endpoint.is_local:
        yield ok("Documents' texts will leave this machine for it.")


async def _try(endpoint: ChatEndpoint) -> Reply:
    try:
        return await endpoint.judge("Texts about the weather.", "Rain is expected tomorrow.")
    except NoReplyError as error:
        return Reply("skip", str(error))
    finally:
        await endpoint.close()
