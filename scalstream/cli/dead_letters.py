import base64
import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say

if TYPE_CHECKING:
    from scalstream.store.rows import Rejected, Replayed

dead_letters = typer.Typer(
    help="List unusable records, or try them again.", no_args_is_help=True, rich_markup_mode=None
)
_SHOWN_BYTES = 200


@dead_letters.command("list")
def list_dead_letters(
    config: ConfigFile = DEFAULT_CONFIG,
    reason: Annotated[str | None, typer.Option(help="Only those with this reason.")] = None,
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="The most to show.")] = 10,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each whole, as a line of JSON.")
    ] = False,
) -> None:
    """Count the kept dead letters by reason, and show the newest."""
    from scalstream.config.loading import load_config
    from scalstream.store.dead_letters import listing

    counts, newest = listing(load_config(config).state, reason, limit)
    if as_json:
        for row in newest:
            typer.echo(_as_json(row))
        return
    none = f"None with the reason {reason!r} are kept." if reason else "None are kept."
    lines = [f"{count:,} {input}: {why}" for input, why, count in counts] or [none]
    for row in newest:
        start = row.value[:_SHOWN_BYTES].decode(errors="backslashreplace")
        lines += [
            "",
            f"{_time(row)} {row.source}:{row.partition}:{row.offset} {row.reason}: {row.detail}",
            f"  {start}{'…' if len(row.value) > _SHOWN_BYTES else ''}",
        ]
    say(*lines)


@dead_letters.command("replay")
def replay(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Try the kept dead letters again, after a fix. Those that still fail stay."""
    import time

    from scalstream.cli.client import DaemonClient
    from scalstream.config.loading import load_config
    from scalstream.store.reader import is_in_use, must_exist
    from scalstream.store.rows import Replayed

    settings = load_config(config)
    if is_in_use(must_exist(settings.state)):
        daemon = DaemonClient(settings, "admin")
        used, unusable = _in_chunks(
            lambda after: Replayed(**daemon.post("dead-letters/replay", {"after": after}))
        )
        note = " The daemon sees a change to [documents] only after a restart." if unusable else ""
    else:
        from scalstream.daemon.intake import replay_dead_letters
        from scalstream.daemon.stored_engine import open_engine

        with open_engine(settings) as stored:

            def replay_and_commit(after: int) -> Replayed:
                outcome = replay_dead_letters(stored, after, time.time())
                stored.commit()
                return outcome

            used, unusable = _in_chunks(replay_and_commit)
        note = " Any alerts go out when the daemon next runs." if used else ""
    typer.echo(f"Took in {used:,} dead letters; {unusable:,} are still unusable.{note}")


def _in_chunks(replay_after: Callable[[int], "Replayed"]) -> tuple[int, int]:
    used = unusable = after = 0
    while (outcome := replay_after(after)).reached is not None:
        used, unusable, after = used + outcome.used, unusable + outcome.unusable, outcome.reached
    return used, unusable


def _time(row: "Rejected") -> str:
    return f"{datetime.fromtimestamp(row.rejected_at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _as_json(row: "Rejected") -> str:
    """With the names that a dead letter's message has."""
    return json.dumps(
        {
            "time": _time(row),
            "kind": row.input.removesuffix("s"),
            "reason": row.reason,
            "detail": row.detail,
            "origin": {"source": row.source, "partition": row.partition, "offset": row.offset},
            "size": len(row.value),
            "value_base64": base64.b64encode(row.value).decode(),
        }
    )
