from typing import Annotated

import typer

_POSTS = 40_000
_WINDOW = 25_000
_LABEL_SHARE = 0.02
_LABEL_DELAY = 400


def demo(
    seed: Annotated[int, typer.Option(help="The same seed gives the same stream.")] = 0,
) -> None:
    """Run the engine on a synthetic stream, and show its estimates beside the truth."""
    from collections import deque
    from itertools import islice

    from threadpoolctl import threadpool_limits

    from scalstream.cli.figures import print_beside_truth
    from scalstream.cli.progress import counting
    from scalstream.report.words import headline
    from scalstream.simulation.replay import Replay, replay_settings
    from scalstream.simulation.scorecard import Scorecard
    from scalstream.simulation.synthetic import WATCHES, synthetic_posts

    typer.echo(f"Watching {_POSTS:,} synthetic forum posts, from one line about each threat:")
    for watch in WATCHES:
        typer.echo(f'  {watch.name}: "{watch.query}"')
    typer.echo(f"A simulated reviewer reads {_LABEL_SHARE:.0%} of the posts for each.\n")
    card = Scorecard()
    run = Replay(replay_settings(WATCHES, _LABEL_SHARE, _WINDOW), _LABEL_DELAY, seed)
    posts = counting(islice(synthetic_posts(seed), _POSTS), "Watching", _POSTS)
    with threadpool_limits(1):
        deque(card.hearing(run.run(card.reading(posts))), maxlen=0)
    for name, estimate in {e.watch: e for e in card.estimates}.items():
        typer.echo(f"{name}, after {card.requests[name]:,} labels:\n  {headline(estimate)}")
    typer.echo()
    print_beside_truth(card)
    typer.echo(
        "\nNext: `scalstream review FILE --query ...` on your own file, or `scalstream init`."
    )
