"""Nodes that come and go, and where their replicas run."""

import shutil

from cluster import Cluster, one_controller, tiny_endpoint
from harness import tiny_model, wait_until
from steady_load import SteadyLoad, varied_requests
from test_cluster_faults import load_on, pids, slow_endpoint, wait_for_states

SHORT = {"prompt": "the", "max_tokens": 4}


def homes(replicas):
    return sorted(replica["node"] for replica in replicas)


def test_nodes_start_in_any_order_and_endpoints_spread_over_racks():
    nodes = {"a": {"controller": True, "rack": "r1"}, "b": {"rack": "r1"}, "c": {"rack": "r2"}}
    endpoints = [tiny_endpoint(2), {"name": "other", "model": tiny_model("gpt2")}]
    with Cluster(nodes, endpoints) as cluster:
        a, b, c = cluster
        for node in (c, b):
            node.start()
            wait_until(lambda node=node: node.status_of("/health") == 200, "it lives")
            assert node.get("/ready").status == 503
            assert node.admin("GET", "endpoints").status == 503
        cluster.start("a")
        # Either endpoint may be placed first, and that one gets a.
        assert (
            homes(c.wait_ready().wait_for_replicas(2)),
            homes(b.wait_ready().wait_for_replicas(1, "other")),
        ) in [(["a", "c"], ["b"]), (["b", "c"], ["a"])]
        assert len({worker["pid"] for worker in a.list("workers")}) == 3
        for node in cluster:
            for model in ("chat", "other"):
                reply = node.post("/v1/completions", SHORT | {"model": model})
                assert reply.status == 200, reply.body
                assert reply.headers["x-troupe-replica"].startswith(model)


def test_a_new_node_joins_without_restarts_and_a_drain_moves_replicas_to_it():
    with Cluster({"a": {"controller": True}}, [slow_endpoint(1)]) as cluster:
        a = cluster.start()["a"]
        before = pids(a.wait_for_replicas(1))
        assert a.admin("POST", "nodes/a/drain").status == 409
        with load_on(a) as load:
            b = cluster.add("b")
            cluster.start("b")
            wait_for_states(a, b="up")
            assert pids(b.wait_for_replicas(1)) == before
            assert b.post("/v1/completions", SHORT).status == 200

            a.change("POST", "nodes/a/drain")
            a.wait_for_replicas(1, where=lambda replica: replica["node"] == "b")
            assert a.get("/ready").status == 503
            load.wait_for_each_client()
        kinds = [event["kind"] for event in a.list("events") if event["subject"] == "chat-1"]
        assert kinds == ["replica_placed", "replica_ready"]
        a.change("POST", "nodes/a/undrain")
        a.wait_ready()


def test_scaling_down_and_restarting_lose_no_stream():
    with Cluster(one_controller(), [slow_endpoint(3)]) as cluster:
        a, b, _ = cluster.start()
        a.wait_for_replicas(3)
        with load_on(a, b) as load:
            a.change("POST", "endpoints/chat/scale", {"replicas": 1})
            (old,) = a.wait_for_replicas(1)
            a.change("POST", "endpoints/chat/restart")
            a.wait_for_replicas(1, where=lambda replica: replica["pid"] != old["pid"])
            load.wait_for_each_client()


def test_a_change_of_model_fails_no_request():
    with Cluster({"a": {"controller": True}, "b": {}}, [slow_endpoint(2)]) as cluster:
        a, b = cluster.start()
        a.wait_for_replicas(2)
        load = SteadyLoad([a, b], varied_requests(20)).__enter__()
        try:
            a.change("PUT", "endpoints/chat", {"model": str(tiny_model("gpt2")), "replicas": 2})
            a.wait_for_replicas(2, where=lambda replica: replica["revision"] > 1)
            wait_until(lambda: load.changed, "the new model answers")
        finally:
            load.stop()
        assert load.failed == []


def test_after_a_bad_deploy_a_restarted_ingress_serves_the_old_model(tmp_path):
    with Cluster({"a": {"controller": True}, "b": {}}, [tiny_endpoint()]) as cluster:
        a, b = cluster.start()
        assert homes(a.wait_for_replicas(1)) == ["a"]
        b.change("PUT", "endpoints/chat", {"model": str(tmp_path)})
        b.kill()
        cluster.start("b")
        wait_until(lambda: b.post("/v1/completions", SHORT).status == 200, "it serves")


def test_a_broken_endpoint_is_reported_harms_no_other_and_heals(tmp_path):
    folder = tmp_path / "late"
    with Cluster({"a": {"controller": True}}, [tiny_endpoint()]) as cluster:
        folder.mkdir()
        cluster.endpoints.append({"name": "late", "model": folder})
        cluster.write_file()
        a = cluster.start()["a"]
        (replica,) = (each for each in a.replicas() if each["endpoint"] == "late")
        assert replica["state"] == "pending"
        assert "config.json" in replica["last_error"]
        refusal = a.post("/v1/completions", SHORT | {"model": "late"})
        assert refusal.status == 503
        assert "config.json" in refusal.json()["error"]["message"]
        assert (a.get("/ready/chat").status, a.get("/ready/late").status) == (200, 503)

        shutil.copytree(tiny_model("llama"), tmp_path / "whole").rename(folder)
        wait_until(lambda: a.get("/ready/late").status == 200, "it heals")


def test_the_store_outranks_the_file_and_the_log_says_so():
    with Cluster({"a": {"controller": True}}, [tiny_endpoint(1)]) as cluster:
        a = cluster.start()["a"]
        assert "disagrees" not in a.log()
        a.change("POST", "endpoints/chat/scale", {"replicas": 2})
        a.kill()
        cluster.start()
        a.wait_for_replicas(2)
        a.wait_for_log("the config file disagrees with the store on endpoint chat")


def test_an_ingress_that_is_cut_off_from_all_replicas_is_not_ready():
    nodes = {"a": {"controller": True, "labels": {"runs": "models"}}, "b": {}}
    with Cluster(nodes, [tiny_endpoint(node_labels={"runs": "models"})]) as cluster:
        a, b = cluster.start()
        a.kill()
        wait_until(lambda: b.get("/ready").status == 503, "it knows")
        assert b.get("/health").status == 200
        a.start()
        b.wait_ready()
