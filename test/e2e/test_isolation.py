"""A model that hangs, spins, leaks, throws or pries harms no other endpoint."""

import contextlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import classic_models
import psutil
import pytest
from cluster import Cluster
from harness import has_ended, wait_until
from mlflow_models import mlflow_model
from outside import admin, events_of

SECRET = "a-secret-of-the-node"
NODE_VARIABLES = {
    "TROUPE_ADMIN_TOKEN": None,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "HF_TOKEN": SECRET,
    "DATABASE_URL": SECRET,
    "CUDA_LICENSE_KEY": SECRET,
    "https_proxy": f"http://user:{SECRET}@127.0.0.1:9",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    "OMP_NUM_THREADS": "64",
}


@contextlib.contextmanager
def node_with_unruly_model(folder, env, hang_timeout=4):
    endpoints = [
        {"name": "iris", "model": classic_models.classifier(folder).path},
        {
            "name": "unruly",
            "model": mlflow_model("unruly"),
            "resources": {"cpus": 1, "memory": "512MiB"},
            "hang_timeout": hang_timeout,
            "env": {"GREETING": "hello"},
        },
    ]
    with Cluster({"a": {"controller": True}}, endpoints, env=env) as cluster:
        yield cluster.start()["a"]


@pytest.fixture(scope="module", params=["cgroups", "watch"])
def node(request, tmp_path_factory):
    env = {"TROUPE_CGROUPS": "off" if request.param == "watch" else None}
    with node_with_unruly_model(tmp_path_factory.mktemp("iris"), env) as node:
        if request.param == "cgroups" and "in a control group" not in worker_log(node):
            pytest.skip("this process may not make control groups")
        yield node


def worker_log(node):
    return admin(node, "replicas/unruly-0/logs")["text"]


def order(node, words):
    return node.post("/serving-endpoints/unruly/invocations", {"inputs": {"order": [words]}})


def result_of(node, words):
    reply = order(node, words)
    assert reply.status == 200, reply.body
    return reply.json()["predictions"][0]


def replica_of(node, endpoint):
    return node.wait_for_replicas(1, endpoint)[0]


def beside_a_healthy_endpoint(node, action):
    """Returns what `action` does. Meanwhile, the other endpoint must answer every request."""
    before = replica_of(node, "iris")
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(action)

        def is_done_and_healthy():
            reply = node.post("/serving-endpoints/iris/invocations", {"inputs": [[5, 3, 1, 0]]})
            assert reply.status == 200, reply.body
            return outcome.done()

        wait_until(is_done_and_healthy, "the unruly model is dealt with")
    assert replica_of(node, "iris")["pid"] == before["pid"]
    return outcome.result()


def test_a_leak_ends_at_the_grant_with_the_numbers(node):
    def leak_until_killed():
        while not (events := events_of(node, "replica_out_of_memory")):
            order(node, "leak 64")
        return events[0]

    event = beside_a_healthy_endpoint(node, leak_until_killed)
    numbers = re.search(r"had (\d+) MiB, and the limit is 560 MiB \(a grant of 512 MiB", event)
    assert int(numbers[1]) >= 560
    assert result_of(node, "rest") == "rested"


def test_a_model_has_its_own_core_and_threads_to_match(node):
    cores = set(result_of(node, "cores"))
    neighbour = set(psutil.Process(replica_of(node, "iris")["pid"]).cpu_affinity())
    if cores != os.sched_getaffinity(0):
        assert not cores & neighbour
    siblings = Path(f"/sys/devices/system/cpu/cpu{min(cores)}/topology/thread_siblings_list")
    assert max(cores) <= int(re.split("[,-]", siblings.read_text())[-1])
    assert set(result_of(node, "threads").values()) == {1}


@pytest.mark.parametrize("vice", ["hang", "spin"])
def test_a_model_that_never_answers_is_killed_with_all_that_it_started(tmp_path, vice):
    env = {"TROUPE_CGROUPS": "off" if vice == "hang" else None}
    with node_with_unruly_model(tmp_path, env) as node:
        lingering = psutil.Process(result_of(node, "linger"))
        scratch = Path(result_of(node, "variables")["TMPDIR"])
        path, body = "/serving-endpoints/unruly/invocations", {"inputs": {"order": [vice]}}

        def until_killed():
            with contextlib.closing(node.send("POST", path, body)):
                wait_until(lambda: events_of(node, "replica_hung"), "the hang is noticed")

        beside_a_healthy_endpoint(node, until_killed)
        wait_until(lambda: has_ended(lingering) and not scratch.exists(), "nothing of it is left")
        assert result_of(node, "rest") == "rested"


def test_a_model_gives_way_while_it_spins(tmp_path):
    with node_with_unruly_model(tmp_path, {}, hang_timeout=600) as node:
        groups = Path(f"/proc/{replica_of(node, 'unruly')['pid']}/cgroup").read_text()
        group = re.search(r"(?m)^\d+:(cpu(?:,cpuacct)?|):/(.*troupe-worker.*)", groups)
        setting = group and Path("/sys/fs/cgroup", *group.groups(), "cpu.idle")
        if not setting or not setting.exists():
            pytest.skip("it takes a control group, and Linux 5.15")
        wait_until(lambda: setting.read_text() == "0\n", "the resting model has its usual weight")
        path, body = "/serving-endpoints/unruly/invocations", {"inputs": {"order": ["spin"]}}
        with contextlib.closing(node.send("POST", path, body)):
            wait_until(lambda: setting.read_text() == "1\n", "the model gives way")


def test_an_exception_fails_its_own_request_alone(node):
    pid = result_of(node, "pid")
    reply = beside_a_healthy_endpoint(node, lambda: order(node, "raise no such customer"))
    assert reply.status == 400
    assert "no such customer" in reply.json()["message"]
    assert result_of(node, "pid") == pid


@pytest.fixture(scope="module")
def secretive(tmp_path_factory):
    """Its admin token is in a file, and its environment is full of secrets."""
    with node_with_unruly_model(tmp_path_factory.mktemp("iris"), NODE_VARIABLES) as node:
        yield node


def test_a_model_gets_a_scrubbed_environment_and_its_endpoint_s_variables(secretive):
    variables = result_of(secretive, "variables")
    assert SECRET not in str(variables)
    assert (variables["GREETING"], variables["CUDA_DEVICE_ORDER"]) == ("hello", "PCI_BUS_ID")
    assert (variables["OMP_NUM_THREADS"], variables["TROUPE_REPLICA"]) == ("1", "unruly-0")


def test_a_model_cannot_read_the_node_s_token_store_config_or_environment(secretive):
    if "has no Landlock" in secretive.log():
        pytest.skip("this kernel has no Landlock")
    folder = secretive.cluster.folder
    secrets = [
        folder / "state" / "admin-token",
        folder / "state" / "a" / "order",
        folder / "cluster.toml",
        Path(f"/proc/{secretive.process.pid}/environ"),
        Path(f"/proc/{secretive.process.pid}/root{folder}/state/admin-token"),
    ]
    for path in secrets:
        assert path.read_bytes()
        assert "Permission denied" in order(secretive, f"read {path}").json()["message"]
    assert result_of(secretive, f"read {__file__}") == Path(__file__).read_text()
