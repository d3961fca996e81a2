import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.browser import open_page
from scalstream.cli.encoders import named_or_default
from scalstream.cli.options import refuse_overwriting
from scalstream.cli.reading import EachPath, Html, IdPath, TextPaths
from scalstream.cli.terminal import say
from scalstream.encoder import documents_per_second

if TYPE_CHECKING:
    from scalstream.offline.file_review.review import FileReview
    from scalstream.offline.local_review.store import ReviewStore


def review(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines, JSON or xlsx.")],
    query: Annotated[str | None, typer.Option(help="What to look for, in one line.")] = None,
    guidance: Annotated[str | None, typer.Option(help="What counts, shown on the page.")] = None,
    text: TextPaths = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    show: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Shown below the text. Repeatable.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For state and results; default FILE.review.")
    ] = None,
    target: Annotated[str | None, typer.Option(help='A recall, or "f1"; default 0.9.')] = None,
    subsample: Annotated[
        int | None, typer.Option(help="The most verdicts in a round; default 10.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the sample; default 0.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The file's, if it is not UTF-8.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="default, multilingual, a hub's model, a folder or none."
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="0 keeps the last run's, or picks a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
    reopen: Annotated[
        bool, typer.Option("--reopen", help="Serve a finished review, to correct its verdicts.")
    ] = False,
) -> None:
    """Find what matches a query in a file, by judging a sample of it. Run it again to resume."""
    from scalstream.offline.file_review.plan import (
        RANKED_NAME,
        REPORT_NAME,
        STATE_NAME,
        default_folder,
        prepare,
    )
    from scalstream.offline.local_review.store import ReviewStore

    options = {
        "query": query,
        "guidance": guidance,
        "text": text or None,
        "id": id,
        "each": each,
        "html": html or None,
        "show": show or None,
        "target": target,
        "subsample": subsample,
        "seed": seed,
        "encoding": encoding,
        "sheet": sheet,
        "encoder": encoder,
    }
    folder = out or default_folder(file)
    refuse_overwriting([file], [folder / name for name in (STATE_NAME, RANKED_NAME, REPORT_NAME)])
    # First, so that a mistake is reported without waiting for the heavy imports.
    plan, documents, is_new = prepare(
        file, folder, {k: v for k, v in options.items() if v is not None}
    )

    from rich.console import Console
    from rich.progress import Progress
    from threadpoolctl import threadpool_limits

    from scalstream.offline.file_review.review import FileReview
    from scalstream.offline.local_review.serving import has_tab_left_open

    name, model = named_or_default(encoder if is_new else plan.encoder)
    plan, console = plan.model_copy(update={"encoder": name}), Console(stderr=True)
    if model and is_new:
        minutes = len(documents.texts) / documents_per_second(model, documents.texts, 0.3) / 60
        if minutes >= 1:
            say(f"Encoding takes about {minutes:,.0f} min. With --encoder none there is no wait.")
    folder.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1), ReviewStore(folder / STATE_NAME) as store:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Encoding", total=len(documents.texts))
            work = FileReview(
                store,
                plan,
                documents,
                encoder=model,
                on_encoded=lambda n: bar.update(task, completed=n),
            )
        again = ["scalstream", "review", str(file), *(["--out", str(out)] if out else [])]
        again += [*(["--port", str(port)] if port else []), *([] if browser else ["--no-browser"])]
        writer = _ResultsWriter(work, folder, shlex.join([*again, "--reopen"]))
        if not work.finished:
            _introduce(work)
        if (has_work := reopen or not work.finished) or has_tab_left_open(store):
            _serve(work, store, port, browser and has_work, reopen, writer)
        if work.finished:
            writer.write()
        else:
            say(f"Stopped, with {work.progress('').answered:,} verdicts saved.")
            say(f"To carry on: {shlex.join(again)}")


def _introduce(work: "FileReview") -> None:
    documents, progress = work.documents, work.progress("")
    columns = " and ".join(documents.paths)
    say(f'Read {len(documents.texts):,} documents from the column "{columns}".')
    say(*documents.warnings, err=True)
    if blank := len(documents.table.rows) - len(documents.texts):
        say(f"Rows without text, which are left out: {blank:,}.")
    given = f", of which {progress.answered:,} are given" if progress.answered else ""
    say(f"Expect about {progress.expected:,} verdicts{given}. Each is saved; Ctrl-C stops.")


def _serve(
    work: "FileReview",
    store: "ReviewStore",
    port: int,
    browser: bool,
    reopen: bool,
    writer: "_ResultsWriter",
) -> None:
    from scalstream.offline.local_review.serving import link, serving_queue, wait_until_finished

    def conclude() -> None:
        writer.write()
        if reopen or work.has_open_tab:
            say("The page takes corrections until you close it or press Ctrl-C.")

    reviewer = os.environ.get("USER") or os.environ.get("USERNAME") or "reviewer"
    with serving_queue(work, store, "127.0.0.1", port, say) as address:
        page = link(address, work.token, reviewer)
        say(f"Review at {page}")
        if browser:
            open_page(page)
        wait_until_finished(work, conclude, expects_tab=reopen)


class _ResultsWriter:
    """Writes a finished review's results and says so, once for each state of its verdicts."""

    def __init__(self, work: "FileReview", folder: Path, reopen_command: str) -> None:
        self._work, self._folder, self._reopen_command = work, folder, reopen_command
        self._written_with: int | None = None

    def write(self) -> None:
        from scalstream.offline.file_review.results import write_results
        from scalstream.report.words import headline

        if self._written_with == self._work.labels_given:
            return
        results = write_results(self._work, self._folder)
        is_first, self._written_with = self._written_with is None, self._work.labels_given
        say(("" if is_first else "Corrected. ") + headline(results.estimate))
        for warning in results.estimate.warnings:
            say(f"Warning: {warning}.")
        say(f"Ranked, with {results.above_threshold:,} above the threshold: {results.ranked}")
        say(f"Report: {results.report}")
        if is_first:
            init = shlex.join(["scalstream", "init", "--from", str(self._folder)])
            say(f"To correct a verdict later: {self._reopen_command}")
            say(f"To watch a stream for this: {init}")
