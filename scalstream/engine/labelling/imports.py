"""Labels in and out in bulk. What comes in this way trains the model and stays out of estimates."""

import hashlib
from collections.abc import Sequence

from pydantic_core import to_json

from scalstream.engine.labelling.cases import Opinion
from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.watches.registry import WatchRegistry
from scalstream.messages import Label
from scalstream.refusals import RefusedError
from scalstream.text.counts import fingerprints_of


def label_id(opinion: Opinion) -> str:
    """The sender's id for it, or else one that stays the same from export to export."""
    identity = to_json([opinion.request, opinion.reviewer, opinion.verdict, opinion.judged])
    return opinion.label_id or hashlib.blake2b(identity, digest_size=12).hexdigest()


def which_are_new(
    labels: Sequence[Label], watches: WatchRegistry, cases: AllCases, key: tuple[int, int]
) -> list[bool]:
    """Each label has an id and a text. It refuses an unknown watch, and a reused id."""
    fingerprints = fingerprints_of([label.text or "" for label in labels], key).tolist()
    new = []
    given: dict[tuple[str | None, int, str | None], str] = {}
    for label, fingerprint in zip(labels, fingerprints, strict=True):
        case = cases[watches.named(label.watch or "").number].peek(fingerprint)
        for opinion in case.opinions if case else ():
            given[label.watch, fingerprint, label_id(opinion)] = opinion.verdict
        new.append((label.watch, fingerprint, label.id) not in given)
        if given.setdefault((label.watch, fingerprint, label.id), label.verdict) != label.verdict:
            raise RefusedError(
                f"the label {label.id!r} is on record with another verdict;"
                " a new verdict needs an id of its own, or none"
            )
    return new
