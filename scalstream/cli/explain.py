import math
import sys
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say


def explain(
    text: Annotated[str, typer.Argument(help="The text, or - to read it from standard input.")],
    watch: Annotated[str, typer.Option(metavar="NAME", help="The watch to ask.")],
    signal: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=NUMBER", help="A signal's value. It may be repeated."),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Say whether a text would alert, and why. The text is not kept."""
    import json

    from scalstream.cli.client import DaemonClient
    from scalstream.config.loading import load_config
    from scalstream.text.surrogates import whole_characters

    text = sys.stdin.buffer.read().decode(errors="replace") if text == "-" else text
    if not text.strip():
        raise ValueError("the text is empty")
    trial = {"text": whole_characters(text), "signals": dict(map(_signal, signal or ()))}
    client = DaemonClient(load_config(config), "viewer")
    try:
        prediction = client.post(f"watches/explain?{urlencode({'watch': watch})}", trial)
    except KeyError as unknown:
        raise ValueError(*unknown.args) from None
    if as_json:
        typer.echo(json.dumps(prediction))
    else:
        say(prediction["summary"], _figures(prediction), "", *_reasons(prediction["explanation"]))


def _signal(given: str) -> tuple[str, float]:
    name, _, number = given.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not (name and math.isfinite(value)):
        raise ValueError(f"--signal takes NAME=NUMBER, such as toxicity=0.9, not {given!r}")
    return name, value


def _figures(prediction: dict[str, Any]) -> str:
    chance, threshold = (_chance(prediction[name]) for name in ("probability", "threshold"))
    rough = " Both are rough until the watch has more verdicts." * prediction["provisional"]
    return f"Its chance of being relevant is {chance}. The threshold is {threshold}.{rough}"


def _chance(probability: float) -> str:
    if 0.99 < probability < 1:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _reasons(explanation: dict[str, Any]) -> Iterator[str]:
    words = ", ".join(word["text"] for word in explanation["words"])
    yield f"Telling words: {words or 'none'}"
    if words and explanation["passage"]:
        yield f"Telling passage: {_passage(**explanation['passage'])}"
    if len(explanation["contributions"]) > 1:
        yield "What counts, in log odds beside a usual document:"
        for part in explanation["contributions"]:
            value = "" if part["value"] is None else f" = {part['value']:g}"
            yield f"  {part['weight']:+z5.1f}  {part['name'] or part['kind']}{value}"
    if explanation["similar"]:
        yield "Like these, which people called relevant:"
    for other in explanation["similar"]:
        name = other["document_id"] or "an example"
        yield f"  {other['similarity']:4.0%}  {name}: {_passage(**other['passage'])}"


def _passage(text: str, cut_before: bool, cut_after: bool) -> str:
    return " ".join(["…"] * cut_before + text.split() + ["…"] * cut_after)
