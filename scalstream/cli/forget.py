from typing import Annotated

import typer

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile


def forget(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Documents' ids.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="A document's whole text; it may be repeated.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Erase documents from the state, with every copy of their text and its verdicts."""
    from scalstream.cli.client import DaemonClient
    from scalstream.config.loading import load_config
    from scalstream.store.database import read_only
    from scalstream.store.reader import is_in_use, must_exist
    from scalstream.store.replicas import is_replicated
    from scalstream.store.rows import Forgotten

    if not ids and not text:
        raise ValueError("name a document by its id, or with --text")
    settings = load_config(config)
    if is_in_use(must_exist(settings.state)):
        wanted = {"document_ids": ids or [], "texts": text or []}
        gone = Forgotten(**DaemonClient(settings, "admin").post("forget", wanted))
    else:
        from scalstream.daemon.maintenance import forgetting
        from scalstream.daemon.stored_engine import open_engine

        with open_engine(settings) as stored:
            gone = forgetting.forget(stored, ids or [], text or [])
            forgetting.wipe(stored)
    if any(dict(gone).values()):
        typer.echo(
            f"Erased from the state: {gone.sampled:,} sampled documents, {gone.asked:,} that"
            f" watches asked about, their {gone.labels:,} labels, {gone.messages:,} alerts and"
            f" requests, and {gone.dead_letters:,} dead letters."
        )
    else:
        typer.echo("The state holds no such document. It keeps only a sample of the stream.")
    typer.echo("Kafka's topics, output files, exports and backups are unchanged.")
    with read_only(settings.state) as db:
        if is_replicated(db):
            typer.echo(
                "Litestream keeps old bytes in its replica and beside the state file."
                ' See "Erasure" in docs/failover.md.'
            )
