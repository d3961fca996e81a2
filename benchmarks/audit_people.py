"""Do an audit's intervals hold when reviewers skip, lag and slip? All of it is synthetic.

    python -m benchmarks.audit_people

The real engine screens one window of a stream, and then audits it. So the audit reuses the
stream's labels, and its second opinions are those that the daemon would ask for.
"""

import argparse
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.audit_quality import holds
from scalstream.config.engine import Watch
from scalstream.messages import Alert, Estimate, LabelRequest, Verdict
from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.offline.simulation.replay import StreamReplay, replay_settings

WATCH = Watch(name="threat", query="t0 t1 t2")
LABEL_SHARE = 0.03


@dataclass(frozen=True)
class People:
    unanswered: float = 0.0
    wrong: float = 0.0
    delay: float = 0.01
    """As a share of the window."""
    second_opinions: bool = True


SCENARIOS = {
    "faultless": People(),
    "30% unanswered": People(unanswered=0.3),
    "a fifth of a window late": People(delay=0.2),
    "1% wrong": People(wrong=0.01),
    "1% wrong, no second opinions": People(wrong=0.01, second_opinions=False),
}


class Trial(NamedTuple):
    prevalence_held: bool
    prevalence_error: float
    prevalence_width: float
    live_recall_held: bool
    requests: int
    """The stream's, the audit's and the second opinions."""


def stream(count: int, prevalence: float, random: np.random.Generator) -> list[LabelledDocument]:
    """Relevant texts use the threat's twenty words often, and the others seldom."""
    relevant = random.random(count) < prevalence
    words = np.where(
        random.random((count, 12)) < np.where(relevant, 0.35, 0.02)[:, None],
        np.char.add("t", random.integers(20, size=(count, 12)).astype(str)),
        np.char.add("w", random.integers(300, size=(count, 12)).astype(str)),
    )
    return [
        LabelledDocument(str(n), " ".join(row), None, frozenset([WATCH.name] * int(relevant[n])))
        for n, row in enumerate(words.tolist())
    ]


def trial(people: People, count: int, prevalence: float, seed: int) -> Trial:
    random = np.random.default_rng(seed)
    documents = stream(count, prevalence, random)

    def judge(relevant: bool) -> Verdict:
        skips, slips = random.random(2) < (people.unanswered, people.wrong)
        # A replay's requests never expire. An audit treats a skip and an expiry alike.
        return "skip" if skips else "relevant" if relevant != slips else "not_relevant"

    settings = replay_settings([WATCH], LABEL_SHARE, count, second_opinions=people.second_opinions)
    replay = StreamReplay(settings, int(people.delay * count), seed, judge)
    messages = list(replay.feed(documents))
    replay.engine.request_audit(WATCH.name, replay.now)
    # If no request is open, the first call only starts the audit.
    messages += [*replay.finish(), *replay.finish()]
    [audit] = (m for m in messages if isinstance(m, Estimate) and m.kind == "audit")

    described = documents[-audit.documents :]
    alerted = {m.document_id for m in messages if isinstance(m, Alert) and m.trigger == "score"}
    caught = [document.id in alerted for document in described if document.topics]
    truth, found = len(caught) / len(described), audit.prevalence
    return Trial(
        prevalence_held=holds(found, truth),
        prevalence_error=found.value / truth - 1,
        prevalence_width=(found.high - found.low) / truth,
        live_recall_held=holds(audit.live_recall, np.mean(caught)),
        requests=sum(isinstance(message, LabelRequest) for message in messages),
    )


def mean_of_trials(people: People, count: int, prevalence: float, runs: int) -> Trial:
    with threadpool_limits(1):
        return Trial(*np.mean([trial(people, count, prevalence, n) for n in range(runs)], axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--prevalence", type=float, default=0.01)
    parser.add_argument("--runs", type=int, default=30)
    options = parser.parse_args()
    print(" " * 30, *Trial._fields)
    for name, people in SCENARIOS.items():
        means = mean_of_trials(people, options.documents, options.prevalence, options.runs)
        cells = (f"{mean:{len(field)}.3f}" for field, mean in means._asdict().items())
        print(f"{name:30}", *cells, flush=True)


if __name__ == "__main__":
    main()
