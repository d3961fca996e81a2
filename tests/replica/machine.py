"""deploy/litestream on one machine after another, with a real S3 server on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from scalstream.store.writer import Store
from scripts.daemon_process import DaemonProcess
from scripts.local_broker import free_port
from scripts.reference import ROOT

RECIPE = ROOT / "deploy" / "litestream"


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


class Bucket:
    def __init__(self, folder):
        self.folder, self._port = folder / "bucket", free_port()
        self.folder.mkdir(parents=True)
        self.environment = {
            "REPLICA_URL": f"s3://bucket/state?endpoint=http://127.0.0.1:{self._port}&region=local",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        options = f"--addr 127.0.0.1:{self._port} --auth-key test,test --config {os.devnull} -q"
        command = ["rclone", "serve", "s3", self.folder.parent, *options.split()]
        self._process = subprocess.Popen(command)
        wait_for(self._listens)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def files(self):
        return set(self.folder.rglob("*.ltx"))

    def _listens(self):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self._port)):
            return True


class Machine:
    """The config and the logs outlive its disk."""

    def __init__(self, config, bucket, command="run", litestream_config=RECIPE / "litestream.yml"):
        self.disk = config.with_name("disk")
        self.state = self.disk / "scalstream.db"
        config.write_text(f'state = "{self.state}"\n{config.read_text()}')
        self.daemon, self._litestream = DaemonProcess(config, command), None
        # The user's own settings for AWS must play no part.
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("AWS_")}
        self._environment |= bucket.environment | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "SCALSTREAM_CONFIG": str(config),
            "SCALSTREAM_STATE": str(self.state),
            "LITESTREAM_CONFIG": str(litestream_config),
        }

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def restore(self):
        return subprocess.run([RECIPE / "restore-state"], env=self._environment).returncode

    def start(self):
        """Returns once it is ready, with a time that its state had reached."""
        assert self.restore() == 0
        reached = None
        if self.state.exists():
            with closing(Store(self.state)) as store:
                reached = store.time_reached()
        self.start_litestream()
        self.daemon.start()
        self.daemon.wait_for(self.daemon.is_ready)
        return reached

    def start_litestream(self):
        self._litestream = subprocess.Popen(["litestream", "replicate"], env=self._environment)

    def stop_litestream(self):
        self._litestream.terminate()
        assert self._litestream.wait(60) == 0

    def fetch(self):
        """A copy from the replica, if it has one yet."""
        copy = self.disk.with_name("copy") / "state.db"
        shutil.rmtree(copy.parent, ignore_errors=True)
        copy.parent.mkdir()
        command = ["litestream", "restore", "-o", copy, self.state]
        failed = subprocess.run(command, env=self._environment, capture_output=True).returncode
        return None if failed else copy

    def wait_until_copied(self):
        """Until the replica is newer than this call."""
        now = time.time()

        def is_copied():
            if not (copy := self.fetch()):
                return time.sleep(1)
            with closing(Store(copy)) as store:
                return (store.time_reached() or 0) > now

        wait_for(is_copied)

    def stop(self):
        assert self.daemon.stop() == 0, self.daemon.log.read_text()[-4000:]
        self.stop_litestream()

    def kill(self):
        for process in filter(None, (self._litestream, getattr(self.daemon, "process", None))):
            process.kill()
            process.wait()

    def lose(self):
        self.kill()
        assert self.daemon.process.returncode == self._litestream.returncode == -signal.SIGKILL
        shutil.rmtree(self.disk)
