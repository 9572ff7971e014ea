"""`troupe doctor` finds what is wrong with a machine, and says what to do about it."""

import json
import resource
import socket

from cluster import Cluster, free_ports
from harness import run_troupe


def examine(cluster, name="a", **options):
    """Returns the exit code, and the findings by topic."""
    result = run_troupe("doctor", "--config", cluster.file, "--name", name, "--json", **options)
    assert result.stdout, result.stderr
    topics = {}
    for finding in json.loads(result.stdout):
        assert (finding["fix"] is None) == (finding["state"] == "ok")
        topics.setdefault(finding["topic"], []).append(finding)
    return result.returncode, topics


def states(findings):
    return [each["state"] for each in findings]


def test_a_sound_machine_passes_and_a_running_peer_is_reached():
    with Cluster({"a": {}, "b": {"controller": True}, "c": {}}) as cluster:
        cluster.start("b")
        code, topics = examine(cluster, env={"http_proxy": f"http://127.0.0.1:{free_ports()}"})
    assert code == 0
    assert states(topics["port"]) == ["ok", "ok"]
    assert states(topics["peer"]) == ["ok", "warning"]
    assert "node c at" in topics["peer"][1]["found"]
    assert "sysv" in topics["ucx"][0]["found"]
    assert "etcd" not in topics


def test_a_port_that_etcd_needs_is_a_problem():
    nodes = {name: {"controller": True} for name in "abc"}
    with Cluster(nodes) as cluster, socket.create_server(("127.0.0.1", cluster["a"].port + 2)):
        code, topics = examine(cluster)
    assert code == 1
    assert states(topics["port"]) == ["ok", "ok", "problem", "ok"]
    assert topics["port"][2]["fix"] == "stop what uses that port, or choose another"
    assert states(topics["etcd"]) == ["ok"]


def test_settings_beyond_the_machine_are_found():
    node = {"controller": True, "cpus": 1000, "memory": "1000GiB", "gpus": [0]}
    with Cluster({"a": node}) as cluster:
        code, topics = examine(
            cluster,
            env={"TROUPE_CPU_KERNELS": "portable", "UCX_TLS": "none_such"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        )
    assert code == 1
    for topic in ("cpu", "cores", "memory", "files", "ucx"):
        assert states(topics[topic]) == ["warning"], topic
    assert states(topics["gpu"]) == ["problem"]


def test_without_a_file_it_checks_for_serve():
    result = run_troupe("doctor", env={"TROUPE_CPU_KERNELS": "\x1b[2J"})
    assert result.returncode == 1
    first, fix, *rest = result.stdout.splitlines()
    assert first.split()[:2] == ["problem", "cpu"]
    assert "\x1b" not in first
    assert fix.strip().startswith("unset TROUPE_CPU_KERNELS")
    assert "127.0.0.1:8000" in rest[-1] + rest[-2]


def test_a_file_needs_a_node():
    result = run_troupe("doctor", "--config", "cluster.toml")
    assert (result.returncode, "--name" in result.stderr) == (2, True)
