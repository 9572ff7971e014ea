"""`diagnose` gathers what someone on call needs, also when parts of the cluster are gone."""

import contextlib
import json

from api import COMPLETIONS, PAD, completion
from cluster import Cluster, tiny_endpoint
from harness import ADMIN_TOKEN, run_troupe, wait_until
from operator_client import Operator


def diagnose(node, words, token=ADMIN_TOKEN):
    command = ["shell", "--url", node.url, "-c", f"diagnose {words}"]
    return run_troupe(*command, env={"TROUPE_ADMIN_TOKEN": token}, input="")


def report_on(node, name, token=ADMIN_TOKEN):
    result = diagnose(node, f"{name} --json", token)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_it_shows_a_dead_workers_last_words_and_nothing_of_a_neighbour():
    crashing = tiny_endpoint(env={"TROUPE_WORKER_FAULTS": f"crash_on={PAD}"})
    with Cluster({"a": {"controller": True}}, [crashing, tiny_endpoint(name="chat-0")]) as cluster:
        [node] = cluster.start()
        body = completion(model="chat", prompt=[PAD])
        with contextlib.closing(node.send("POST", COMPLETIONS, body)):
            wait_until(lambda: report_on(node, "chat")["output"], "the worker has crashed")
        report = report_on(node, "chat")
        assert [each["id"] for each in report["replicas"]] == ["chat-0"]
        assert "chat-0-0" not in {each["subject"] for each in report["events"]}
        assert "replica_placed" in {each["kind"] for each in report["events"]}
        assert any(each.startswith("chat-0 is ") for each in report["findings"])
        shown = diagnose(node, "chat").stdout
        assert f"crashing on token {PAD}" in shown.split("The last output of chat-0, on node a:")[1]

        node.wait_for_replicas(1, "chat-0")
        wait_until(lambda: "Nothing looks wrong." in diagnose(node, "chat-0").stdout, "all is well")
        as_reader = report_on(node, "chat", Operator(node).with_token("viewer", "read").token)
        assert as_reader["output"] == []
        assert [each["part"] for each in as_reader["unavailable"]] == ["output of chat-0"]

        mistyped = diagnose(node, "chta")
        assert (mistyped.returncode != 0, "'chat'" in mistyped.stderr) == (True, True)


def test_it_needs_no_leader():
    endpoint = tiny_endpoint(node_labels={"runs": "chat"})
    nodes = {"a": {"controller": True, "labels": {"runs": "chat"}}, "b": {}}
    with Cluster(nodes, [endpoint]) as cluster:
        a, b = cluster.start()
        assert b.post(COMPLETIONS, completion()).status == 200
        a.kill()
        wait_until(lambda: b.node_states()["a"] == "down", "the leader is missed")
        report = report_on(b, "chat")
        assert report["findings"][:3] == [
            "The cluster has no leader, so nothing is placed, scaled or changed.",
            "Node a is down.",
            "It is unavailable, with 0 of at least 1 replicas ready.",
        ]
        assert [each["part"] for each in report["unavailable"]] == ["scaling"]
        assert report["requests"]["completed"] == 1
