"""Answer label requests from Kafka at a terminal. Put your own tool in the place of `ask`.

python examples/kafka_reviewer.py localhost:9092 "night shift"
"""

import json
import sys
from datetime import UTC, datetime

from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

VERDICTS = {"y": "relevant", "n": "not_relevant", "s": "skip"}


def ask(request: dict) -> str:
    # As a repr, so that a document cannot send the terminal an escape.
    print(f"\n{request['guidance']!r}\n{request['text']!r}")
    while (key := input("Relevant? [y]es, [n]o, [s]kip: ").strip().lower()) not in VERDICTS:
        pass
    return VERDICTS[key]


def review(
    servers: str,
    reviewer: str,
    requests: str = "scalstream.label-requests",
    labels: str = "scalstream.labels",
) -> None:
    producer = KafkaProducer(bootstrap_servers=servers)
    consumer = KafkaConsumer(
        requests,
        bootstrap_servers=servers,
        group_id="scalstream-reviewers",
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        # People are slow. They get one request at a time, in the order it was published.
        max_poll_records=1,
        max_poll_interval_ms=3_600_000,
    )
    try:
        for record in consumer:
            request = json.loads(record.value)
            if datetime.fromisoformat(request["expires_at"]) > datetime.now(UTC):
                label = {"request_id": request["id"], "verdict": ask(request), "reviewer": reviewer}
                producer.send(labels, json.dumps(label).encode()).get(timeout=60)
            # Only now, so that a crash repeats a question and never loses one.
            partition = TopicPartition(record.topic, record.partition)
            consumer.commit({partition: OffsetAndMetadata(record.offset + 1, "", -1)})
    except (EOFError, KeyboardInterrupt):
        pass
    finally:
        consumer.close()
        producer.close()


if __name__ == "__main__":
    review(*sys.argv[1:])
