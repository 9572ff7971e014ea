"""Rolls a loaded cluster to this build and back.

TROUPE_EARLIER names the build that it starts from, as tools/upgrade-check sets it. Without it, that
is a copy of this one.
"""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from api import COMPLETIONS, completion
from cluster import Cluster, three_controllers, tiny_endpoint
from harness import BUILD, TROUPE, run_troupe, tiny_model, wait_until
from operator_client import Operator
from steady_load import SteadyLoad, open_stream, read_answer, varied_requests

FIXTURES = BUILD.parent / "test" / "transport" / "store"


@pytest.fixture
def copied(tmp_path):
    """A copy of this build, with all that it looks for beside itself."""
    for name in ("etcd", "onnxruntime"):
        (tmp_path / name).symlink_to(BUILD / name)
    return Path(shutil.copy(TROUPE, tmp_path))


def shell(node, command):
    return run_troupe("shell", "--url", node.url, "-c", command)


def roll(cluster, load, program):
    """Restarts each node as docs/operations.md says, with a stream that has just begun on it."""
    cluster.program = program
    for node in cluster:
        load.ingresses = [other for other in cluster if other is not node]
        load.wait_for_each_client()
        stream = open_stream(node, load.requests[0])
        node.process.terminate()
        assert read_answer(stream).content() == load.expected[0].content()
        assert node.wait_exit() == 0
        node.start().wait_ready()
        for each in cluster:
            wait_until(lambda each=each: set(each.node_states().values()) == {"up"}, "all are up")
            each.wait_for_replicas(2)
        load.ingresses = list(cluster)
        load.wait_for_each_client()
    for replica in cluster["a"].replicas():
        assert Path(f"/proc/{replica['pid']}/exe").samefile(program)


@pytest.mark.timeout(900)
def test_a_loaded_cluster_rolls_forward_and_back_without_losing_a_request(copied, capsys):
    earlier = Path(os.environ.get("TROUPE_EARLIER", copied))
    endpoint = tiny_endpoint(2, env={"TROUPE_WORKER_FAULTS": "slow_step_ms=2"})
    with Cluster(three_controllers(), [endpoint]) as cluster:
        cluster.program = earlier
        node = cluster.start()["a"]
        node.wait_for_replicas(2)
        tokens = []
        with SteadyLoad(list(cluster), varied_requests(64), clients=6) as load:
            for program in (TROUPE, earlier):
                roll(cluster, load, program)
                if program == TROUPE and not node.list("upgrade")["finalized"]:
                    logged = endpoint | {"model": str(endpoint["model"]), "request_log": True}
                    assert node.admin("PUT", "endpoints/chat", logged).status == 409
                tokens.append(f"after-roll-{len(tokens)}")
                node.change("POST", "tokens", {"name": tokens[-1], "role": "read"})
        assert [token["name"] for token in node.list("tokens")] == tokens
        before = run_troupe("--version", program=earlier).stdout.strip()
    with capsys.disabled():
        print(f"\nFrom {before} and back: {load.count()} streams, none failed or changed")


def test_a_node_starts_workers_of_its_own_build_after_its_file_is_replaced(serve, copied):
    server = serve(tiny_model("llama"), program=copied)
    copied.unlink()
    shutil.copy("/bin/false", copied)
    os.kill(server.replicas()[0]["pid"], signal.SIGKILL)
    replica = server.wait_for_replica(state="ready", restarts=1)
    assert Path(f"/proc/{replica['pid']}/exe").samefile(f"/proc/{server.process.pid}/exe")
    assert server.post(COMPLETIONS, completion()).status == 200


def test_the_store_of_an_earlier_release_keeps_its_format_until_the_upgrade_is_finalized():
    with Cluster({"a": {"controller": True}}) as cluster:
        store = cluster.folder / "state" / "a" / "store.sqlite"
        store.parent.mkdir(parents=True)
        shutil.copy(FIXTURES / "format-1" / "store.sqlite", store)

        def stored_format():
            with closing(sqlite3.connect(store)) as database:
                return database.execute("PRAGMA user_version").fetchone()[0]

        node = cluster["a"].start()
        wait_until(lambda: node.status_of("/health") == 200, "the node listens")
        operator = Operator(node.wait_for_leader())
        node.change("POST", "apply", {"endpoints": [], "tenants": [], "prune": True})
        logged = {"model": str(tiny_model("llama")), "request_log": True}
        assert "upgrade finalize" in operator.refusal(409, "PUT", "endpoints/x", logged)["message"]
        assert "`upgrade finalize` allows format 7" in shell(node, "upgrade status").stdout

        assert shell(node, "upgrade finalize").returncode == 0
        assert (stored_format(), operator.get("upgrade")["finalized"]) == (1, True)
        operator.do("PUT", "endpoints/x", logged, status=201)
        assert stored_format() == 7
        assert node.list("nodes")[0]["build"] == run_troupe("--version").stdout.strip()
