"""Text to scores beside Vowpal Wabbit, and 24 watches beside one."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import workload
from benchmarks.speed.measure import Figure, Stopwatch, compared, cpu_of_command
from benchmarks.speed.stored_engine import BATCH, RESERVOIR, WINDOW, stored_engine
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.screening.policy import Policy
from scalstream.engine.screening.screen import screen
from scalstream.learning.features import features_of
from scalstream.sampling.keys import Secret
from scalstream.text.document import Document, as_documents
from scalstream.text.near_copies import CampaignFinder

_TRAINING = 100_000
_TURNS = 5
_TURN = 200_000
_VOWPAL = [sys.executable, "-m", "vowpalwabbit", "--quiet"]


def screening(size: float) -> Iterator[Figure]:
    trained, turn, secret = int(_TRAINING * size), int(_TURN * size), Secret(b"benchmark")
    with stored_engine(WINDOW, RESERVOIR, watches=24) as run:
        run.feed(trained)
        sent = run.stored.engine.screener_policy("", run.now)
    many = Policy(sent.ranker, RESERVOIR / WINDOW, tuple(watch.policy for watch in sent.watches))
    policies = {1: replace(many, watches=many.watches[:1]), 24: many}
    scoring, deciding = ({count: Stopwatch() for count in policies} for _ in range(2))
    theirs, finders = 0.0, {count: CampaignFinder() for count in policies}
    with TemporaryDirectory() as folder:
        examples, model = Path(folder, "examples"), Path(folder, "model")
        _write_examples(examples, range(trained), labelled=True)
        cpu_of_command([*_VOWPAL, "-b", "20", "--loss_function=logistic", examples, "-f", model])
        for numbers in workload.chunks(range(trained, trained + _TURNS * turn), turn):
            theirs += _vowpal_seconds(model, examples, numbers)
            for count, policy in policies.items():
                models = [watch.model for watch in policy.watches]
                for batch in workload.chunks(numbers, BATCH):
                    texts = as_documents(map(workload.text, batch))
                    with scoring[count]:
                        policy.ranker.scores(features_of(texts, secret.fingerprint_key), models)
                for batch in workload.chunks(numbers, BATCH):
                    arrivals = [
                        Arrival(Document(str(n), workload.text(n)), run.now, n) for n in batch
                    ]
                    with deciding[count]:
                        screen(arrivals, policy, secret, finders[count])
    documents = _TURNS * turn
    for what, clocks, goals in (
        ("Text to scores", scoring, (1.5, 0.4)),
        ("The same with keys, campaigns, decisions and digest", deciding, (None, None)),
    ):
        one, all_24 = clocks[1].seconds, clocks[24].seconds
        yield compared(f"{what}: one watch, beside Vowpal Wabbit", documents, one, theirs, goals[0])
        yield compared(f"{what}: 24 watches, beside one", documents, all_24, one, goals[1])


def _vowpal_seconds(model: Path, examples: Path, numbers: range) -> float:
    """Less its start-up. It is spared writing its predictions."""
    command = [*_VOWPAL, "--testonly", "--initial_regressor", model, "--data", examples]
    _write_examples(examples, range(0))
    starting = cpu_of_command(command)
    _write_examples(examples, numbers)
    return cpu_of_command(command) - starting


def _write_examples(path: Path, numbers: range, labelled: bool = False) -> None:
    """Only the words: less than half of the features that we make of a text."""
    topic = workload.watches()[0].name
    with path.open("w", encoding="utf-8") as file:
        for number in numbers:
            label = (1 if topic in workload.topics(number) else -1) if labelled else ""
            print(
                label, "|", " ".join(re.findall(r"\w+", workload.text(number).lower())), file=file
            )
