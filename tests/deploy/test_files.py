"""What needs no tool but promtool. on_tools.py has the rest."""

import os
import re
import shutil
import subprocess
from importlib.metadata import version

import pytest
import yaml

from scalstream.config.loading import load_config
from scripts.reference import ROOT

DEPLOY = ROOT / "deploy"
PORT = 9746


def read_yaml(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def image_environment():
    return dict(re.findall(r"([A-Z_]+)=(/\S+)", (DEPLOY / "Dockerfile").read_text()))


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
@pytest.mark.parametrize(
    "arguments",
    [
        "test rules rules.test.yml",
        "check config prometheus.yml",
        "check config --syntax-only compose/prometheus.yml",
    ],
)
def test_promtool_accepts(arguments):
    done = subprocess.run(["promtool", *arguments.split()], cwd=DEPLOY, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_every_rule_is_seen_to_fire_and_is_in_the_manual():
    names = {rule["alert"] for group in read_yaml("rules.yml")["groups"] for rule in group["rules"]}
    cases = [c for test in read_yaml("rules.test.yml")["tests"] for c in test["alert_rule_test"]]
    assert names == {case["alertname"] for case in cases if case.get("exp_alerts")}
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("operations.md", "scaling.md"))
    assert names == set(re.findall(r"`(Scalstream\w+)`", manual))


def test_compose_gives_the_daemon_what_its_config_asks_for():
    services, image = read_yaml("compose/compose.yaml")["services"], image_environment()
    config = load_config(DEPLOY / "compose" / "scalstream.toml", image)
    daemon = services["scalstream"]
    assert {entry.token.env for entry in config.http.tokens} == daemon["environment"].keys()
    mounts = {volume.split(":")[1] for volume in daemon["volumes"]}
    assert mounts == {image["SCALSTREAM_CONFIG"], str(config.state.parent)}
    (server,) = config.kafka.bootstrap_servers
    assert server in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"--topic {config.kafka.topics.documents} " in services["create-topic"]["command"]
    assert config.http.port == PORT
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for source in (volume.split(":")[0] for volume in service.get("volumes", ())):
            assert not source.startswith(".") or (DEPLOY / "compose" / source).is_file()


def test_the_pod_mounts_what_its_config_and_image_ask_for():
    image = image_environment()
    config = load_config(DEPLOY / "kubernetes" / "scalstream.toml", image)
    pod = read_yaml("kubernetes/statefulset.yaml")["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    needed = [
        *(str(entry.token.file) for entry in config.http.tokens),
        *(image[name] for name in ("SCALSTREAM_CONFIG", "SCALSTREAM_STATE", "NUMBA_CACHE_DIR")),
    ]
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    assert mounts == {path.rpartition("/")[0] for path in needed}
    assert container["ports"][0]["containerPort"] == config.http.port == PORT
    assert f"USER {pod['securityContext']['runAsUser']}:" in (DEPLOY / "Dockerfile").read_text()
    tag = read_yaml("kubernetes/kustomization.yaml")["images"][0]["newTag"]
    assert tag == version("scalstream")


def test_a_screener_mounts_its_secrets_and_has_no_token_but_the_viewers():
    pod = read_yaml("kubernetes-split/screeners.yaml")["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    environment = image_environment() | {each["name"]: each["value"] for each in container["env"]}
    config = load_config(DEPLOY / "kubernetes" / "scalstream.toml", environment)
    (entry,) = config.http.tokens
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    secrets = {
        f"{mount['mountPath']}/{item['path']}"
        for mount in container["volumeMounts"]
        if (secret := volumes[mount["name"]].get("secret"))
        for item in secret["items"]
    }
    assert (entry.role, secrets) == ("viewer", {str(entry.token.file), str(config.secret.file)})
    assert container["ports"][0]["containerPort"] == config.http.port
    labels = pod["metadata"]["labels"]
    assert labels == read_yaml("kubernetes-split/service.yaml")["spec"]["selector"]
    assert labels != read_yaml("kubernetes/service.yaml")["spec"]["selector"]


@pytest.mark.parametrize(
    ("release", "is_safe"),
    [("v0.3.14", False), ("v0.5.9", False), ("0.5.10", False), ("v0.5.18", True), ("0.6.0", True)],
)
def test_the_recipe_refuses_an_old_litestream_even_with_a_state_file(tmp_path, release, is_safe):
    program, state = tmp_path / "litestream", tmp_path / "state.db"
    program.write_text(f"#!/bin/sh\necho {release}\n")
    program.chmod(0o755)
    state.touch()
    environment = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "SCALSTREAM_STATE": str(state),
        "REPLICA_URL": (tmp_path / "replica").as_uri(),
    }
    done = subprocess.run(DEPLOY / "litestream/restore-state", env=environment, capture_output=True)
    assert (done.returncode == 0) == is_safe
    assert (b"Install 0.5.18 or later" in done.stderr) != is_safe
