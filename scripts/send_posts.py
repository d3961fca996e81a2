"""Send the demo's synthetic posts to a Kafka topic, to have a stream to try things on.

python -m scripts.send_posts [--bootstrap-servers 127.0.0.1:9092] [--topic documents]
"""

import argparse
import json
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import islice

from kafka import KafkaProducer
from kafka.errors import KafkaError

from scalstream.offline.simulation.corpus import LabelledDocument
from scalstream.offline.simulation.synthetic import synthetic_posts

HISTORY = 5000


def send(producer: KafkaProducer, topic: str, posts: Iterable[LabelledDocument]) -> None:
    records = (json.dumps({"id": post.id, "text": post.text}).encode() for post in posts)
    for sent in [producer.send(topic, record) for record in records]:
        sent.get(timeout=60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
    parser.add_argument("--topic", default="documents")
    parser.add_argument("--per-second", type=int, default=10)
    options = parser.parse_args()
    posts = synthetic_posts()
    try:
        producer = KafkaProducer(bootstrap_servers=options.bootstrap_servers, max_block_ms=10_000)
        with suppress(KeyboardInterrupt), closing(producer):
            send(producer, options.topic, islice(posts, HISTORY))
            print(f"Sent {HISTORY:,} synthetic posts. More follow until Ctrl-C.", flush=True)
            while True:
                time.sleep(1)
                send(producer, options.topic, islice(posts, options.per_second))
    except KafkaError as error:
        sys.exit(f"cannot send to {options.topic} at {options.bootstrap_servers}: {error}")


if __name__ == "__main__":
    main()
