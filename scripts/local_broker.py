"""A real, single-node Apache Kafka on loopback, fetched by Maven. The tests use it too.

python -m scripts.local_broker [--port 9092] [--topic documents]
"""

import argparse
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock
from kafka import KafkaAdminClient

from scripts import broker_security

POM = Path(__file__).parent / "broker" / "pom.xml"
CACHE = Path(__file__).parent.parent / ".cache"
# Any 16 bytes in base64 will do.
CLUSTER_ID = "c2NhbHN0cmVhbS1sb2NhbA"
PROPERTIES = """\
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners={listeners}
listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT
log.dirs=data
auto.create.topics.enable=false
default.replication.factor={copies}
min.insync.replicas={in_sync}
offsets.topic.replication.factor={copies}
offsets.topic.num.partitions=1
transaction.state.log.replication.factor={copies}
transaction.state.log.min.isr={in_sync}
transaction.state.log.num.partitions=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
log.cleaner.dedupe.buffer.size=4194304
"""


def missing_tools() -> str | None:
    """Why no broker can run here, or None."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    if missing:
        return f"a local Kafka needs Java 17 or later and Maven; not found: {', '.join(missing)}"
    return None


def fetch_jars(pom: Path = POM, name: str = "kafka") -> Path:
    jars = CACHE / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / "kafka.lock"):
        if not jars.exists():
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", "-f", pom, *goal], check=True)
            partial.rename(jars)
    return jars


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def free_port() -> int:
    return free_ports(1)[0]


class Broker:
    """Keeps its data in `folder`, so it can be stopped and started again.

    `secure` adds the listeners of `broker_security`, whose certificates go in `folder` too.
    In a cluster it is the `node`-th, counted from 0, of those with these `controller_ports`.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        secure: bool = False,
        node: int = 0,
        controller_ports: Sequence[int] = (),
    ) -> None:
        protocols = {"PLAINTEXT": "PLAINTEXT"} | (broker_security.PROTOCOLS if secure else {})
        controller_port, *ports = free_ports(1 + len(protocols))
        controller_ports = controller_ports or [controller_port]
        self.folder, self.port = folder, port or ports[0]
        self.addresses = {
            name: f"127.0.0.1:{number}"
            for name, number in zip(protocols, [self.port, *ports[1:]], strict=True)
        }
        self.address = self.addresses["PLAINTEXT"]
        self.process: subprocess.Popen | None = None
        self._jars = fetch_jars()
        self._flags = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        properties = PROPERTIES.format(
            node=node + 1,
            voters=",".join(f"{n}@127.0.0.1:{at}" for n, at in enumerate(controller_ports, 1)),
            copies=len(controller_ports),
            in_sync=len(controller_ports) // 2 + 1,
            controller_port=controller_ports[node],
            listeners=",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            protocols=",".join(f"{name}:{protocol}" for name, protocol in protocols.items()),
        )
        arguments = ["format", "-t", CLUSTER_ID, "-c", "server.properties"]
        if secure:
            broker_security.write_certificates(folder)
            keys = broker_security.write_token_keys(folder)
            properties += f"{broker_security.PROPERTIES}sasl.oauthbearer.jwks.endpoint.url={keys}\n"
            self._flags.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}")
            arguments += broker_security.format_arguments()
        (folder / "server.properties").write_text(properties)
        self.tool("kafka.tools.StorageTool", *arguments)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def tool(self, main_class: str, *arguments: str, stdin: str = "") -> str:
        """Run one of Kafka's own command-line tools, and return what it prints."""
        command = self.java(main_class, *arguments)
        done = subprocess.run(
            command, cwd=self.folder, input=stdin, capture_output=True, text=True, timeout=120
        )
        if done.returncode:
            raise RuntimeError(f"{main_class} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def start(self) -> None:
        if self._is_listening():
            raise RuntimeError(f"something already listens on {self.address}")
        log = self.folder / "broker.log"
        with log.open("ab") as output:
            command = self.java("kafka.Kafka", "server.properties")
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + 120
            while not self._is_listening():
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"Kafka did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.2)
            self.admin().close()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=60_000)

    def create_topic(self, name: str, partitions: int = 1, **configs: str) -> None:
        with closing(self.admin()) as admin:
            topic = {"num_partitions": partitions, "replication_factor": -1, "configs": configs}
            admin.create_topics({name: topic}, wait_for_metadata=True)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def java(self, main_class: str, *arguments: str) -> list[str]:
        small = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return ["java", *small, *self._flags, "-cp", f"{self._jars}/*", main_class, *arguments]


@contextmanager
def three_brokers(folder: Path) -> Iterator[list[Broker]]:
    """A cluster in which each topic has three copies, and any one broker may stop."""
    ports, brokers = free_ports(6), []
    for node in range(3):
        (own := folder / f"broker-{node}").mkdir()
        brokers.append(Broker(own, ports[3 + node], node=node, controller_ports=ports[:3]))
    try:
        with ThreadPoolExecutor(3) as threads:  # none listens until two are up
            list(threads.map(Broker.start, brokers))
        yield brokers
    finally:
        for broker in brokers:
            broker.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until interrupted.")
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--topic", default="documents", help="a topic to create")
    arguments = parser.parse_args()
    if reason := missing_tools():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            Broker(Path(folder), arguments.port) as broker,
        ):
            broker.create_topic(arguments.topic, partitions=3)
            print(f"Kafka listens on {broker.address}, with the topic {arguments.topic}.")
            print("Ctrl-C stops it and deletes its data.", flush=True)
            sys.exit(broker.process.wait())
    except KeyboardInterrupt:
        pass
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
