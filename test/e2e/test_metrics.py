"""Every node's metrics pass promtool, and feed the shipped alerts and dashboard in Prometheus."""

import contextlib
import copy
import json
import os
import re
import shutil
import signal
import subprocess

import pytest
import requests
from api import COMPLETIONS, samples
from cluster import Cluster, free_ports, tiny_endpoint
from harness import BUILD, PATIENCE, wait_until

SHIPPED = BUILD.parent / "config" / "monitoring"
REQUEST = {"model": "chat", "prompt": [5] * 200, "max_tokens": 8, "ignore_eos": True}


def program(name):
    return shutil.which(name, path=BUILD) or name


def promtool(*arguments, **options):
    result = subprocess.run(
        [program("promtool"), *arguments], capture_output=True, check=False, **options
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


@pytest.fixture(scope="module")
def nodes():
    """An ingress, and the metrics port of a node that only runs the replica."""
    port = free_ports()
    worker = {"http": None, "admin_http": f"127.0.0.1:{port}", "labels": {"runs": "chat"}}
    endpoint = tiny_endpoint(node_labels={"runs": "chat"}, kv_blocks=80, request_log=True)
    with Cluster({"a": {"controller": True}, "b": worker}, [endpoint]) as cluster:
        ingress, other = cluster.start()
        ingress.wait_for_replicas(1)
        side = copy.copy(other)
        side.address = ("127.0.0.1", port)
        for _ in range(3):
            assert ingress.post(COMPLETIONS, REQUEST).status == 200
        yield ingress, side


@contextlib.contextmanager
def prometheus(folder, targets):
    """Runs the shipped config against these nodes, and gives a function that asks its API."""
    config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "200ms")
    addresses = json.dumps([f"127.0.0.1:{each.address[1]}" for each in targets])
    (folder / "prometheus.yml").write_text(re.sub(r"targets: .*", f"targets: {addresses}", config))
    shutil.copy(SHIPPED / "alerts.yml", folder)
    address = f"127.0.0.1:{free_ports()}"
    session = requests.Session()
    session.trust_env = False

    def ask(path, **query):
        with contextlib.suppress(requests.ConnectionError):
            reply = session.get(f"http://{address}/api/v1/{path}", params=query, timeout=PATIENCE)
            assert reply.status_code in (200, 503), reply.text
            return reply.json()["data"] if reply.ok else {}
        return {}

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
    with session, subprocess.Popen(command, cwd=folder) as process:
        try:
            yield ask
        finally:
            process.kill()


def test_the_shipped_rules_pass_their_tests():
    promtool("check", "config", SHIPPED / "prometheus.yml")
    promtool("test", "rules", SHIPPED / "alerts_test.yml")
    alerts = re.findall(r"alert: (\w+)", (SHIPPED / "alerts.yml").read_text())
    tested = re.findall(r"- alertname: (\w+)", (SHIPPED / "alerts_test.yml").read_text())
    assert alerts == tested


def test_every_node_passes_promtool_and_is_documented(nodes):
    manual = "".join(file.read_text() for file in (BUILD.parent / "docs").glob("*.md"))
    for node in nodes:
        text = node.get("/metrics").body
        promtool("check", "metrics", input=text)
        for name in re.findall(r"# TYPE (\S+)", text.decode()):
            assert name in manual or f"`{name.removeprefix('troupe_endpoint')}`" in manual


def test_latencies_count_each_request_once(nodes):
    ingress, _ = nodes
    before = samples(ingress)
    assert ingress.post(COMPLETIONS, REQUEST).status == 200
    assert ingress.post(COMPLETIONS, REQUEST | {"max_tokens": 1}).status == 200
    assert ingress.post(COMPLETIONS, REQUEST | {"max_tokens": -1}).status == 400
    after = samples(ingress)

    def growth(name):
        series = f'troupe_{name}{{endpoint="chat"}}'
        return after[series] - before[series]

    counts = [growth(f"{name}_seconds_count") for name in ("first_token", "token_gap", "request")]
    assert counts == [2, 1, 2]
    assert 0 < growth("first_token_seconds_sum") < growth("request_seconds_sum")


def test_a_node_that_is_no_ingress_reports_its_workers(nodes):
    ingress, side = nodes
    labels = 'endpoint="chat",replica="chat-0"'
    pool = {"held": 0, "cached": 3, "free": 77}

    def blocks():
        found = samples(side)
        return {use: found[f'troupe_replica_kv_blocks{{{labels},use="{use}"}}'] for use in pool}

    wait_until(lambda: blocks() == pool, "the pool is idle")
    found = samples(side)
    assert found[f"troupe_replica_used_memory_bytes{{{labels}}}"] > 2**20
    assert (found["troupe_node_leads"], found["troupe_cluster_has_leader"]) == (0, 1)
    assert not [series for series in samples(ingress) if series.startswith("troupe_replica_")]
    assert side.admin("GET", "nodes").status == side.post(COMPLETIONS, b"").status == 404

    restarts = f"troupe_replica_restarts_total{{{labels}}}"
    os.kill(ingress.replicas()[0]["pid"], signal.SIGKILL)
    wait_until(lambda: samples(side)[restarts] == found[restarts] + 1, "the restart is counted")
    ingress.wait_for_replica(state="ready", restarts=found[restarts] + 1)


def test_the_dashboard_and_the_alerts_find_their_series(nodes, tmp_path):
    """test_gpus.py checks the names of a GPU's series."""
    panels = json.loads((SHIPPED / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    watched = set(re.findall(r"troupe_\w+", (SHIPPED / "alerts.yml").read_text()))
    with prometheus(tmp_path, nodes) as ask:
        for query in [*queries, *watched]:
            filled = query.replace("$endpoint", "chat").replace("$__rate_interval", "1m")
            if "troupe_gpu_" not in query:
                wait_until(lambda text=filled: ask("query", query=text).get("result"), filled)
