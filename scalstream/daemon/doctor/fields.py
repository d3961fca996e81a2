"""The fields that segments, rules, the weight and `only` read. A wrong path raises no error."""

from collections.abc import Sequence
from math import isnan

from scalstream.config.daemon import Config
from scalstream.daemon.doctor.findings import Finding, Findings, warning
from scalstream.engine.screening.segments import ByWeight, attribute_of, covers
from scalstream.text.document import Document
from scalstream.text.numbers import number_or_nan


def check_fields(config: Config, documents: Sequence[Document]) -> Findings:
    """The documents are of all topics together, since a field need not be in each."""
    if not documents:
        return

    def values(path: str) -> set[str]:
        return {value for each in documents if (value := attribute_of(each, path))}

    for path in config.segments:
        if not values(path):
            yield _absent(path, "segments")
    if weight := config.weight:
        if not values(weight):
            yield _absent(weight, "weight")
        elif not any(map(ByWeight(weight).weight_of, documents)):
            yield warning(f"No sampled record has a usable weight above 0 at {weight!r}.")
    for watch in config.watches:
        for rule in watch.rules:
            setting = f"the rule {rule.name!r} of the watch {watch.name!r}"
            if not rule.field:
                continue
            if not (found := values(rule.field)):
                yield _absent(rule.field, setting)
            elif rule.at_least is not None and all(isnan(number_or_nan(each)) for each in found):
                yield warning(f"No sampled record has a number at {rule.field!r}. See {setting}.")
        setting = f"`only` of the watch {watch.name!r}"
        if absent := [path for path in watch.only or () if not values(path)]:
            yield from (_absent(path, setting) for path in absent)
        elif not any(covers(watch.only, each) for each in documents):
            yield warning(f"No sampled record fits {setting}, so it would alert on none of them.")


def _absent(path: str, setting: str) -> Finding:
    return warning(f"No sampled record has a value at {path!r}. See {setting}.")
