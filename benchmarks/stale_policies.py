"""Are estimates as honest under screeners' stale policies as in one process? No broker is needed.

    SCALSTREAM_CORPORA=FOLDER python -m benchmarks.stale_policies [--topics 12] [--seeds 2]

A faultless simulated reviewer answers after each batch. Every estimate of a full window is scored.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scalstream.config.daemon import Documents
from scalstream.config.engine import Settings
from scalstream.engine.core import Engine
from scalstream.engine.host import InlineHost
from scalstream.engine.screening.arrivals import Arrival
from scalstream.engine.split.screener import Screener
from scalstream.messages import Alert, Estimate, Label, LabelRequest
from scalstream.offline.simulation.corpus import read_corpus, read_topics
from scalstream.sampling.keys import Secret
from scalstream.store.rows import Cursor, Relay
from scalstream.text.document import Document
from scalstream.transport.kafka.split.envelope import Envelope
from scalstream.transport.kafka.split.notices import Notice, NoticeDecoder, NoticeEncoder
from scalstream.transport.kafka.split.reports import Assembler, Report, records_of
from scalstream.transport.ports import Received

PARTITIONS = 4
ERA = "era"
FIGURES = ("prevalence", "recall", "precision")
_BATCH, _WINDOW, _SHARE, _NOW = 500, 30_000, 0.03, 1_800_000_000.0


class Fleet:
    """Screeners in this process. Policies and digests pass through their wire formats."""

    def __init__(self, secret: bytes, size: int) -> None:
        self.envelope, self.spent = Envelope(Secret(secret)), {}
        self.screeners = [Screener(Secret(secret), PARTITIONS, self.spent) for _ in range(size)]
        self._encoder, self._decoder = NoticeEncoder(self.envelope), NoticeDecoder(self.envelope)
        self.digests: list[tuple[bytes, bytes]] = []
        """Those that the coordinator has yet to take."""

    def refresh(self, engine: Engine, now: float) -> None:
        cursor = Cursor(source="", relay=Relay(era=ERA))
        notice = Notice(cursor, Documents(), engine.screener_policy(ERA, now))
        self.policy = self._decoder.notice(self._encoder.records(notice)).policy

    def screen(self, arrivals: Sequence[Arrival], now: float) -> list[Alert]:
        sent = []
        for place, screener in enumerate(self.screeners):
            own = [each for each in arrivals if each.partition % len(self.screeners) == place]
            screened, alerts = screener.screen(own, self.policy, now)
            self.digests += records_of(Report(ERA, screened=screened), self.envelope)
            sent += alerts
        return sent

    def deliver(self, engine: Engine, now: float) -> list[Alert]:
        """Returns the screeners' alerts that the coordinator has heard of."""
        assembler, digests, self.digests, heard = Assembler(self.envelope), self.digests, [], []
        for key, value in digests:
            if report := assembler.add(Received(value, len(value), now, 0, 0, key)):
                for screened in report.screened:
                    heard += engine.absorb(screened, ERA, now)
        return heard


def outcomes(documents, watches, seed: int, lag: int | None) -> dict[str, list[float]]:
    """`lag` is the documents between policies, or None for one process."""
    settings = Settings(
        watches=watches,
        window=_WINDOW,
        estimate_every="never",
        budget={"label_share": _SHARE, "second_opinions": False},
        review={"outstanding": 100_000},
        audit={"every": "never", "on_drift": False},
    )
    secret = b"%d" % seed
    engine, fleet = Engine(settings, secret, keep_state=False), Fleet(secret, PARTITIONS)
    host, places = InlineHost(engine), {each.id: at for at, each in enumerate(documents)}
    messages, counted = [], []
    for start in range(0, len(documents), _BATCH):
        arrivals = [
            Arrival(Document(each.id, each.text), _NOW, at, at % PARTITIONS)
            for at, each in enumerate(documents[start : start + _BATCH], start)
        ]
        if lag is None:
            engine.ingest(arrivals, _NOW)
        else:
            if not start:
                engine.preview([each.document for each in arrivals])
            if start % lag == 0:
                fleet.refresh(engine, _NOW)
            messages += fleet.screen(arrivals, _NOW)
            fleet.deliver(engine, _NOW)
            arrivals.sort(key=lambda each: each.partition)
        counted += [each.offset for each in arrivals]
        messages += (new := host.settle(_NOW).messages)
        for request in (each for each in new if isinstance(each, LabelRequest)):
            relevant = request.watch in documents[places[request.document_id]].topics
            verdict = "relevant" if relevant else "not_relevant"
            engine.label(Label(request_id=request.id, verdict=verdict), _NOW)
    return _scored(messages, [documents[at] for at in counted])


def _scored(messages, documents) -> dict[str, list[float]]:
    alerts = (each for each in messages if isinstance(each, Alert) and each.trigger == "score")
    alerted, found = {(alert.watch, alert.document_id) for alert in alerts}, defaultdict(list)
    requests = [each.watch for each in messages if isinstance(each, LabelRequest)]
    found["label share"].append(len(requests) / len(set(requests)) / len(documents))
    for estimate in messages:
        if isinstance(estimate, Estimate) and estimate.documents_seen >= _WINDOW:
            window = documents[: estimate.documents_seen][-estimate.documents :]
            relevant = np.array([estimate.watch in each.topics for each in window])
            sent = np.array([(estimate.watch, each.id) in alerted for each in window])
            truths = relevant.mean(), sent[relevant].mean(), relevant[sent].mean()
            for name, truth in zip(FIGURES, truths, strict=True):
                if interval := getattr(estimate, name):
                    found[f"{name} covered"].append(interval.low <= truth <= interval.high)
            found["recall"].append(truths[1])
            found["precision"].append(truths[2])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--topics", type=int, default=12)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    folder = Path(os.environ["SCALSTREAM_CORPORA"])
    documents = list(read_corpus(folder / "cve17.jsonl.xz"))
    watches = read_topics(folder / "cve17.topics.json")
    watches = watches[:: max(len(watches) // arguments.topics, 1)]
    for lag in (None, _BATCH, 10 * _BATCH):
        found = defaultdict(list)
        for seed in range(arguments.seeds):
            for name, values in outcomes(documents, watches, seed, lag).items():
                found[name] += values
        title = "one process" if lag is None else f"a policy every {lag:,} documents"
        figures = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in found.items())
        print(f"{title}, {len(found['recall'])} estimates: {figures}", flush=True)


if __name__ == "__main__":
    main()
