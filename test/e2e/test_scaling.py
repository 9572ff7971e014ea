"""Endpoints follow their traffic, from zero and back."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import classic_models
import psutil
import pytest
from cluster import Cluster, free_ports
from harness import TROUPE, has_ended, run_troupe, tiny_model, wait_until
from mlflow_models import mlflow_model
from operator_client import Operator
from paced import Clients, ask, messages, paced_endpoint, scaling_of

ONE_NODE = {"a": {"controller": True}}


def shell(server, command, *flags):
    result = run_troupe("shell", "--url", server.url, *flags, "-c", command, input="")
    assert result.returncode == 0, result.stderr
    return result.stdout


def wait_for_spare(operator, name):
    operator.wait_for_endpoint(name, state="asleep")

    def lone_spare():
        workers = operator.get("workers")
        return [each["state"] for each in workers] == ["spare"] and workers[0]

    return wait_until(lone_spare, "only a spare worker is left")


def test_an_endpoint_follows_its_clients_from_zero_to_its_maximum_and_back():
    endpoint = paced_endpoint(replicas="0:3", scale_down_after=2)
    with Cluster(ONE_NODE, [endpoint]).start() as cluster:
        node, operator = cluster["a"], Operator(cluster["a"])
        operator.wait_for_endpoint("paced", state="asleep")
        node.wait_for_replicas(0, "paced")
        assert node.get("/ready").status == node.get("/ready/paced").status == 200
        with Clients(node, 24):
            node.wait_for_replicas(3, "paced")
            wait_until(lambda: scaling_of(operator)["load"] > 2, "the load shows")
            metrics = node.get("/metrics").body.decode()
        assert 'troupe_endpoint_wanted_replicas{endpoint="paced",role="both"} 3' in metrics
        node.wait_for_replicas(0, "paced")

        story = shell(node, "why paced")
        for words in (
            "from 0 to 1 replicas: a request has come",
            "replicas busy",
            "no request for 2s",
        ):
            assert words in story
        assert json.loads(shell(node, "why paced", "--json"))["scaling"][0]["max"] == 3
        assert shell(node, "wait paced").strip() == "paced is asleep"


def test_requests_outlast_a_load_that_is_longer_than_the_idle_window(tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    endpoint = paced_endpoint("--start-after", gate, replicas="0:1", scale_down_after=1)
    canary = paced_endpoint(name="clock", replicas="0:1", scale_down_after=3)
    with Cluster(ONE_NODE, [endpoint, canary]).start() as cluster, ThreadPoolExecutor(8) as pool:
        node = cluster["a"]
        node.wait_for_replicas(0, "paced")
        gate.unlink()
        replies = [pool.submit(ask, node) for _ in range(8)]
        # The other endpoint's longer window passes meanwhile.
        assert ask(node, "clock").status == 200
        node.wait_for_replicas(0, "clock")
        assert [each["state"] for each in node.replicas()] == ["starting"]
        gate.touch()
        assert [reply.result().status for reply in replies] == [200] * 8


@pytest.mark.parametrize("kind", ["llm", "onnx", "mlflow"])
def test_a_waking_endpoint_takes_its_spare_worker(serve, tmp_path, kind):
    model, path, body = {
        "llm": lambda: (tiny_model("llama"), "/v1/completions", {"prompt": "a", "max_tokens": 2}),
        "onnx": lambda: (classic_models.lookup(tmp_path), "/invocations", {"inputs": {"key": [3]}}),
        "mlflow": lambda: (
            mlflow_model("unruly"),
            "/invocations",
            {"inputs": {"order": ["say a"]}},
        ),
    }[kind]()
    server = serve(model, "--replicas", "0:1", "--scale-down-after", "3s")
    operator = Operator(server)
    spare = wait_for_spare(operator, server.name)
    assert spare["replica"] is None
    psutil.Process(spare["pid"]).kill()
    spare = wait_until(
        lambda: (next_one := wait_for_spare(operator, server.name)) != spare and next_one,
        "the spare is replaced",
    )
    assert server.post(path, body).status == 200
    assert server.replicas()[0]["pid"] == spare["pid"]


def test_an_llm_scales_down_under_long_streams_and_all_finish(serve):
    server = serve(tiny_model("llama"), "--replicas", "2:3", "--scale-down-after", "1s")
    operator = Operator(server)
    body = {"prompt": "a", "max_tokens": 200, "ignore_eos": True, "temperature": 0}
    text = server.post("/v1/completions", body).json()["choices"][0]["text"]
    with Clients(
        server, 6, "/v1/completions", body, lambda reply: reply["choices"][0]["text"]
    ) as clients:
        clients.sample(12)
        operator.do("POST", f"endpoints/{server.name}/scale", {"replicas": 1})
        wait_until(lambda: len(server.replicas()) == 1, "one replica is left")
    assert set(clients.answers) == {text}


def test_why_names_what_holds_a_replica_back_and_knows_no_other_name():
    with Cluster(ONE_NODE, []).start() as cluster:
        node = cluster["a"]
        node.change("PUT", "endpoints/paced", paced_endpoint(resources={"memory": "4096GiB"}))
        wait_until(lambda: [it for it in node.replicas() if it["last_error"]], "it is pending")
        (pending,) = node.replicas()
        assert f"paced-0 is pending: {pending['last_error']}" in shell(node, "why paced")
        unknown = run_troupe("shell", "--url", node.url, "-c", "why pace", input="")
        assert unknown.returncode == 1
        assert "No endpoint has that name" in unknown.stderr


def test_a_change_of_range_restarts_nothing_and_a_concurrency_minimum_is_provided():
    with Cluster(ONE_NODE, [paced_endpoint()]).start() as cluster:
        node, operator = cluster["a"], Operator(cluster["a"])
        (first,) = node.wait_for_replicas(1, "paced")
        shell(node, "scale paced --concurrency 10:40")
        replicas = node.wait_for_replicas(3, "paced")
        assert replicas[0]["pid"] == first["pid"]
        assert operator.get("endpoints/paced")["concurrency"] == {"min": 10, "max": 40}
        wait_until(lambda: scaling_of(operator)["max"] == 10, "the range is in replicas")
        assert "3 for 10:40 at once" in shell(node, "endpoints")
        shell(node, "scale paced 1")
        node.wait_for_replicas(1, "paced")
        assert "concurrency" not in operator.get("endpoints/paced")


def test_an_engine_that_only_queues_learns_a_low_target():
    endpoint = paced_endpoint("--lanes", 2, "--seconds", 0.01, slots=17)
    with Cluster(ONE_NODE, [endpoint]).start() as cluster, Clients(cluster["a"], 24):
        node = cluster["a"]
        wait_until(lambda: node.replicas()[0]["concurrency_target"] <= 8, "the target has fallen")
        assert (
            "jobs at once" in Operator(node).wait_for_event("kind=concurrency_learned")["message"]
        )


def test_past_load_is_kept_across_a_restart_and_a_damaged_file_only_warns():
    with Cluster(ONE_NODE, [paced_endpoint(replicas="1:2")]).start() as cluster:
        node, operator = cluster["a"], Operator(cluster["a"])
        start = wait_until(
            lambda: (took := scaling_of(operator)["start_seconds"]) != 30 and took,
            "a start is timed",
        )
        node.process.terminate()
        assert node.wait_exit() == 0
        file = cluster.folder / "state/a/load/paced.load"
        assert start < 30
        assert file.stat().st_size > 0
        file.write_bytes(b"\xc1")
        cluster.start()
        assert "forecasts start anew" in node.log()
        assert ask(node).status == 200


MACHINES = """
import os, signal, subprocess, sys
from pathlib import Path

troupe, folder, port, verb, *node = sys.argv[1:]
folder = Path(folder)
if verb == "remove":
    os.kill(int((folder / f"{node[0]}.pid").read_text()), signal.SIGTERM)
    sys.exit()
assert float(os.environ["TROUPE_MISSING_CORES"]) > 0
entry = f'[[nodes]]\\nname = "b"\\naddress = "127.0.0.1:{port}"\\ncpus = 2\\n'
file = folder / "grown.toml"
file.write_text((folder / "cluster.toml").read_text() + entry + "labels = { elastic = true }\\n")
with (folder / "b.log").open("w") as log:
    started = subprocess.Popen(
        [troupe, "node", "--config", file, "--name", "b"],
        stdout=log, stderr=log, start_new_session=True,
    )
(folder / "b.pid").write_text(str(started.pid))
"""


def test_a_command_adds_a_node_for_the_load_and_removes_it_afterwards():
    resources = {"cpus": 1, "memory": "256MiB"}
    endpoint = paced_endpoint(replicas="1:3", scale_down_after=2, resources=resources)
    with Cluster({"a": {"controller": True, "cpus": 1}}, [endpoint]) as cluster:
        script = cluster.folder / "machines.py"
        script.write_text(MACHINES)
        command = [sys.executable, script, TROUPE, cluster.folder, free_ports()]
        cluster.settings["machines"] = {"command": list(map(str, command)), "remove_after": 2}
        cluster.write_file()
        node, operator = cluster.start()["a"], Operator(cluster["a"])
        pid_file = Path(cluster.folder / "b.pid")
        try:
            with Clients(node, 24):
                replicas = node.wait_for_replicas(3, "paced")
            assert sorted(each["node"] for each in replicas) == ["a", "b", "b"]
            assert "gets 1 of the" in messages(operator, "endpoint_short")[0]
            added = psutil.Process(int(pid_file.read_text()))
            wait_until(lambda: has_ended(added), "node b has ended")
            wait_until(lambda: operator.names("nodes") == ["a"], "node b is forgotten")
            assert len(messages(operator, "machine_adding")) == 1
            assert ask(node).status == 200
        finally:
            if pid_file.exists() and psutil.pid_exists(pid := int(pid_file.read_text())):
                psutil.Process(pid).kill()


def test_a_machine_command_that_fails_is_reported():
    endpoint = paced_endpoint(replicas=2, resources={"cpus": 1})
    machines = {"command": ["sh", "-c", "echo no quota; exit 3"]}
    with Cluster(
        {"a": {"controller": True, "cpus": 1}}, [endpoint], machines=machines
    ).start() as cluster:
        operator = Operator(cluster["a"])
        failure = operator.wait_for_event("kind=machine_command_failed")["message"]
        assert "exited with code 3: no quota" in failure
        assert operator.get("machines")["missing"]["cpus"] == 1
