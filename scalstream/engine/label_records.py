"""Labels in and out in bulk. What comes in this way trains the model and stays out of estimates."""

import hashlib
from collections.abc import Sequence

from pydantic_core import to_json

from scalstream.engine.context import Context
from scalstream.engine.roster import Roster
from scalstream.engine.verdicts import Verdicts
from scalstream.messages import Label
from scalstream.review.cases import Opinion
from scalstream.text.counts import count_words


def label_id(opinion: Opinion) -> str:
    """The sender's id for it, or else one that stays the same from export to export."""
    identity = to_json([opinion.request, opinion.reviewer, opinion.verdict, opinion.judged])
    return opinion.label_id or hashlib.blake2b(identity, digest_size=12).hexdigest()


def import_labels(
    context: Context, roster: Roster, verdicts: Verdicts, labels: Sequence[Label], now: float
) -> list[int | None]:
    """For each label its case's number, or None if it was on record. Each has an id and a text.

    Raises KeyError for an unknown watch and ValueError for a reused id, before any is taken.
    """
    dockets = [roster.live[label.watch or ""].docket for label in labels]
    counts = count_words([label.text or "" for label in labels], context.secret.fingerprint_key)
    fingerprints = counts.fingerprints.tolist()
    fresh = []
    given: dict[tuple[str | None, int, str | None], str] = {}
    for label, docket, fingerprint in zip(labels, dockets, fingerprints, strict=True):
        key, case = (label.watch, fingerprint, label.id), docket.by_fingerprint.get(fingerprint)
        for opinion in case.opinions if case else ():
            given[label.watch, fingerprint, label_id(opinion)] = opinion.verdict
        fresh.append(key not in given)
        if given.setdefault(key, label.verdict) != label.verdict:
            raise ValueError(
                f"the label {label.id!r} is on record with another verdict;"
                " a new verdict needs an id of its own, or none"
            )
    numbers = []
    for label, docket, fingerprint, new in zip(labels, dockets, fingerprints, fresh, strict=True):
        if new:
            verdicts.take(label, now)
        numbers.append(docket.by_fingerprint[fingerprint].number if new else None)
    return numbers
