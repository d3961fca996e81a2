"""A study's findings in words, as a report, and as a table of every verdict."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from scalstream.offline.context_study.analysis import Contrast, Findings, Verdicts
from scalstream.offline.context_study.design import Design
from scalstream.report.document import render
from scalstream.report.words import percent, percent_with_ends
from scalstream.transport.tables.writing import Cell, replacing, write_csv

NAMES = {"cal": "Top-ranked (CAL)", "sal": "Uncertain (SAL)", "spl": "Random (SPL)"}
HEADINGS = (
    "Shown among",
    "Relevant in the batch",
    "Called relevant",
    "Points above CAL",
    "p",
    "Pairs up, down",
    "The paper's p",
)
_COLUMNS = "reviewer block topic context place document_id known relevant_in_corpus verdict"


def conclusion(findings: Findings) -> str:
    cal, _, spl = (result.rate.value for result in findings.contexts.values())
    chance = "More than chance" if findings.effect.p < 0.05 else "Chance could explain that"
    return (
        f"The same documents were called relevant {percent(cal)} of the time among top-ranked "
        f"ones, and {percent(spl)} among random ones. {chance}: "
        f"the difference in points is {_points(findings.effect)}, p = {_p(findings.effect.p)}."
    )


def context_rows(findings: Findings) -> list[list[str]]:
    """Under `HEADINGS`."""
    rows = []
    for context, result in findings.contexts.items():
        rate = percent_with_ends(result.rate)
        tests = [""] * 4
        if contrast := result.against_cal:
            pairs = f"{result.gained}, {result.lost}"
            tests = [_points(contrast), _p(contrast.p), pairs, _p(result.paper_p)]
        rows.append([NAMES[context], percent(result.richness), rate, *tests])
    return rows


def write_verdicts(path: Path, design: Design, verdicts: Verdicts) -> None:
    def rows() -> Iterator[list[Cell]]:
        for (number, place), verdict in sorted(verdicts.items()):
            assignment = design.assignments[number]
            entry, topic = design.batch(assignment)[place], design.topics[assignment.topic].name
            where: list[Cell] = [
                assignment.reviewer + 1,
                number // 3 + 1,
                topic,
                assignment.context,
            ]
            yield [*where, place + 1, entry.id, int(entry.known), int(entry.relevant), verdict]

    write_csv(path, _COLUMNS.split(), rows())


def write_report(path: Path, findings: Findings, note: str, facts: Mapping[str, object]) -> None:
    page = render(
        "study.html",
        title="Does context change verdicts?",
        note=note,
        facts=facts,
        findings=findings,
        conclusion=conclusion(findings),
        names=NAMES,
        headings=HEADINGS,
        rows=context_rows(findings),
    )
    with replacing(path) as report:
        report.write(page)


def _points(contrast: Contrast) -> str:
    figure = contrast.difference
    return f"{100 * figure.value:.1f} ({100 * figure.low:.1f} to {100 * figure.high:.1f})"


def _p(p: float) -> str:
    return f"{p:.2g}"
