"""deploy/ against its own tools, and the installed package away from the checkout.

`make test-deploy` runs it. A test is skipped if its tool is not on the PATH.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from scripts.local_broker import free_port, free_ports
from scripts.reference import ROOT
from tests.daemon.synthetic import documents, lines
from tests.daemon.test_on_files import write_config

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
# Root may write anywhere, unless it gives up that right.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"needs {tools}")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@contextmanager
def started(*command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until_it_succeeds(*command):
    deadline = time.monotonic() + 120
    while subprocess.run(command, capture_output=True).returncode:
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(1)


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The Dockerfile's build stage, with its paths moved into a folder."""
    root = tmp_path_factory.mktemp("image")
    (root / "src").mkdir()
    for *sources, target in map(str.split, instructions("COPY")[:2]):
        run("cp", "-r", *sources, f"{root}{target}", cwd=ROOT)
    build = re.sub(r"(?<= )/", f"{root}/", instructions("RUN")[0])
    run("sh", "-c", build.replace("python", shlex.quote(sys.executable), 1))
    shutil.rmtree(root / "src")
    return root / "opt" / "scalstream"


@contextmanager
def read_only(folder):
    run("chmod", "-R", "a-w", folder)
    try:
        yield
    finally:
        run("chmod", "-R", "u+w", folder)


def test_the_images_commands_work_from_a_read_only_install(installed, tmp_path):
    port, config = free_port(), write_config(tmp_path, "files.follow = true")
    (tmp_path / "posts.jsonl").write_text(lines(documents(500)))
    # Not even a home to write in, nor the image's folder for compiled code.
    environment = {
        "PATH": f"{installed}/bin:/usr/bin:/bin",
        "HOME": str(installed),
        "SCALSTREAM_CONFIG": str(config),
        "SCALSTREAM_HTTP__PORT": str(port),
    }
    command = json.loads(instructions("ENTRYPOINT")[0]) + json.loads(instructions("CMD")[0])
    python, *check = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])
    health = [installed / "bin" / python, *(part.replace("9746", str(port)) for part in check)]
    assert subprocess.run(health, capture_output=True).returncode
    with (
        read_only(installed),
        started(*UNPRIVILEGED, *command, env=environment, cwd=tmp_path) as daemon,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        wait_until_it_succeeds(*health)
        wait_until_it_succeeds("test", "-s", tmp_path / "out" / "estimates.jsonl")
        for page in ("/", "/review"):
            assets = re.findall(r'(?:src|href)="([^"#]*static[^"]*)"', client.get(page).text)
            assert assets
            assert all(client.get(asset).is_success for asset in assets)
        run(*UNPRIVILEGED, "scalstream", "doctor", env=environment, cwd=tmp_path)
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(60) == 0


def test_the_last_commit_installs_from_a_git_url(installed, tmp_path):
    pip = installed / "bin" / "pip"
    run(pip, "install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    assert run(installed / "bin" / "scalstream", "demo", cwd=tmp_path).stdout


@needs("systemd-analyze")
def test_systemd_accepts_the_unit(installed, tmp_path):
    unit = (DEPLOY / "scalstream.service").read_text().replace("/opt/scalstream", str(installed))
    (tmp_path / "scalstream.service").write_text(unit)
    assert (
        "scalstream" not in run("systemd-analyze", "verify", tmp_path / "scalstream.service").stderr
    )


@needs("systemd-analyze")
def test_systemd_accepts_the_unit_for_litestream(tmp_path):
    unit = (DEPLOY / "litestream" / "scalstream-replica.service").read_text()
    path = tmp_path / "scalstream-replica.service"
    path.write_text(unit.replace("/opt/scalstream/bin/", f"{DEPLOY}/litestream/"))
    assert "scalstream" not in run("systemd-analyze", "verify", path).stderr


@needs("kubectl")
def test_litestream_joins_the_pod_after_the_restore_and_shares_its_state():
    built = yaml.safe_load_all(run("kubectl", "kustomize", DEPLOY / "litestream").stdout)
    (pod,) = (each["spec"]["template"]["spec"] for each in built if each["kind"] == "StatefulSet")
    assert [each["name"] for each in pod["initContainers"]] == ["restore-state", "litestream"]
    (daemon,) = pod["containers"]
    for container in pod["initContainers"]:
        assert all(mount in daemon["volumeMounts"] for mount in container["volumeMounts"])
        assert "state" in [mount["name"] for mount in container["volumeMounts"]]


@needs("docker-compose")
def test_compose_accepts_its_file_and_insists_on_secrets():
    command = ["docker-compose", "-f", DEPLOY / "compose" / "compose.yaml", "config"]
    secrets = dict.fromkeys(["ADMIN_TOKEN", "VIEWER_TOKEN", "GRAFANA_PASSWORD"], "x")
    assert not run(*command, env=os.environ | secrets).stderr
    blank = os.environ | dict.fromkeys(secrets, "")
    assert subprocess.run(command, env=blank, capture_output=True).returncode


@needs("etcd", "kube-apiserver", "kubectl", "openssl")
def test_a_real_api_server_admits_both_forms_as_restricted_and_the_moves(tmp_path):
    """It has no node, so no pod runs."""
    client, peer, port = (f"127.0.0.1:{number}" for number in free_ports(3))
    run("openssl", "genrsa", "-out", "accounts.key", cwd=tmp_path)
    (tmp_path / "tokens.csv").write_text("test-token,tester,1,system:masters\n")
    etcd = f"""etcd --data-dir etcd --log-level error
        --listen-client-urls http://{client} --advertise-client-urls http://{client}
        --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer}
        --initial-cluster default=http://{peer}"""
    server = f"""kube-apiserver --etcd-servers http://{client} --cert-dir . --bind-address 127.0.0.1
        --secure-port {port.partition(":")[2]} --advertise-address 127.0.0.1
        --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24
        --token-auth-file tokens.csv --authorization-mode RBAC --service-account-issuer test
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"""
    kubectl = f"""kubectl --kubeconfig {os.devnull} --cache-dir {tmp_path} --server https://{port}
        --certificate-authority {tmp_path}/apiserver.crt --token test-token""".split()

    def apply(folder):
        """Returns how many objects are new, and each workload's pod."""
        applied = run(*kubectl, "apply", "--validate=strict", "-k", DEPLOY / folder)
        assert not applied.stderr
        found = json.loads(run(*kubectl, "get", "statefulsets,deployments", "-o", "json").stdout)
        pods = [item["spec"]["template"]["spec"] for item in found["items"]]
        return applied.stdout.count("created"), pods

    with ExitStack() as stack, (tmp_path / "log").open("w") as log:
        for command in (etcd, server):
            stack.enter_context(started(*command.split(), cwd=tmp_path, stderr=log))
        wait_until_it_succeeds(*kubectl, "get", "namespace", "default")
        run(*kubectl, "label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
        created, (single,) = apply("kubernetes")
        added, pods = apply("kubernetes-split")
        run(*kubectl, "delete", "deployment,service", "scalstream-screeners")
        assert apply("kubernetes") == (0, [single])
    assert (created, added) == (3, 2)
    assert [pod["containers"][0]["args"] for pod in pods] == [["coordinate"], ["screen"]]
    for pod in pods:
        assert pod["containers"][0]["image"] == single["containers"][0]["image"]
        assert pod["volumes"][0] == single["volumes"][0]  # the config, with its hash
