"""What other threads need to look into a watch. Taking it is quick, and changes nothing."""

from dataclasses import dataclass

from scalstream.engine.parts import Parts
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.learning.explanation import Explainer
from scalstream.text.counts import fingerprints_of
from scalstream.text.document import Document

_MOST_CONFIRMED = 1000


@dataclass(frozen=True)
class Inspection:
    """A watch at one moment. It never changes, so any thread may use it."""

    explainer: Explainer
    examples: list[Document]
    confirmed: list[Document]
    """The latest texts that people have judged relevant."""


def explainer_of(parts: Parts, watch: RegisteredWatch) -> Explainer | None:
    """None before the first document."""
    if not (background := parts.trainer.background()):
        return None
    model = parts.trainer.model(watch).online
    return Explainer(model, background.ranker, background.features, watch.settings.query)


def inspect(parts: Parts, watch: RegisteredWatch) -> Inspection | None:
    if not (explainer := explainer_of(parts, watch)):
        return None
    confirmed = parts.cases[watch.number].labelled[True][-_MOST_CONFIRMED:]
    return Inspection(explainer, parts.trainer.examples(watch), [c.document for c in confirmed])


def kept_document(parts: Parts, watch: RegisteredWatch, id: str, text: str) -> Document | None:
    """With its signals and embedding, if the reservoir or a case still has it."""
    if (sampled := parts.sample.named(id)) and sampled.document.text == text:
        return sampled.document
    (fingerprint,) = fingerprints_of([text], parts.context.secret.fingerprint_key).tolist()
    case = parts.cases[watch.number].by_fingerprint.get(fingerprint)
    return case.document if case and (case.document_id, case.text) == (id, text) else None
