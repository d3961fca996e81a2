import json
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from scalstream.cli.encoders import named_or_default
from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile

_SAMPLE_QUERY = "stolen card data for sale"
_USUAL_LABELS = 300
_TEMPLATE = """\
# Every setting is in docs/configuration.md. Paths are relative to this file.

state = "scalstream.db"  # all that is learned, labels included
window = "7d"            # what estimates describe: a duration, or a number of documents
{encoder:<24} # ranks by meaning too: "default", "multilingual", a folder or "none"
# segments = ["channel"] # fields to break the estimates down by
# weight = "views"       # a number to weight them by

[budget]
labels_per_day = {labels:<7} # what your team can judge, for all watches together
# office_hours = "mon-fri 09:00-17:00"

[documents]              # where things sit in your JSON; dots reach nested fields
id = "id"
{text}
# pass_on = ["url"]      # copied into alerts and label requests
# signals = ["toxicity"] # numbers for the ranker, such as another classifier's score

{transport}
[http]                   # the dashboard, the review page and /metrics, on 127.0.0.1
port = 9746

[[watches]]              # repeat this table for each thing to look for
{watch}
"""
_KAFKA = """\
[kafka]
bootstrap_servers = {servers}

[kafka.topics]           # the others are scalstream.labels, scalstream.alerts and so on
documents = {topic}
events = "scalstream.events"
"""
_FILES = """\
[files]                  # one JSON object a line
documents = {documents}
labels = "labels.jsonl"  # add lines such as {{"request_id": "...", "verdict": "relevant"}}
output = "out"           # alerts, label requests, estimates, events and dead letters
follow = false           # true keeps running, and reads both files as they grow
"""


def init(
    config: ConfigFile = DEFAULT_CONFIG,
    query: Annotated[str | None, typer.Option(help="The threat, in one line.")] = None,
    labels_per_day: Annotated[
        int | None, typer.Option(min=1, help="The documents that your team can judge; default 300.")
    ] = None,
    alerts_per_day: Annotated[
        int | None, typer.Option(min=0, help="The most alerts that it can take; 0 is no cap.")
    ] = None,
    priority_alerts_per_day: Annotated[
        int | None,
        typer.Option(min=0, help="The alerts that people can read; 0 makes all high priority."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="default, multilingual, a hub's model, a folder or none."
        ),
    ] = None,
    review: Annotated[
        Path | None,
        typer.Option("--from", metavar="DIR", help="Start from the verdicts of a `review`."),
    ] = None,
    name: Annotated[str, typer.Option(help="The watch's name.")] = "threat",
    topic: Annotated[str, typer.Option(help="The Kafka topic of documents.")] = "documents",
    bootstrap_servers: Annotated[str, typer.Option(help="Kafka's host:port.")] = "localhost:9092",
    file: Annotated[
        Path | None, typer.Option(help="Read this file, or - for stdin, not Kafka.")
    ] = None,
) -> None:
    """Write a short config to start from. On a terminal it asks for what the flags leave open."""
    from scalstream.config.daemon import Config

    taken = ValueError(f"{config} exists and is unchanged; --config names another")
    if config.exists():
        raise taken
    from scalstream.text.unicode import has_token

    watch: dict[str, Any] = {"name": name, "target": 0.9}
    if review:
        from scalstream.offline.file_review.to_watch import watch_from_review

        watch |= watch_from_review(review)
    if query is not None or not review:
        watch["query"] = _ask_query() if query is None else query
        if not has_token(watch["query"]):
            raise ValueError("the query needs a word to search for")
    labels = labels_per_day or _ask_count(
        "How many documents a day can your team judge?", _USUAL_LABELS, least=1
    )
    if priority_alerts_per_day is None and alerts_per_day is None:
        question = "How many alerts a day can it read? The likeliest get high priority; 0 is all."
        priority_alerts_per_day = _ask_count(question, 0, least=0)
    encoder = named_or_default(encoder)[0]
    if Path(encoder).is_dir() and config.parent != Path():
        encoder = str(Path(encoder).absolute())

    text = _TEMPLATE.format(
        labels=labels,
        text='# text = ["text"]        # by default found by its name'
        if file
        else 'text = ["text"]',
        encoder=f"encoder = {_quoted(encoder)}",
        transport=_files(file, config) if file else _kafka(bootstrap_servers, topic),
        watch=_watch_table(watch, priority_alerts_per_day, alerts_per_day),
    )
    Config.model_validate(tomllib.loads(text))
    contents = text.encode()
    try:
        # A review's texts are as private here as in its own state.
        config.touch(0o600 if review else 0o666, exist_ok=False)
    except FileExistsError:
        raise taken from None
    config.write_bytes(contents)
    if review:
        typer.echo(
            f"The watch starts from {len(watch['examples']):,} relevant texts and "
            f"{len(watch['counterexamples']):,} others, which are copied into the config."
        )
    named = [] if config == DEFAULT_CONFIG else ["--config", str(config)]
    command = shlex.join(["scalstream", "run", *named])
    typer.echo(f"Wrote {config}. Check the query and the paths to your text, then: {command}")


def _ask_query() -> str:
    if not sys.stdin.isatty():
        return _SAMPLE_QUERY
    answer = ""
    while not answer:
        answer = typer.prompt(f'What is the threat, in one line (as in "{_SAMPLE_QUERY}")').strip()
    return answer


def _ask_count(question: str, default: int, least: int) -> int:
    if not sys.stdin.isatty():
        return default
    while True:
        answer = typer.prompt(question, default=str(default)).strip()
        if answer.isdecimal() and int(answer) >= least:
            return int(answer)
        typer.echo(f"Give a whole number from {least} up, in digits alone.")


def _kafka(servers: str, topic: str) -> str:
    return _KAFKA.format(servers=_quoted(servers), topic=_quoted(topic))


def _files(file: Path, config: Path) -> str:
    from scalstream.config.values import STANDARD_INPUT

    stays = file == STANDARD_INPUT or config.parent == Path()
    return _FILES.format(documents=_quoted(str(file if stays else file.absolute())))


def _watch_table(watch: dict[str, Any], priority: int | None, alerts_per_day: int | None) -> str:
    target = f"target = {json.dumps(watch['target'])}"
    lines = [
        f"name = {_quoted(watch['name'])}",
        f"query = {_quoted(watch['query'])}",
        f'{target:<24} # the share of relevant documents to alert on, or "f1"',
        f"priority_alerts_per_day = {priority}" if priority else "# priority_alerts_per_day = 200",
        f"max_alerts_per_day = {alerts_per_day}"
        if alerts_per_day
        else "# max_alerts_per_day = 5000",
        f"guidance = {_quoted(watch['guidance'])}"
        if watch.get("guidance")
        else '# guidance = "Tells reviewers what counts, and what does not."',
    ]
    for kind in ("examples", "counterexamples"):
        if texts := watch.get(kind):
            lines += [f"{kind} = [", *(f"  {_quoted(text)}," for text in texts), "]"]
    return "\n".join(lines)


def _quoted(text: str) -> str:
    """A TOML string: JSON's escapes, and one for DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
