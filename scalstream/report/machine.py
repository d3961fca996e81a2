"""The machine judge in words, for the dashboard and the terminal."""

from collections.abc import Iterator

from scalstream.report.words import percent_with_ends
from scalstream.status import EndpointStatus, WatchStatus


def machine_work(watch: WatchStatus) -> Iterator[str]:
    if machine := watch.machine:
        yield (
            f"Machine verdicts: {machine.asked:,} asked for, {sum(machine.verdicts.values()):,}"
            f" received, {machine.pending:,} waiting, {machine.missing:,} missing."
            f" Alerts that it raised to high priority: {watch.alerts.get('machine', 0):,}."
        )


def machine_agreement(watch: WatchStatus) -> Iterator[str]:
    if (machine := watch.machine) is None:
        return
    if not machine.compared:
        yield "No text of this window has verdicts from both people and the machine yet."
        return
    figures = {
        "it finds {} of what they call relevant": machine.recall,
        "it says yes to {} of the rest": machine.false_alarms,
        "they confirm {} of its yeses": machine.precision,
    }
    said = [words.format(percent_with_ends(each)) for words, each in figures.items() if each]
    yield f"Beside people's blind verdicts on {machine.compared:,} texts: {'; '.join(said)}."


def machine_doubts(watch: WatchStatus) -> Iterator[str]:
    if (machine := watch.machine) is None:
        return
    found, mistaken = machine.recall, machine.false_alarms
    if found and mistaken and found.low <= mistaken.high:
        yield "So far the machine is not shown to be better than chance."


def endpoint_use(endpoint: EndpointStatus) -> str:
    total = endpoint.prompt_tokens + endpoint.completion_tokens
    return f"{endpoint.model} has used {total:,} tokens, {endpoint.tokens_today:,} of them today."


def endpoint_troubles(endpoint: EndpointStatus) -> Iterator[str]:
    if endpoint.out_of_tokens:
        yield "The machine judge has used the day's tokens, and waits for midnight UTC."
    elif endpoint.problem:
        yield f"The machine judge's last try gave no verdict: {endpoint.problem}."
