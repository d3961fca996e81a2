"""A real PostgreSQL, and Debezium in Kafka Connect, both on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from scripts.local_broker import Broker, fetch_jars, free_port

POM = Path(__file__).parent / "debezium" / "pom.xml"
WORKER = """\
bootstrap.servers={address}
listeners=http://127.0.0.1:{port}
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename={folder}/offsets
plugin.path={folder}/plugins
plugin.discovery=service_load
"""
CONNECTOR = """\
name=changes
connector.class=io.debezium.connector.postgresql.PostgresConnector
plugin.name=pgoutput
database.hostname=127.0.0.1
database.port={port}
database.user=postgres
database.password=unused
database.dbname=postgres
topic.prefix={prefix}
topic.creation.default.partitions=2
topic.creation.default.replication.factor=1
"""


def postgres_programs() -> Path | None:
    """Debian keeps them off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres() -> Iterator[tuple[int, Callable[[str], str]]]:
    """Its port, and a function that runs SQL."""
    programs, port = postgres_programs(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name: str, *arguments: str) -> str:
            command = [programs / name, *arguments]
            return subprocess.check_output(command, cwd=folder, user=user, text=True, timeout=120)

        run("initdb", "-D", "data", "-U", "postgres", "--auth=trust", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c wal_level=logical"
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)
        try:
            login = ["-h", "127.0.0.1", "-p", str(port), "-U", "postgres", "-At"]
            yield port, lambda sql: run("psql", *login, "-c", sql).strip()
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


@contextmanager
def debezium(
    broker: Broker, folder: Path, prefix: str, port: int, sql: Callable[[str], str]
) -> Iterator[None]:
    """Once it has taken its snapshot and follows the log. Topics are `prefix.public.TABLE`."""
    shutil.copytree(fetch_jars(POM, "debezium"), folder / "plugins" / "debezium")
    worker = WORKER.format(address=broker.address, port=free_port(), folder=folder)
    (folder / "worker.properties").write_text(worker)
    (folder / "connector.properties").write_text(CONNECTOR.format(port=port, prefix=prefix))
    main, log = "org.apache.kafka.connect.cli.ConnectStandalone", folder / "connect.log"
    command = broker.java(main, "worker.properties", "connector.properties")
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 240
        while sql("SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'") == "0":
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Debezium did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield
    finally:
        process.kill()
        process.wait()
