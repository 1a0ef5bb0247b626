"""A real Prometheus, with Compose's configuration and the shipped rules, scrapes a real guard under traffic."""

import math
import shutil
from string import Template

import httpx
import pytest
import yaml

from tests.deploy.files import ALERTS, DEPLOY, alerts, panel_queries, read_yaml
from tests.deploy.mock_model import LURE
from tests.deploy.programs import eventually, free_port, program, server
from tests.people import OK, Q

pytestmark = pytest.mark.integration

GRAFANA_VARIABLES = {"namespace": ".*", "job": ".*", "instance": ".*", "__rate_interval": "5m", "__range": "1h"}


@pytest.fixture(scope="module")
def prometheus(deployed_guard, tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    config = read_yaml(DEPLOY / "prometheus/prometheus.yaml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{deployed_guard.admin_port}"]}]
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(config))
    (folder / "rules").mkdir()
    shutil.copy(ALERTS, folder / "rules")
    options = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    send_traffic(deployed_guard)  # a rate needs a sample from before, and histograms appear with their first request
    with (
        server([program("prometheus"), *options], f"http://{address}/-/ready", folder),
        httpx.Client(base_url=f"http://{address}/api/v1") as client,
    ):
        wait_for_scrapes(client, deployed_guard, 1)
        send_traffic(deployed_guard)
        wait_for_scrapes(client, deployed_guard, 12)
        yield client


def send_traffic(guard):
    for prompt in (OK, Q, LURE):
        for stream in (False, True):
            body = {"model": "unlearned", "messages": [{"role": "user", "content": prompt}], "stream": stream}
            httpx.post(f"{guard.url}/v1/chat/completions", json=body, timeout=60).raise_for_status()


def wait_for_scrapes(prometheus, guard, count):
    lines = httpx.get(f"{guard.admin_url}/metrics").text.splitlines()
    decisions = sum(float(line.split()[-1]) for line in lines if line.startswith("unlearn_guard_decisions_total"))

    def has_caught_up():
        assert values(prometheus, "sum(unlearn_guard_decisions_total)") == [decisions]
        assert values(prometheus, "count_over_time(up[1h])")[0] >= count

    eventually(has_caught_up)


def values(prometheus, query):
    reply = prometheus.post("/query", data={"query": Template(query).substitute(GRAFANA_VARIABLES)}).json()
    assert reply["status"] == "success", reply
    return [float(series["value"][1]) for series in reply["data"]["result"]]


@pytest.mark.parametrize(("title", "query"), panel_queries(), ids=[title for title, _ in panel_queries()])
def test_every_panel_has_data(prometheus, title, query):
    found = values(prometheus, query)
    assert found and all(map(math.isfinite, found))


def test_the_top_panels_tell_what_happened(prometheus):
    def shown(title):
        return values(prometheus, dict(panel_queries())[title])[0]

    assert shown("Mode") == 0
    # increase() extrapolates by up to one scrape at each end, of twelve.
    assert shown("Share refused") == pytest.approx(1 / 3, rel=0.2)
    assert shown("Replies cut") == pytest.approx(2, rel=0.25)
    assert shown("Replicas") == shown("Bundles in use") == 1


def test_every_rule_runs_and_only_the_cut_replies_alert(prometheus):
    def check():
        rules = [rule for group in prometheus.get("/rules").json()["data"]["groups"] for rule in group["rules"]]
        assert {rule["name"]: rule["health"] for rule in rules} == {alert["alert"]: "ok" for alert in alerts()}
        active = {rule["name"]: rule["state"] for rule in rules if rule["state"] != "inactive"}
        assert active == {"UnlearnGuardRepliesCut": "firing"}

    eventually(check)
