"""A labelled corpus through a real broker and the daemon, with a SIGKILL in the middle of an audit.

    SCALSTREAM_CORPORA=FOLDER python -m benchmarks.end_to_end

A separate process plays a faultless reviewer on the label-request topic. At the end, the figures
from /metrics are printed beside the truth.
"""

import argparse
import json
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from scalstream.offline.simulation.corpus import LabelledDocument, read_corpus, read_topics
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import Broker

PARTITIONS = 4
# The producer waits for the reviewer after so many documents.
BURST = 500
TOPICS = ("documents", "labels", "alerts", "label_requests", "estimates", "dead_letters")
SPLIT_TOPICS = ("policies", "digests")


@dataclass
class Outcome:
    metrics: dict[tuple[str, ...], float]
    messages: dict[str, list[dict]]
    """By topic, repeats included."""
    killed_at_progress: float
    """The share of the audit's rounds that were done."""
    documents_before_audit: int


def read_topic(address: str, topic: str) -> list[dict]:
    consumer = KafkaConsumer(bootstrap_servers=address, isolation_level="read_committed")
    with closing(consumer):
        parts = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(parts)
        consumer.seek_to_beginning()
        ends, found = consumer.end_offsets(parts), []
        while any(consumer.position(part) < ends[part] for part in parts):
            found += [json.loads(r.value) for rs in consumer.poll(500).values() for r in rs]
        return found


def review(address: str, prefix: str, truth: dict[str, frozenset[str]]) -> None:
    consumer = KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest")
    consumer.assign([TopicPartition(f"{prefix}.label_requests", 0)])
    producer = KafkaProducer(bootstrap_servers=address, linger_ms=5)
    while multiprocessing.parent_process().is_alive():
        for records in consumer.poll(500).values():
            for request in (json.loads(record.value) for record in records):
                relevant = request["watch"] in truth[request["document_id"]]
                verdict = "relevant" if relevant else "not_relevant"
                label = {"request_id": request["id"], "verdict": verdict}
                producer.send(f"{prefix}.labels", json.dumps(label).encode())


def write_config(path: Path, address: str, prefix: str, queries: dict[str, str], top: str) -> Path:
    watches = "".join(
        f"[[watches]]\nname = {json.dumps(name)}\nquery = {json.dumps(query)}\n"
        for name, query in queries.items()
    )
    topics = "".join(f'topics.{name} = "{prefix}.{name}"\n' for name in TOPICS + SPLIT_TOPICS)
    kafka = f'[kafka]\nbootstrap_servers = "{address}"\ngroup = "{prefix}"\n{topics}'
    path.write_text(f"http.port = 0\n{top}\n{watches}{kafka}")
    return path


def run_scenario(
    broker: Broker,
    folder: Path,
    documents: Sequence[LabelledDocument],
    queries: dict[str, str],
    *,
    window: int,
    label_share: float,
    subsample: int,
    prefix: str = "scalstream",
) -> Outcome:
    """The first watch is audited after six tenths of the documents."""
    settings = (
        f"window = {window}\nbudget.label_share = {label_share}\nbudget.second_opinions = false\n"
        f'audit = {{every = "never", on_drift = false, subsample = {subsample}}}'
    )
    config = write_config(folder / "scalstream.toml", broker.address, prefix, queries, settings)
    broker.create_topic(f"{prefix}.documents", PARTITIONS)
    audited, before_audit = next(iter(queries)), len(documents) * 6 // 10
    truth = {document.id: document.topics for document in documents}
    reviewer = multiprocessing.get_context("spawn").Process(
        target=review, args=(broker.address, prefix, truth)
    )
    producer = KafkaProducer(bootstrap_servers=broker.address, linger_ms=5)

    def send(start: int, end: int) -> None:
        for number, document in enumerate(documents[start:end], start):
            body = json.dumps({"id": document.id, "text": document.text}).encode()
            producer.send(f"{prefix}.documents", body, partition=number % PARTITIONS)
        producer.flush()

    def has_caught_up(sent: int, most_pending: float) -> bool:
        metrics = daemon.metrics()
        pending = sum(metrics["labels_pending", name] for name in queries)
        return metrics["documents_total",] >= sent and pending <= most_pending

    def send_paced(start: int, end: int) -> None:
        in_flight = 2 * BURST * label_share * len(queries) + subsample
        for first in range(start, end, BURST):
            send(first, min(first + BURST, end))
            daemon.wait_for(lambda first=first: has_caught_up(first + 1, in_flight))

    with closing(producer), DaemonProcess(config) as daemon:
        daemon.wait_for(daemon.is_ready)
        reviewer.start()
        try:
            send_paced(0, before_audit)
            daemon.wait_for(lambda: has_caught_up(before_audit, 0))
            daemon.request("POST", "/api/v1/audits", json={"watch": audited}).raise_for_status()
            daemon.wait_for(lambda: daemon.metric("audit_progress_ratio", audited) > 0)
            # With the reviewer frozen, the audit cannot end before the kill.
            os.kill(reviewer.pid, signal.SIGSTOP)
            resume_at = before_audit + BURST
            progress = daemon.metric("audit_progress_ratio", audited)
            send(before_audit, resume_at)
            daemon.stop(signal.SIGKILL)
            os.kill(reviewer.pid, signal.SIGCONT)
            daemon.start()
            send_paced(resume_at, len(documents))
            daemon.wait_for(lambda: daemon.metric("audits_completed_total", audited), 600)
            daemon.wait_for(lambda: has_caught_up(len(documents), 0))
            idle = [("jobs_pending",), ("unsent_messages",)]
            daemon.wait_for(lambda: not any(map(daemon.metrics().get, idle)))
            metrics = daemon.metrics()
            if daemon.stop():
                raise RuntimeError(f"the daemon did not stop cleanly:\n{daemon.log.read_text()}")
        finally:
            reviewer.kill()
            reviewer.join()
    messages = {name: read_topic(broker.address, f"{prefix}.{name}") for name in TOPICS[1:]}
    return Outcome(metrics, messages, progress, before_audit)


def true_figures(
    documents: Sequence[LabelledDocument], watch: str, alerts: list[dict]
) -> dict[str, float]:
    alerted = {a["document_id"] for a in alerts if a["watch"] == watch and a["trigger"] == "score"}
    relevant = [document.id in alerted for document in documents if watch in document.topics]
    return {
        "prevalence": len(relevant) / len(documents),
        "recall": sum(relevant) / max(len(relevant), 1),
        "precision": sum(relevant) / max(sum(document.id in alerted for document in documents), 1),
    }


def report(outcome: Outcome, documents: Sequence[LabelledDocument], watches: list[str]) -> None:
    metrics, messages = outcome.metrics, outcome.messages

    def row(watch: str, kind: str, figure: str, truth: float) -> None:
        labels = (watch,) if figure == "live_recall" else (kind, watch)
        value, low, high = (
            metrics[f"{figure}{end}_ratio", *labels] for end in ("", "_lower", "_upper")
        )
        print(f"{watch:9} {kind:7} {figure:12} {value:.4f} ({low:.4f} to {high:.4f})  {truth:.4f}")

    print(f"{'watch':9} {'kind':7} {'figure':12} {'/metrics':25}  truth")
    scraped = {
        (e["watch"], e["kind"]): e
        for e in messages["estimates"]
        if datetime.fromisoformat(e["time"]).timestamp()
        == metrics["estimate_timestamp_seconds", e["kind"], e["watch"]]
    }
    # Partitions are read side by side, so the window's edges are true to within a burst.
    for (watch, kind), last in scraped.items():
        if kind == "stream":
            end = last["documents_seen"]
            described = documents[end - last["documents"] : end]
            print(f"{watch}: the last {len(described):,} of {end:,} documents")
            for figure, truth in true_figures(described, watch, messages["alerts"]).items():
                row(watch, kind, figure, truth)
        else:
            end = outcome.documents_before_audit
            truths = true_figures(
                documents[end - last["documents"] : end], watch, messages["alerts"]
            )
            row(watch, kind, "prevalence", truths["prevalence"])
            row(watch, kind, "live_recall", truths["recall"])
    print(f"\nSIGKILL with {outcome.killed_at_progress:.0%} of the audit's rounds done.")
    print(f"Documents: {len(documents):,} sent, {metrics['documents_total',]:,.0f} counted.")
    for name, metric in (("alerts", "alerts_total"), ("label_requests", "labels_requested_total")):
        raised = sum(value for key, value in metrics.items() if key[0] == metric)
        distinct = len({message["id"] for message in messages[name]})
        print(
            f"{name}: {raised:,.0f} raised, {distinct:,} distinct of {len(messages[name]):,} sent."
        )
    answered = len({label["request_id"] for label in messages["labels"]})
    received = sum(metrics["labels_received_total", watch] for watch in watches)
    print(f"Labels: {answered:,} sent, {received:,.0f} counted.")
    print(f"Dead letters: {len(messages['dead_letters'])}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    corpora = os.environ.get("SCALSTREAM_CORPORA")
    parser.add_argument("--corpora", type=Path, default=corpora, required=not corpora)
    parser.add_argument("--corpus", default="cve17")
    parser.add_argument("--watches", nargs="+", default=["CWE-89", "CWE-79", "CWE-434"])
    parser.add_argument("--window", type=int, default=30_000)
    parser.add_argument("--label-share", type=float, default=0.03)
    arguments = parser.parse_args()
    documents = list(read_corpus(arguments.corpora / f"{arguments.corpus}.jsonl.xz"))
    topics = read_topics(arguments.corpora / f"{arguments.corpus}.topics.json")
    known = {topic.name: topic.query for topic in topics}
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        outcome = run_scenario(
            broker,
            Path(folder),
            documents,
            {name: known[name] for name in arguments.watches},
            window=arguments.window,
            label_share=arguments.label_share,
            subsample=30,
        )
    report(outcome, documents, arguments.watches)
    print(f"Took {time.monotonic() - started:.0f} s, paced.")


if __name__ == "__main__":
    main()
