"""The admin API across nodes."""

import copy
import stat

import psutil
from cluster import Cluster, free_ports, one_controller, tiny_endpoint
from harness import bearer, freeze, wait_until
from operator_client import Operator


def test_any_ingress_takes_commands_and_shows_them_at_once():
    with Cluster(one_controller(), [tiny_endpoint(node_labels={"zone": "x"})]) as cluster:
        cluster["c"].fields["labels"] = {"zone": "x"}
        cluster.write_file()
        cluster.start()
        admin = Operator(cluster["b"])
        cluster["b"].wait_for_leader()
        for index in range(10):
            token = admin.with_token(f"t{index}", "operate")
            assert token.get("cluster")["token"] == f"t{index}"

        (replica,) = cluster["b"].wait_for_replicas(1)
        assert token.get(f"replicas/{replica['id']}/logs")["node"] == "c"
        assert "node_labels" in token.refusal(409, "POST", "nodes/c/drain")["message"]
        token.do("POST", f"replicas/{replica['id']}/restart")
        cluster["b"].wait_for_replicas(1, where=lambda each: each["pid"] != replica["pid"])
        for node in cluster:
            event = Operator(node).wait_for_event("kind=replica_restart_ordered")
            assert (event["node"], event["by"]) == ("c", "t9")


def test_a_node_catches_up_on_events_keeps_them_and_can_be_forgotten():
    with Cluster({"a": {"controller": True}, "b": {}}) as cluster:
        cluster.start()
        a, b = map(Operator, cluster)
        cluster["b"].change("PUT", "tenants/early")
        early = b.wait_for_event("subject=early")
        file = cluster.folder / "state" / "b" / "events.jsonl"
        wait_until(lambda: file.exists() and "early" in file.read_text(), "the event is written")
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        cluster["b"].kill()
        with file.open("a") as torn:
            torn.write('{"cursor":17')

        missed = [{"name": f"t{index}", "key_sha256": f"{index:064x}"} for index in range(450)]
        a.do("POST", "apply", {"tenants": missed})
        wait_until(lambda: cluster["a"].node_states()["b"] == "down", "b is down")
        error = a.refusal(503, "POST", "nodes/b/restart-actor", {"path": "node/ingress"})
        assert error["code"] == "not_applied"
        a.do("DELETE", "nodes/b")
        assert a.names("nodes") == ["a"]

        cluster.start("b")
        b.wait_for_event("kind=node_forgotten")
        created = b.get("events?kind=tenant_created&limit=1000")
        assert created[0] == early
        assert [each["subject"] for each in created[1:]] == sorted(each["name"] for each in missed)
        assert a.names("nodes") == ["a", "b"]


def test_without_a_leader_reads_work_and_changes_say_what_became_of_them():
    with Cluster({"a": {"controller": True}, "b": {}}) as cluster:
        cluster.start()
        cluster["b"].wait_for_leader()
        admin = Operator(cluster["b"])
        reader = admin.with_token("viewer", "read")
        leader = psutil.Process(cluster["a"].process.pid)
        freeze(leader.pid)
        # Whether this is sent depends on how soon it follows the freeze.
        code = admin.refusal(503, "PUT", "tenants/doubtful")["code"]
        assert code in {"outcome_unknown", "not_applied"}

        wait_until(lambda: reader.get("cluster")["leader"] is None, "the leader is missed")
        error = admin.refusal(503, "PUT", "tenants/refused")
        assert error["code"] == "not_applied"
        assert "no leader" in error["message"]
        assert admin.ask("GET", "backup").status == 200

        leader.resume()
        cluster["b"].change("PUT", "tenants/later")
        possible = [["later"], ["doubtful", "later"]] if code == "outcome_unknown" else [["later"]]
        assert reader.names("tenants") in possible


def test_admin_http_moves_the_api_and_a_public_port_never_falls_open():
    tenant = {"name": "only", "key_env": "KEY"}
    with Cluster({"a": {"controller": True}}, tenants=[tenant], env={"KEY": "sesame"}) as cluster:
        node = cluster["a"]
        side = copy.copy(node)
        side.address = ("127.0.0.1", free_ports())
        node.fields["http"] = f"0.0.0.0:{node.address[1]}"
        node.fields["admin_http"] = f"127.0.0.1:{side.address[1]}"
        cluster.write_file()
        cluster.start()
        assert "admin_http" in Operator(node).refusal(404, "GET", "nodes")["message"]
        assert side.get("/v1/models", bearer("sesame")).status == 404
        assert node.get("/v1/models", bearer("sesame")).status == 200

        side.change("DELETE", "tenants/only")
        assert node.get("/v1/models").status == 401
        assert node.get("/v1/models", bearer("sesame")).status == 401
