"""Loads reach the leader's sharder, and its plans every ingress, the admin API and the shell."""

import json
import re

import pytest
from api import COMPLETIONS, completion
from cluster import Cluster, tiny_endpoint
from harness import bearer, run_troupe, wait_until
from operator_client import Operator

KEY = "the-key-of-the-search-tenant"


def shell(node, command):
    return run_troupe("shell", "--url", node.url, "-c", command, input="")


def plan_with(node, replicas):
    """The node's plan, once it has the tenant and that many replicas."""

    def found():
        return [
            plan
            for plan in node.list("shards")
            if plan["tenants"] and len(plan["replicas"]) == replicas
        ]

    [plan] = wait_until(found, f"node {node.name} has a plan for {replicas} replicas")
    return plan


def test_a_tenant_gets_a_subset_over_racks_on_every_ingress():
    nodes = {"a": {"controller": True, "rack": "r1"}, "b": {"rack": "r2"}}
    tenants = [{"name": "search", "key_env": "SEARCH_KEY"}]
    with Cluster(nodes, [tiny_endpoint(4)], tenants, {"SEARCH_KEY": KEY}) as cluster:
        leader, other = cluster.start()
        other.wait_for_replicas(4)
        served_by = set()
        for number in range(12):
            headers = bearer(KEY) | {"x-troupe-session": f"user-{number}"}
            reply = other.post(COMPLETIONS, completion(model="chat", max_tokens=2), headers)
            assert reply.status == 200, reply.body
            served_by.add(reply.headers["x-troupe-replica"])

        plan = plan_with(other, 4)
        [tenant] = plan["tenants"]
        assert (plan["endpoint"], tenant["tenant"], tenant["racks"]) == ("chat", "search", 2)
        assert len(tenant["subset"]) == 2
        assert served_by <= set(tenant["subset"])
        assert tenant["units_per_minute"] > 0
        shares = {each["id"]: each["key_share"] for each in plan["replicas"]}
        assert sum(shares[each] for each in tenant["subset"]) == pytest.approx(1)
        assert plan_with(leader, 4)["tenants"][0]["subset"] == tenant["subset"]

        assert re.fullmatch(
            r"chat, plan \d+\n\nREPLICA +NODE +RACK .* LOAD\n(chat-\d .*%\n){4}\n"
            rf"TENANT .* SUBSET\nsearch .* {' '.join(tenant['subset'])}\n",
            shell(other, "shards chat").stdout,
        )
        assert json.loads(shell(other, "shards --json").stdout)[0].keys() == plan.keys()
        assert "chat" in shell(other, "shards caht").stderr

        other.kill()
        plan = wait_until(
            lambda: [each for each in leader.list("shards") if each["tenants"][0]["racks"] == 1],
            "the plan has left the rack",
        )[0]
        assert {each["node"] for each in plan["replicas"]} == {"a"}
        event = Operator(leader).wait_for_event("kind=shards_changed")
        assert re.search(r"of chat: .*2 replicas left, .*slices reassigned", event["message"])
