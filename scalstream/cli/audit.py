import json
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile


def audit(
    watch: Annotated[
        str | None, typer.Argument(help="The watch's name, if there are several.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Ask the running daemon to start an audit of a watch."""
    from scalstream.cli.sentences import describe_audit, printable
    from scalstream.config.loading import load_config
    from scalstream.status import AuditProgress
    from scalstream.store.reader import is_in_use, last_snapshot

    settings = load_config(config)
    snapshot = last_snapshot(settings.state)
    if not is_in_use(settings.state):
        raise ValueError("the daemon is not running; `scalstream run` starts it")
    names = [status.name for status in snapshot.engine.watches]
    if watch is None and len(names) == 1:
        watch = names[0]
    if watch not in names:
        raise ValueError(f"name one of the running watches: {', '.join(names)}")
    admins = [entry.token for entry in settings.http.tokens if entry.role == "admin"]
    if settings.http.tokens and not admins:
        raise ValueError('starting an audit needs one of http.tokens to have the role "admin"')

    token = admins[0].reveal() if admins else None
    answer = _post(snapshot.url, "/api/v1/audits", {"watch": watch}, token)
    typer.echo(printable(f"Started an audit of {watch}. `scalstream status` follows it."))
    for running in answer["running"]:
        for line in describe_audit(AuditProgress.model_validate(running), datetime.now(UTC)):
            typer.echo(printable(line))


def _post(url: str, path: str, body: Any, token: str | None) -> Any:
    # Not urllib, which would hand the token to a proxy named in the environment.
    from contextlib import closing
    from http.client import HTTPConnection, HTTPException

    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    try:
        with closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
            connection.request("POST", path, json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.load(response)
    except (OSError, HTTPException, ValueError) as error:
        # Not the message: that of a refused header would show the token.
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise OSError(f"no answer from the daemon at {url}: {cause}") from None
    if response.status >= 400:
        raise ValueError(answer["detail"])
    return answer
