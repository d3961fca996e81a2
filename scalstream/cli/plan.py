from datetime import timedelta
from math import ceil, floor
from typing import TYPE_CHECKING, Annotated

import typer

from scalstream.cli.options import TargetText, parse_target

if TYPE_CHECKING:
    from scalstream.config.engine import Settings
    from scalstream.estimation.planning import Prospect

_MOST_DOCUMENTS = 10**11
_FEWEST_RELEVANT = 10


def plan(
    documents_per_day: Annotated[
        int, typer.Option(min=1, max=_MOST_DOCUMENTS, help="The stream's volume.")
    ],
    prevalence: Annotated[
        str, typer.Option(help="Your guess at the relevant share, such as 0.1% or 0.001.")
    ],
    labels_per_day: Annotated[
        float, typer.Option(min=0.1, help="What your team can judge, averaged over a week.")
    ] = 300,
    priority_alerts_per_day: Annotated[
        int | None, typer.Option(min=1, help="The alerts that it can read, for each watch.")
    ] = None,
    watches: Annotated[int, typer.Option(min=1, help="The watches that share those labels.")] = 1,
    window: Annotated[str, typer.Option(help="A duration, or a number of documents.")] = "7d",
    target: TargetText = "0.9",
) -> None:
    """Say what intervals, alerts and audits a budget of labels would bring."""
    from scalstream.config.engine import Settings, Watch
    from scalstream.estimation.planning import prospects
    from scalstream.estimation.threshold import Goal

    share, labels = _parse_share(prevalence), labels_per_day / watches
    watch = Watch(name="planned", query="planned", target=parse_target(target))
    settings = Settings.model_validate({"window": window})
    span = settings.window
    documents = span if isinstance(span, int) else documents_per_day * (span / timedelta(days=1))
    if documents * share < _FEWEST_RELEVANT:
        raise ValueError(
            f"a window would hold {documents * share:.2g} relevant documents, which is too few"
            " to speak of recall; try a longer --window"
        )
    label_share = min(labels / documents_per_day, 1)
    typer.echo(
        f"A window holds {documents:,.0f} documents, about {documents * share:,.0f} of them"
        f" relevant, and {documents * label_share:,.0f} labels for each watch.\n"
    )
    found = prospects(
        documents,
        share,
        label_share,
        Goal(watch.target, confident=False),
        (priority_alerts_per_day or 0) / documents_per_day,
    )
    _print_prospects(found, documents, documents_per_day)
    if priority_alerts_per_day:
        _print_high(found, priority_alerts_per_day)
    typer.echo(_audit_in_words(settings, documents, share, labels))


def _parse_share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 1e-7 <= share <= 0.5:
        raise ValueError(
            f"prevalence must be a share from 0.00001% to 50%, such as 0.1% or 0.001, not {text!r}"
        )
    return share


def _print_prospects(found: dict[str, "Prospect"], documents: float, per_day: int) -> None:
    from scalstream.report.words import counts

    rows = [("Threat", "Relevant, 95% interval", "Recall, 95% interval", "Alerts a day")]
    for sort, prospect in found.items():
        figures = prospect.figures
        assert figures.prevalence
        assert figures.recall
        _, low, high = counts(figures.prevalence, round(documents))
        alerts = float(f"{prospect.alert_share * per_day:.2g}")
        recall = f"{floor(100 * figures.recall.low)}% to {ceil(100 * figures.recall.high)}%"
        rows.append((sort, f"{low:,} to {high:,}", recall, f"{alerts:,.0f}"))
    for sort, relevant, recall, load in rows:
        typer.echo(f"{sort:9}{relevant:25}{recall:25}{load}")
    typer.echo(
        "\nAn easy threat has words of its own, and a hard one shares them with other documents."
        "\nThese hold once a watch has learned for a window. Until then, expect more alerts."
    )
    if found["typical"].figures.prior_dominated:
        typer.echo("The labels are too few to pin recall down: give more, or a longer window.")


def _print_high(found: dict[str, "Prospect"], alerts: int) -> None:
    from scalstream.report.words import percent_with_ends

    typer.echo(f"\nWith priority_alerts_per_day = {alerts}, the high-priority alerts alone:")
    typer.echo(f"{'Threat':9}{'Recall':25}Precision")
    for sort, prospect in found.items():
        if (high := prospect.high) and high.recall and high.precision:
            recall, precision = map(percent_with_ends, (high.recall, high.precision))
            typer.echo(f"{sort:9}{recall:25}{precision}")


def _audit_in_words(settings: "Settings", documents: float, share: float, labels: float) -> str:
    from scalstream.engine.audits.plan import audit_size, days_allowed
    from scalstream.scal.schedule import label_count, round_count

    audit = settings.audit
    daily, available = audit.budget_share * labels, min(round(documents), settings.reservoir_size)
    size, subsample = audit_size(audit, available, daily * days_allowed(audit.every, 1))
    verdicts = label_count(size, subsample)
    days = ceil(verdicts / daily)
    sparse = " That is too few to learn from." if size * share < _FEWEST_RELEVANT else ""
    return (
        f"\nAn audit covers {size:,} documents, about {size * share:,.0f} of them relevant.{sparse}"
        f"\nIt asks for up to {verdicts:,} verdicts in {round_count(size)} rounds, which takes"
        f" up to {days:,} {'day' if days == 1 else 'days'} on {audit.budget_share:.0%} of the"
        " labels."
    )
