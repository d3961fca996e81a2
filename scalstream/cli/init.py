import json
import shlex
import tomllib
from pathlib import Path
from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile

_TEMPLATE = """\
# Every setting is in docs/configuration.md. Paths are relative to this file.

state = "scalstream.db"  # all that is learned, labels included
window = "7d"            # what estimates describe: a duration, or a number of documents

[[watches]]              # repeat this table for each thing to look for
name = {name}
query = {query}
target = 0.9             # the share of relevant documents to alert on
# guidance = "Tells reviewers what counts, and what does not."

[budget]
labels_per_day = 300     # what your team can judge, for all watches together

[documents]              # where things sit in your JSON; dots reach nested fields
id = "id"
text = ["text"]
# pass_on = ["url"]      # copied into alerts and label requests

{transport}
[http]                   # /metrics, /healthz, /readyz and /api/v1, on 127.0.0.1
port = 9746
"""
_KAFKA = """\
[kafka]
bootstrap_servers = {servers}

[kafka.topics]           # the others are scalstream.labels, scalstream.alerts and so on
documents = {topic}
"""
_FILES = """\
[files]                  # one JSON object a line
documents = {documents}
labels = "labels.jsonl"  # add lines such as {{"request_id": "...", "verdict": "relevant"}}
output = "out"           # alerts, label requests, estimates and dead letters
follow = false           # true keeps running, and reads both files as they grow
"""


def _quoted(text: str) -> str:
    """A TOML string: JSON's escapes, and one for DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def init(
    config: ConfigFile = DEFAULT_CONFIG,
    query: Annotated[str, typer.Option(help="The threat, in one line.")] = (
        "stolen card data for sale"
    ),
    name: Annotated[str, typer.Option(help="The watch's name.")] = "threat",
    topic: Annotated[str, typer.Option(help="The Kafka topic of documents.")] = "documents",
    bootstrap_servers: Annotated[str, typer.Option(help="Kafka's host:port.")] = "localhost:9092",
    file: Annotated[
        Path | None, typer.Option(help="Read this JSON Lines file, or - for stdin, not Kafka.")
    ] = None,
) -> None:
    """Write a short config to start from. An existing file is never overwritten."""
    from scalstream.config.daemon import Config
    from scalstream.config.values import STANDARD_INPUT

    if file is None:
        transport = _KAFKA.format(servers=_quoted(bootstrap_servers), topic=_quoted(topic))
    else:
        stays = file == STANDARD_INPUT or config.parent == Path()
        transport = _FILES.format(documents=_quoted(str(file if stays else file.absolute())))
    text = _TEMPLATE.format(name=_quoted(name), query=_quoted(query), transport=transport)
    Config.model_validate(tomllib.loads(text))
    try:
        with config.open("x", encoding="utf-8") as written:
            written.write(text)
    except FileExistsError:
        raise ValueError(f"{config} exists and is unchanged; --config names another") from None
    command = shlex.join(["scalstream", "run", "--config", str(config)])
    typer.echo(f"Wrote {config}. Check the query and the paths to your text, then: {command}")
