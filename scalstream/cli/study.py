import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import CorpusFile, TopicsFile
from scalstream.cli.reading import (
    Dates,
    EachPath,
    Encoding,
    Html,
    IdPath,
    Sheet,
    TextPaths,
    reading_from,
)
from scalstream.cli.terminal import print_table, say, warn

if TYPE_CHECKING:
    from scalstream.offline.context_study.analysis import Verdicts
    from scalstream.offline.context_study.design import Design

_ALL_FINISHED = "Everyone has finished. The report comes when their tabs are closed, or at Ctrl-C."
_STATE_NAME = "study.db"
_PAPER_BATCHES = 3


def study(
    corpus: CorpusFile,
    topics: TopicsFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For state and results.")],
    reviewers: Annotated[
        int | None, typer.Option(max=300, help="A multiple of 3; default 6, or 27 if simulated.")
    ] = None,
    batches: Annotated[
        int | None, typer.Option(help="Of 100 documents, for each reviewer; default up to 3.")
    ] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Use simulated reviewers, not people.")
    ] = False,
    strictness: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="How far rich stretches sway them; default the paper's."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the batches, and who gets which.")] = 0,
    host: Annotated[str, typer.Option(help="The address to serve the page on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 9747,
    text: TextPaths = None,
    id: IdPath = None,
    each: EachPath = None,
    html: Html = False,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    dates: Dates = None,
) -> None:
    """Measure how the documents around one change its verdict. Run it again to resume."""
    from threadpoolctl import threadpool_limits

    from scalstream.offline.context_study import simulated
    from scalstream.offline.context_study.analysis import analyse
    from scalstream.offline.context_study.design import design_study
    from scalstream.offline.context_study.results import (
        HEADINGS,
        conclusion,
        context_rows,
        write_report,
        write_verdicts,
    )
    from scalstream.offline.simulation.corpus import read_corpus, read_topics
    from scalstream.offline.simulation.reviewers import PAPER_STRICTNESS, Habits

    if strictness is not None and not simulate:
        raise ValueError("--strictness describes simulated reviewers, and needs --simulate")
    if simulate and (out / _STATE_NAME).exists():
        raise ValueError(f"{out} holds a study of people; name another folder with --out")
    habits = Habits(strictness=PAPER_STRICTNESS if strictness is None else strictness)
    watches = read_topics(topics)
    team = (27 if simulate else 6) if reviewers is None else reviewers
    per_reviewer = min(_PAPER_BATCHES, len(watches)) if batches is None else batches
    if (team, per_reviewer) == (3, 1):
        raise ValueError("three batches in all allow no test; raise --reviewers or --batches")
    facts: dict[str, object] = {"Reviewers": team, "Batches for each": per_reviewer, "Seed": seed}

    def make_design() -> "Design":
        with threadpool_limits(1):
            reading = reading_from(text, id, each, html, encoding, sheet, dates)
            return design_study(
                list(read_corpus(corpus, (), (), reading, warn)), watches, team, per_reviewer, seed
            )

    if simulate:
        design = make_design()
        verdicts = simulated.simulate(design, habits, seed)
        note = f"The reviewers are simulated, with a strictness of {habits.strictness:.2f}."
    else:
        settings = json.dumps([facts, _digest(corpus), _digest(topics)])
        design, verdicts = _ask_people(out, settings, make_design, host, port)
        note = f"People gave {len(verdicts):,} of {design.verdicts_planned:,} verdicts."
        if len(verdicts) < design.verdicts_planned:
            note += " Run the same command again to carry on."
    out.mkdir(parents=True, exist_ok=True)
    write_verdicts(out / "verdicts.csv", design, verdicts)
    typer.echo(note)
    # No partial results: a team that stops when it likes what it sees would bias the test.
    if len(verdicts) == design.verdicts_planned:
        if (findings := analyse(design, verdicts)) is None:
            raise ValueError("too many of the known documents were skipped for any test")
        write_report(out / "report.html", findings, note, {"Corpus": corpus.name, **facts})
        print_table(HEADINGS, context_rows(findings))
        say(conclusion(findings), f"Report: {out / 'report.html'}")
    typer.echo(f"Every verdict: {out / 'verdicts.csv'}")


def _digest(path: Path) -> str:
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _ask_people(
    out: Path, settings: str, make_design: Callable[[], "Design"], host: str, port: int
) -> tuple["Design", "Verdicts"]:
    from scalstream.offline.context_study.analysis import FEWEST_BLOCKS
    from scalstream.offline.context_study.design import Design
    from scalstream.offline.context_study.team import TeamStudy
    from scalstream.offline.local_review.serving import (
        has_tab_left_open,
        link,
        serving_queue,
        wait_until_finished,
    )
    from scalstream.offline.local_review.store import ReviewStore

    # Before any file is made, so that an unusable corpus leaves nothing behind.
    fresh = None if (out / _STATE_NAME).exists() else make_design()
    out.mkdir(parents=True, exist_ok=True)
    with ReviewStore(out / _STATE_NAME) as store:
        if store.entry("settings") is None:
            store.set_entry("design", (fresh or make_design()).model_dump_json(by_alias=True))
            store.set_entry("settings", settings)
        elif store.entry("settings") != settings:
            raise ValueError(
                f"{out} began with other files or options; repeat them, or change --out"
            )
        design = Design.model_validate_json(store.entry("design") or "")
        work = TeamStudy(store, design)
        if not work.finished or has_tab_left_open(store):
            if len(design.assignments) // 3 < FEWEST_BLOCKS:
                typer.echo("Warning: with so few batches no result can be significant.")
            with serving_queue(work, store, host, port, say) as address:
                typer.echo("Give each person one link, and do not say what is being measured.")
                for name, requests in work.seats.items():
                    typer.echo(f"{len(requests):,} documents: {link(address, work.token, name)}")
                wait_until_finished(work, lambda: say(_ALL_FINISHED))
        return design, work.verdicts
