"""What the rendered chart means. .ci/check-deploy checks it against Kubernetes' schemas."""

import os
import re
import subprocess

import pytest
import yaml

from serving.config import Config
from tests.deploy.files import ALERTS, CHART, DASHBOARD, alerts, read_yaml
from tests.deploy.programs import program

pytestmark = pytest.mark.integration


def helm(values, release="main"):
    command = [program("helm"), "template", release, CHART, "--set", "image.repository=guard", "--values", "-"]
    env = os.environ | {"KUBECONFIG": os.devnull}
    return subprocess.run(command, input=yaml.safe_dump(values), env=env, capture_output=True, text=True)


def render(release="main", **values):
    """Objects by kind and component."""
    result = helm(values, release)
    assert result.returncode == 0, result.stderr
    objects = filter(None, yaml.safe_load_all(result.stdout))
    return {(one["kind"], one["metadata"]["labels"]["app.kubernetes.io/component"]): one for one in objects}


def pod(objects, component):
    return objects["Deployment", component]["spec"]["template"]


def selects(selector, target):
    return selector["matchLabels"].items() <= target["metadata"]["labels"].items()


def environment(objects):
    return {
        one["name"]: one.get("value", one.get("valueFrom"))
        for one in pod(objects, "guard")["spec"]["containers"][0]["env"]
    }


@pytest.fixture(scope="module")
def default():
    return render()


def test_only_this_releases_guard_reaches_vllm(default):
    policy = default["NetworkPolicy", "vllm"]["spec"]
    [rule] = policy["ingress"]
    [peer] = rule["from"]
    assert selects(policy["podSelector"], pod(default, "vllm"))
    assert list(peer) == ["podSelector"] and selects(peer["podSelector"], pod(default, "guard"))
    assert not selects(peer["podSelector"], pod(render("other"), "guard"))
    assert not selects(default["NetworkPolicy", "guard"]["spec"]["podSelector"], pod(default, "vllm"))


def test_callers_reach_the_guard_and_the_guard_reaches_vllm(default):
    for service, component in {"guard": "guard", "admin": "guard", "vllm": "vllm"}.items():
        selector = {"matchLabels": default["Service", service]["spec"]["selector"]}
        assert [one for one in ("guard", "vllm") if selects(selector, pod(default, one))] == [component]
    vllm = default["Service", "vllm"]
    url = f"http://{vllm['metadata']['name']}:{vllm['spec']['ports'][0]['port']}/v1"
    assert environment(default)["UNLEARN_GUARD_UPSTREAM"] == url


def test_a_second_vllm_holds_the_base_model_for_the_guard_alone():
    objects = render(vllm={"base": {"model": "original"}})
    policy, service = objects["NetworkPolicy", "base"]["spec"], objects["Service", "base"]
    assert selects(policy["podSelector"], pod(objects, "base"))
    assert policy["ingress"] == objects["NetworkPolicy", "vllm"]["spec"]["ingress"]
    assert not selects({"matchLabels": objects["Service", "vllm"]["spec"]["selector"]}, pod(objects, "base"))
    assert pod(objects, "base")["spec"]["containers"][0]["args"][0] == "/data/original"
    assert environment(objects)["UNLEARN_GUARD_BASE_UPSTREAM"] == f"http://{service['metadata']['name']}:8000/v1"


def test_an_adapter_shares_a_vllm_with_its_base_and_is_the_one_that_is_served():
    objects = render(vllm={"base": {"model": "original", "adapter": True}})
    [vllm] = pod(objects, "vllm")["spec"]["containers"]
    assert ("Deployment", "base") not in objects and vllm["args"][0] == "/data/original"
    assert f"--lora-modules={environment(objects)['UNLEARN_GUARD_UPSTREAM_MODEL']}=/data/unlearned" in vllm["args"]
    assert {"/data/original", "/data/unlearned"} < {one["mountPath"] for one in vllm["volumeMounts"]}


def test_no_admin_peers_closes_the_admin_port():
    policy = render(networkPolicy={"adminFrom": []})["NetworkPolicy", "guard"]["spec"]
    assert [rule["ports"] for rule in policy["ingress"]] == [[{"port": 8000}]]


def test_a_load_balancer_exposes_only_the_public_port():
    services = [one["spec"] for (kind, _), one in render(service={"type": "LoadBalancer"}).items() if kind == "Service"]
    assert [port["name"] for one in services if one["type"] != "ClusterIP" for port in one["ports"]] == ["public"]


def test_options_become_variables_that_serve_reads(serve_variables):
    secret, options = {"name": "keys", "key": "api"}, {"shadow": True, "max-body-bytes": 16777216, "refusal": 'No: "x"'}
    found = environment(render(guard={"options": options, "secretOptions": {"api-key": secret}}))
    assert set(found) - serve_variables == {"OMP_NUM_THREADS"}
    assert found["UNLEARN_GUARD_SHADOW"] == "true"
    assert found["UNLEARN_GUARD_MAX_BODY_BYTES"] == "16777216"
    assert found["UNLEARN_GUARD_REFUSAL"] == 'No: "x"'
    assert found["UNLEARN_GUARD_API_KEY"] == {"secretKeyRef": secret}


def test_the_registers_url_and_key_come_from_its_secret(serve_variables):
    objects = render(register={"existingSecret": "erasure"})
    found, spec = environment(objects), pod(objects, "guard")["spec"]
    assert set(found) - serve_variables == {"OMP_NUM_THREADS"}
    assert found["UNLEARN_GUARD_REGISTER"] == {"secretKeyRef": {"name": "erasure", "key": "url"}}
    [volume] = [one for one in spec["volumes"] if one.get("secret", {}).get("secretName") == "erasure"]
    [mount] = [one for one in spec["containers"][0]["volumeMounts"] if one["name"] == volume["name"]]
    assert found["UNLEARN_GUARD_REGISTER_KEY_FILE"] == f"{mount['mountPath']}/{volume['secret']['items'][0]['path']}"


def test_a_pod_has_time_to_drain(default):
    spec = pod(default, "guard")["spec"]
    pause = int(spec["containers"][0]["lifecycle"]["preStop"]["exec"]["command"][-1])
    assert spec["terminationGracePeriodSeconds"] > pause + Config().drain_seconds


def test_an_upgrade_does_not_reset_the_autoscaler(default):
    assert "replicas" not in default["Deployment", "guard"]["spec"]
    assert render(autoscaling={"enabled": False})["Deployment", "guard"]["spec"]["replicas"] == 2


def test_monitoring_is_the_shared_files_and_finds_the_admin_port(default):
    assert default["PrometheusRule", "monitoring"]["spec"] == read_yaml(ALERTS)
    assert default["ConfigMap", "monitoring"]["data"]["unlearn-guard.json"].strip() == DASHBOARD.read_text().strip()
    monitor = default["ServiceMonitor", "monitoring"]["spec"]
    [service] = [one for (kind, _), one in default.items() if kind == "Service" and selects(monitor["selector"], one)]
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"] == "admin"


@pytest.mark.parametrize("release", ["a", "unlearn-guard", "x" * 53])
def test_any_release_has_a_job_name_that_the_down_alert_matches(release):
    [pattern] = re.findall(r'job=~"(.*?)"', " ".join(alert["expr"] for alert in alerts()))
    job = render(release)["Service", "admin"]["metadata"]["name"]
    assert re.fullmatch(pattern, job) and len(job) <= 63


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"guard": {"options": {"admin-key": "secret"}}}, "guard.secretOptions"),
        ({"guard": {"options": {"port": 1}}}, "sets the option port"),
        ({"guard": {"options": {"upstream": "http://model/v1"}}}, "vllm.enabled=false"),
        ({"guard": {"options": {"register": "postgresql://u:p@db/d"}}}, "register.existingSecret"),
        ({"data": {"existingClaim": ""}}, "data.existingClaim"),
        ({"networkPolicy": {"enable": False}}, "enable"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, cause):
    result = helm(values)
    assert result.returncode != 0 and cause in result.stderr


def test_a_shared_register_is_made_once_by_the_install(default):
    job = render(register={"existingSecret": "register"})["Job", "register-init"]
    assert job["metadata"]["annotations"]["helm.sh/hook"] == "pre-install"
    assert job["spec"]["template"]["spec"]["containers"][0]["args"] == ["requests", "init"]
    assert ("Job", "register-init") not in default
