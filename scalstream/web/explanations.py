"""Why a watch scores a text as it does, in a form that a person can judge."""

import sys
from collections.abc import Mapping
from typing import Any, Literal

from scalstream.engine.inspection import Inspection
from scalstream.learning.embeddings import embedded
from scalstream.learning.explanation import PASSAGE_LENGTH, Explainer, Weighed, telling_passage
from scalstream.messages import Model
from scalstream.text.document import Document
from scalstream.web.ports import Daemon

_MOST_SIMILAR = 3
_LONG_TEXT = 1.5 * PASSAGE_LENGTH


class Word(Model):
    """A word that raises an alert's score."""

    text: str
    """As the document spells it."""
    weight: float
    """What it adds to the score, in log odds."""


class Passage(Model):
    """A stretch of a text."""

    text: str
    cut_before: bool
    cut_after: bool


class Contribution(Model):
    """The part that one thing which the ranker reads plays in a score."""

    kind: Literal["words", "meaning", "signal"]
    weight: float | None
    """In log odds, beside a usual document. Null for a signal whose value is no longer kept."""
    name: str | None = None
    """A signal's."""
    value: float | None = None
    """A signal's, unless it is missing."""


class SimilarText(Model):
    """A text that people have called relevant."""

    source: Literal["verdict", "example"]
    document_id: str | None
    similarity: float
    """Up to 1, for the same words and meaning."""
    passage: Passage


class Explanation(Model):
    """Why a text scores as it does, under the watch's model as it is now."""

    words: list[Word]
    """Strongest first, without function words."""
    passage: Passage | None
    """Where a long text says it. Null for a short one."""
    contributions: list[Contribution]
    similar: list[SimilarText]
    """Closest first."""


def explain_alert(
    daemon: Daemon, watch: str, document_id: str, text: str, fields: Mapping[str, Any]
) -> Explanation | None:
    """None if the watch has no model yet. It raises as `Daemon.inspect` does.

    An alert carries no signals. They come from the kept document, or else from passed-on fields.
    """
    if not (inspection := daemon.inspect(watch)):
        return None
    document = daemon.kept_document(watch, document_id, text) or Document(document_id, text)
    unknown: frozenset[str] = frozenset()
    if document.signals is None:
        names = [scale.name for scale in inspection.explainer.ranker.signals]
        signals = {name: float(fields[name]) for name in names if _is_number(fields.get(name))}
        document, unknown = document._replace(signals=signals), frozenset(names) - set(signals)
    return explanation_of(inspection, with_meaning(daemon, inspection, document), unknown)


def with_meaning(daemon: Daemon, inspection: Inspection, document: Document) -> Document:
    """Encoded on the caller's thread, if the ranker reads meaning."""
    return embedded([document], daemon.encoder if inspection.explainer.ranker.meaning else None)[0]


def explanation_of(
    inspection: Inspection, document: Document, unknown: frozenset[str] = frozenset()
) -> Explanation:
    """`unknown` names the signals that the document may have had."""
    explainer = inspection.explainer
    words = explainer.words(document.text)
    return Explanation(
        words=as_words(words),
        passage=passage_of(document.text, words) if len(document.text) > _LONG_TEXT else None,
        contributions=_contributions(explainer, document, unknown),
        similar=_similar(inspection, document),
    )


def as_words(words: Weighed) -> list[Word]:
    return [Word(text=text, weight=weight) for text, weight in words]


def passage_of(text: str, words: Weighed) -> Passage:
    """All of a short text."""
    start, stop = telling_passage(text, words) if len(text) > _LONG_TEXT else (0, len(text))
    return Passage(text=text[start:stop], cut_before=start > 0, cut_after=bool(text[stop:].strip()))


def _contributions(
    explainer: Explainer, document: Document, unknown: frozenset[str]
) -> list[Contribution]:
    words, meaning, signals = explainer.contributions(document)
    found = [Contribution(kind="words", weight=words)]
    if meaning is not None:
        found.append(Contribution(kind="meaning", weight=meaning))
    for name, added in signals.items():
        weight, value = None if name in unknown else added, (document.signals or {}).get(name)
        found.append(Contribution(kind="signal", weight=weight, name=name, value=value))
    return found


def _similar(inspection: Inspection, document: Document) -> list[SimilarText]:
    explainer, relevant = inspection.explainer, [*inspection.examples, *inspection.confirmed]
    similar = []
    for at, similarity in explainer.most_similar(document, relevant, _MOST_SIMILAR):
        other, is_example = relevant[at], at < len(inspection.examples)
        similar.append(
            SimilarText(
                source="example" if is_example else "verdict",
                document_id=None if is_example else other.id,
                similarity=similarity,
                passage=passage_of(other.text, explainer.words(other.text)),
            )
        )
    return similar


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max
