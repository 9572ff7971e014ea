"""An endpoint changes its model under load, and no request fails."""

import json

import classic_models
import numpy as np
import pytest
from cluster import Cluster, three_controllers, tiny_endpoint
from harness import run_troupe, tiny_model, wait_until
from onnx import helper
from operator_client import Operator
from paced import Clients, ask, messages, paced_command, paced_endpoint

ONE_NODE = {"a": {"controller": True}}


def shell(node, command, *flags):
    return run_troupe("shell", "--url", node.url, *flags, "-c", command, input="")


def labelled(label, *options, **fields):
    return paced_endpoint("--label", label, "--seconds", 0.005, *options, **fields)


def deploy(node, endpoint):
    node.change("PUT", f"endpoints/{endpoint['name']}", endpoint)


def settle(node, name="paced"):
    return Operator(node).wait_for_endpoint(name, state="ready", rollout=None)


@pytest.fixture
def node():
    with Cluster(ONE_NODE, [labelled("old", replicas=2)]).start() as cluster:
        yield cluster["a"]


def test_a_revision_takes_over_in_steps_and_is_rolled_back_on_demand(node):
    operator = Operator(node)
    with Clients(node, 6) as clients:
        clients.sample(1000)
        deploy(node, labelled("new", replicas=2))
        assert shell(node, "wait paced").returncode == 0
        assert set(clients.sample(50)) == {"new"}
        steps = [
            each.split(" gets ")[1].split("%")[0] for each in messages(operator, "rollout_stepped")
        ]
        assert steps == ["5", "25", "50", "100"]
        assert shell(node, "rollback paced").returncode == 0
        assert settle(node)["revision"] == 1
        assert set(clients.sample(50)) == {"old"}


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        (["false"], "it cannot start"),
        (paced_command("--fails"), "it has failed"),
        (paced_command("--label", "old", "--seconds", 0.4), "it has answered"),
    ],
    ids=["dead", "failing", "slow"],
)
def test_a_worse_revision_is_rolled_back_and_no_client_notices(node, command, fault):
    pids = [each["pid"] for each in node.wait_for_replicas(2, "paced")]
    with Clients(node, 6) as clients:
        clients.sample(1000)
        deploy(node, labelled("old", replicas=2) | {"command": command})
        waited = shell(node, "wait paced")
    assert waited.returncode == 1
    assert fault in waited.stderr
    assert [each["pid"] for each in node.wait_for_replicas(2, "paced")] == pids
    assert fault in shell(node, "rollout paced").stderr
    total = Operator(node).get("usage")["total"]
    assert (total["requests"], total["failed"]) == (clients.answers.total(), 0)


def test_a_revision_that_took_over_untried_is_rolled_back_by_its_first_failures(node):
    deploy(node, labelled("new", "--fails", replicas=2))
    assert settle(node)["on_probation"]
    wait_until(lambda: ask(node).status == 200, "the old revision is back")
    assert "of its first" in settle(node)["previous"]["fault"]


def test_a_fixed_split_holds_and_keeps_a_session_on_one_revision(node):
    deploy(node, labelled("new", replicas=2, traffic=30))
    Operator(node).wait_for_endpoint("paced", state="split")
    with Clients(node, 6) as clients:
        shares = clients.sample(2000)
    assert 0.22 < shares["new"] / shares.total() < 0.38
    for session in "abcdef":
        body, headers = {"model": "paced", "input": "x"}, {"x-troupe-session": session}
        labels = {node.post("/v1/embeddings", body, headers).json()["label"] for _ in range(8)}
        assert len(labels) == 1
    assert json.loads(shell(node, "rollout paced", "--json").stdout)["rollout"]["percent"] == 30
    assert shell(node, "rollout paced --traffic 100").returncode == 0
    assert "traffic" not in settle(node)["settings"]
    assert ask(node).json()["label"] == "new"


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_rollout_needs_no_spare_hardware(replicas):
    room = {"a": {"controller": True, "memory": f"{320 * replicas}MiB"}}
    with Cluster(room, [labelled("old", replicas=replicas)]).start() as cluster:
        node = cluster["a"]
        with Clients(node, 3) as clients:
            clients.sample(500)
            deploy(node, labelled("new", replicas=replicas))
            settle(node)
            assert set(clients.sample(50)) == {"new"}
            deploy(node, labelled("new", replicas=replicas) | {"command": ["false"]})
            assert "cannot start" in settle(node)["previous"]["fault"]
            assert set(clients.sample(50)) == {"new"}
        assert messages(Operator(node), "rollout_cramped")


def test_a_rollout_survives_the_death_of_its_leader_and_of_its_only_new_replica():
    with Cluster(three_controllers()).start() as cluster:
        leader = cluster["a"].wait_for_leader()
        node = next(each for each in cluster if each is not leader)
        # A new replica goes to a node that has none of the endpoint's, if there is one.
        leader.change("POST", f"nodes/{leader.name}/drain")
        deploy(node, labelled("old", replicas=2))
        settle(node)
        leader.change("POST", f"nodes/{leader.name}/undrain")
        with Clients(node, 6) as clients:
            clients.sample(1000)
            deploy(node, labelled("new", replicas=2))
            wait_until(lambda: clients.answers["new"], "the new revision has a share")
            hosts = [each["node"] for each in node.replicas() if each["revision"] > 1]
            assert leader.name in hosts
            leader.kill()
            settle(node)
            assert set(clients.sample(50)) == {"new"}


def scaled_by(folder, factor, name="x"):
    return classic_models.write_graph(
        folder / f"{name}{factor}.onnx",
        [helper.make_node("Mul", [name, "factor"], ["y"])],
        [classic_models.value(name, [None])],
        [classic_models.value("y", [None])],
        {"factor": np.float32(factor)},
    )


def test_a_model_that_cannot_read_the_clients_requests_is_rolled_back(tmp_path):
    endpoint = {"name": "numbers", "model": str(scaled_by(tmp_path, 2))}
    with Cluster(ONE_NODE, [endpoint]).start() as cluster:
        node = cluster["a"]
        first = Operator(node).wait_for_endpoint("numbers", state="ready")
        body = {"inputs": {"x": [1.0]}}
        with Clients(node, 2, "/invocations", body, json.dumps) as clients:
            clients.sample(3000)
            deploy(node, endpoint | {"model": str(scaled_by(tmp_path, 3, "other"))})
            after = settle(node, "numbers")
            # A request that is wrong for both gets the words of the one that serves.
            assert node.post("/invocations", {"inputs": {"z": [1.0]}}).status == 400
        assert len(clients.answers) == 1
        assert "it has failed" in after["previous"]["fault"]
        assert (after["model"], len(after["weights"])) == (first["model"], 64)


def test_a_stream_never_changes_revision_even_if_its_worker_dies():
    slow = {"TROUPE_WORKER_FAULTS": "slow_step_ms=20"}
    with Cluster(ONE_NODE, [tiny_endpoint(env=slow)]).start() as cluster:
        node, operator = cluster["a"], Operator(cluster["a"])
        body = {
            "model": "chat",
            "prompt": "a",
            "max_tokens": 200,
            "ignore_eos": True,
            "temperature": 0,
        }
        expected = node.post("/v1/completions", body).json()["choices"][0]["text"]
        (old,) = node.workers()
        with node.stream("/v1/completions", body) as events:
            texts = [next(events)["choices"][0]["text"]]
            old.suspend()
            deploy(
                node, tiny_endpoint(model=str(tiny_model("llama")), quantize="int8", traffic=100)
            )
            operator.wait_for_event("kind=rollout_stepped")
            old.kill()
            texts += [each["choices"][0]["text"] for each in events if each != "[DONE]"]
        assert "".join(texts) == expected
        settle(node, "chat")
        assert [
            each["message"].split()[1] for each in operator.get("events?kind=replica_ready")
        ].count("chat-0") == 2
