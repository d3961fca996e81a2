"""What other threads need to look into a watch. Taking it is quick, and changes nothing."""

from dataclasses import dataclass

from scalstream.engine.intake import policy_for
from scalstream.engine.parts import Parts
from scalstream.engine.screening.policy import Policy
from scalstream.engine.watches.registry import RegisteredWatch
from scalstream.learning.explanation import Explainer
from scalstream.sampling.inclusion import Inclusion
from scalstream.sampling.keys import Secret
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
    time: float
    policy: Policy
    """For this watch alone. It samples and draws nothing."""
    secret: Secret
    provisional: bool
    paused: bool


def explainer_of(parts: Parts, watch: RegisteredWatch) -> Explainer | None:
    """None before the first document."""
    if not (background := parts.trainer.background()):
        return None
    model = parts.trainer.model(watch).online
    return Explainer(model, background.ranker, background.features, watch.settings.query)


def inspect(parts: Parts, watch: RegisteredWatch, now: float) -> Inspection | None:
    if not (explainer := explainer_of(parts, watch)):
        return None
    confirmed = parts.cases[watch.number].labelled[True][-_MOST_CONFIRMED:]
    alerts = parts.quota.left(watch, now), parts.quota.left_for_campaigns(watch, now)
    no_labels = Inclusion.spending(0, 0), 0
    own = policy_for(parts, watch, parts.budget.pace(now), no_labels, *alerts, now)
    return Inspection(
        explainer=explainer,
        examples=parts.trainer.examples(watch),
        confirmed=[case.document for case in confirmed],
        time=now,
        policy=Policy(explainer.ranker, 0, (own,), parts.campaigns.live),
        secret=parts.context.secret,
        provisional=parts.thresholds.is_provisional(watch),
        paused=watch.settings.paused,
    )


def kept_document(parts: Parts, watch: RegisteredWatch, id: str, text: str) -> Document | None:
    """With its signals and embedding, if the reservoir or a case still has it."""
    if (sampled := parts.sample.named(id)) and sampled.document.text == text:
        return sampled.document
    (fingerprint,) = fingerprints_of([text], parts.context.secret.fingerprint_key).tolist()
    case = parts.cases[watch.number].peek(fingerprint)
    return case.document if case and (case.document_id, case.text) == (id, text) else None
