"""What the Compose file means, as Compose itself reads it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.deploy.files import DEPLOY, read_yaml
from tests.deploy.programs import program

pytestmark = pytest.mark.integration

PROFILES = pytest.mark.parametrize(("options", "guard"), [([], "guard"), (["--profile", "vllm"], "guard-vllm")])


def services(*options, **variables):
    command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", *options, "config", "--format", "json"]
    output = subprocess.check_output(command, env={"PATH": os.environ["PATH"]} | variables)
    return json.loads(output)["services"]


def test_the_default_is_the_demo_without_a_gpu():
    found = services()
    assert set(found) == {"guard", "prometheus", "grafana"}
    assert found["guard"]["environment"]["UNLEARN_GUARD_BUNDLE"] == "demo"


def test_only_the_guard_reaches_vllm():
    found = services("--profile", "vllm")
    assert set(found) == {"guard-vllm", "vllm", "prometheus", "grafana"}
    neighbours = {name for name, service in found.items() if set(service["networks"]) & set(found["vllm"]["networks"])}
    assert neighbours == {"guard-vllm", "vllm"} and "ports" not in found["vllm"]


@pytest.mark.parametrize(("profile", "guard"), [("embedded", "guard"), ("vllm", "guard-vllm")])
def test_only_the_guard_reaches_postgresql_and_only_the_guard_has_the_key(profile, guard):
    assert services("--profile", profile)[guard]["environment"]["UNLEARN_GUARD_REGISTER"] == ""
    found = services("--profile", profile, "--profile", "postgres", REGISTER_PASSWORD="p@ss/word")
    database, variables = found["postgres"], found[guard]["environment"]
    assert variables["UNLEARN_GUARD_REGISTER"] == "postgresql://guard@postgres/guard"
    assert variables["PGPASSWORD"] == database["environment"]["POSTGRES_PASSWORD"] == "p@ss/word"
    on_its_network = {name for name, service in found.items() if "register" in service["networks"]}
    assert on_its_network == {guard, "postgres", "register-init"}
    assert found[guard]["depends_on"]["register-init"]["condition"] == "service_completed_successfully"
    assert "ports" not in database and [one["type"] for one in database["volumes"]] == ["volume"]


@pytest.mark.parametrize(("variant", "holder"), [("adapter", "vllm"), ("base", "vllm-base")])
def test_the_base_model_is_served_where_no_caller_reaches_it(variant, holder, serve_variables):
    found = services("--file", DEPLOY / f"compose.recall-{variant}.yaml", "--profile", "vllm")
    base, variables = found[holder], found["guard-vllm"]["environment"]
    assert base["command"][0] == "/data/base" and "/data/base" in [one["target"] for one in base["volumes"]]
    assert list(base["networks"]) == ["model"] and "ports" not in base
    assert {name for name, one in found.items() if "model" in one["networks"]} == {"guard-vllm", "vllm", holder}
    assert set(variables) - serve_variables == {"HF_TOKEN", "PGPASSWORD"}
    if variant == "adapter":
        assert f"{variables['UNLEARN_GUARD_UPSTREAM_MODEL']}=/data/unlearned" in base["command"]
    else:
        assert variables["UNLEARN_GUARD_BASE_UPSTREAM"] == f"http://{holder}:8000/v1"


@PROFILES
def test_the_guard_is_configured_and_scraped(options, guard, serve_variables):
    service = services(*options, UNLEARN_GUARD_SHADOW="true")[guard]
    assert set(service["environment"]) - serve_variables == {"HF_TOKEN", "PGPASSWORD"}
    assert service["environment"]["UNLEARN_GUARD_SHADOW"] == "true"
    [target] = read_yaml(DEPLOY / "prometheus/prometheus.yaml")["scrape_configs"][0]["static_configs"][0]["targets"]
    assert target in [f"{name}:9000" for name in [guard, *(service["networks"]["default"] or {}).get("aliases", [])]]


@PROFILES
def test_only_the_public_port_can_leave_loopback(options, guard):
    found = services(*options, GUARD_ADDRESS="192.0.2.1")
    ports = [(name, port) for name, service in found.items() for port in service.get("ports", [])]
    assert [(name, port["target"]) for name, port in ports if port.get("host_ip") != "127.0.0.1"] == [(guard, 8000)]


def test_the_mounted_files_exist():
    found = services()
    mounts = [one for name in ("prometheus", "grafana") for one in found[name]["volumes"] if one["type"] == "bind"]
    assert mounts and [one["source"] for one in mounts if not Path(one["source"]).exists()] == []
