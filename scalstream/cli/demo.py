import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from scalstream.cli.browser import open_page
from scalstream.cli.terminal import counting

_FOLDER_PREFIX = "scalstream-demo-"
_POSTS = 40_000
_WINDOW = 25_000
_LABEL_SHARE = 0.02
_LABEL_DELAY = 400


def demo(
    seed: Annotated[int, typer.Option(help="The same seed gives the same stream.")] = 0,
    serve: Annotated[
        bool, typer.Option("--serve", help="Run the daemon and its pages on it, until Ctrl-C.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="With --serve; 0 picks a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="With --serve, open the dashboard.")] = True,
) -> None:
    """Run the engine on a synthetic stream, and show its estimates beside the truth."""
    if serve:
        _serve(seed, port, browser)
    else:
        _replay(seed)


def running_demo_state() -> Path | None:
    """The state file of this user's `demo --serve`, or of one of them."""
    from scalstream.store.reader import is_in_use

    for state in sorted(Path(tempfile.gettempdir()).glob(f"{_FOLDER_PREFIX}*/*.db")):
        # Anyone may write to the temporary folder, and a demo may be ending just now.
        with suppress(OSError):
            if state.parent.lstat().st_uid == os.getuid() and is_in_use(state):
                return state
    return None


def _serve(seed: int, port: int, browser: bool) -> None:
    from scalstream.offline.simulation.live import LiveDemo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    live = LiveDemo(seed)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX) as folder,
        live.daemon(Path(folder), port) as running,
    ):
        typer.echo("The daemon is watching synthetic forum posts, with a simulated reviewer.")
        typer.echo(f"Dashboard: {running.url}/")
        typer.echo(f"Label some yourself: {running.url}/review")
        typer.echo("In another terminal: scalstream status --demo")
        typer.echo("Ctrl-C stops it, and nothing is kept.")
        if browser:
            open_page(running.url)
        live.review(running)


def _replay(seed: int) -> None:
    from collections import deque
    from itertools import islice

    from threadpoolctl import threadpool_limits

    from scalstream.cli.figures import print_beside_truth
    from scalstream.offline.simulation.replay import StreamReplay, replay_settings
    from scalstream.offline.simulation.scorecard import Scorecard
    from scalstream.offline.simulation.synthetic import WATCHES, synthetic_posts
    from scalstream.report.words import headline

    typer.echo(f"Watching {_POSTS:,} synthetic forum posts, from one line about each threat:")
    for watch in WATCHES:
        typer.echo(f'  {watch.name}: "{watch.query}"')
    typer.echo(f"A simulated reviewer reads {_LABEL_SHARE:.0%} of the posts for each.\n")
    card = Scorecard()
    run = StreamReplay(replay_settings(WATCHES, _LABEL_SHARE, _WINDOW), _LABEL_DELAY, seed)
    posts = counting(islice(synthetic_posts(seed), _POSTS), "Watching", _POSTS)
    with threadpool_limits(1):
        deque(card.record_messages(run.run(card.record_documents(posts))), maxlen=0)
    for name, estimate in {e.watch: e for e in card.estimates}.items():
        typer.echo(f"{name}, after {card.requests[name]:,} labels:\n  {headline(estimate)}")
    typer.echo()
    print_beside_truth(card)
    typer.echo(
        "\nNext: `scalstream demo --serve` for the pages, `scalstream review FILE --query ...`"
        " on your own file, or `scalstream init`."
    )
