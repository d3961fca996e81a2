"""The encoder for a command that uses one unless it is told otherwise."""

from typing import TYPE_CHECKING

from scalstream.cli.terminal import say
from scalstream.encoder import EncoderUnavailableError, optional_encoder

if TYPE_CHECKING:
    from scalstream.learning.embeddings import Encoder


def named_or_default(name: str | None) -> tuple[str, "Encoder | None"]:
    """A named one must load. If the default cannot be fetched, it says so and gives "none"."""
    try:
        return name or "default", optional_encoder(name or "default")
    except EncoderUnavailableError as error:
        if name:
            raise
        say(f"Ranking by words alone, since {error}.", err=True)
        return "none", None
