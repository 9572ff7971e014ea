"""Kills, freezes and cuts off real processes under load, which no client may notice."""

import contextlib
import signal

import psutil
from cluster import Cluster, one_controller, three_controllers, tiny_endpoint
from harness import SMOLLM2, freeze, has_ended, wait_until
from namespaces import HostedCluster, needs_namespaces
from steady_load import SteadyLoad, varied_requests

# Keeps a tiny model's streams open long enough to be hit, and the cores free.
SLOW_STEPS = {"TROUPE_WORKER_FAULTS": "slow_step_ms=10"}


def slow_endpoint(replicas, **fields):
    return tiny_endpoint(replicas, env=SLOW_STEPS, **fields)


def load_on(*ingresses, clients=6):
    return SteadyLoad(ingresses, varied_requests(40), clients)


def busy_replica(ingress, where=lambda replica: True):
    def find():
        return next((r for r in ingress.replicas() if r["running"] and where(r)), None)

    return wait_until(find, "a replica is streaming")


def pids(replicas):
    return {replica["id"]: replica["pid"] for replica in replicas}


def wait_idle(cluster):
    def is_idle(node):
        counters = ("running", "waiting", "kv_blocks_held")
        return not any(replica[name] for replica in node.replicas() for name in counters)

    ingresses = [node for node in cluster if node.is_running() and node.fields["http"]]
    wait_until(lambda: all(map(is_idle, ingresses)), "all counters are zero")


def wait_for_states(ingress, **states):
    wait_until(lambda: states.items() <= ingress.node_states().items(), f"the nodes are {states}")


@contextlib.contextmanager
def frozen(*processes):
    for process in processes:
        freeze(process.pid)
    try:
        yield
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()


def test_the_real_model_survives_the_loss_of_a_worker_and_of_the_leader():
    endpoint = {"name": "chat", "model": SMOLLM2, "replicas": 3, "resources": {"cpus": 1}}
    with Cluster(three_controllers(), [endpoint]) as cluster:
        leader = cluster.start()["a"].wait_for_leader()
        ingress = next(node for node in cluster if node is not leader)
        replicas = ingress.wait_for_replicas(3)
        assert sorted(replica["node"] for replica in replicas) == ["a", "b", "c"]
        with SteadyLoad([ingress], varied_requests(12), clients=3) as load:
            psutil.Process(busy_replica(ingress)["pid"]).kill()
            load.wait_for_each_client()
            before = pids(ingress.wait_for_replicas(3, where=lambda r: r["pid"]))

            busy_replica(ingress, lambda replica: replica["node"] == leader.name)
            leader.kill()
            ingress.wait_for_leader(other_than=leader.name)
            wait_for_states(ingress, **{leader.name: "down"})
            assert ingress.admin("DELETE", f"nodes/{leader.name}").status == 409
            after = pids(ingress.wait_for_replicas(3, where=lambda r: r["node"] != leader.name))
            assert len(before.items() & after.items()) == 2
            load.wait_for_each_client()
        wait_idle(cluster)


def test_a_frozen_node_is_replaced_and_its_leftovers_are_adopted_or_ended():
    with Cluster(one_controller(), [slow_endpoint(3)]) as cluster:
        a, b, c = cluster.start()
        a.wait_for_replicas(3)
        with load_on(a, b) as load:
            busy_replica(a, lambda replica: replica["node"] == "c")
            with frozen(psutil.Process(c.process.pid)):
                wait_for_states(a, c="down")
                a.wait_for_replicas(3, where=lambda replica: replica["node"] != "c")
                load.wait_for_each_client()
            wait_for_states(a, c="up")
            replicas = a.wait_for_replicas(3)
            load.wait_for_each_client()
        assert sorted(replica["node"] for replica in replicas) == ["a", "b", "c"]
        # It blames nobody else for its own sleep.
        assert [event for event in c.list("events?kind=node_down") if event["node"] == "c"] == []
        wait_idle(cluster)


def test_a_frozen_leader_is_replaced_and_yields_when_it_wakes():
    with Cluster(three_controllers(), [slow_endpoint(3)]) as cluster:
        old = cluster.start()["a"].wait_for_leader()
        ingress = next(node for node in cluster if node is not old)
        ingress.wait_for_replicas(3)
        process = psutil.Process(old.process.pid)
        with load_on(ingress) as load:
            with frozen(process, *process.children()):
                new = ingress.wait_for_leader(other_than=old.name)
                ingress.change("POST", "endpoints/chat/scale", {"replicas": 2})
                load.wait_for_each_client()
            wait_for_states(ingress, **{old.name: "up"})
            assert old.wait_for_leader(other_than=old.name) is new
            for node in cluster:
                node.wait_for_replicas(2)
        wait_idle(cluster)


def test_without_a_leader_workers_and_nodes_restart_and_changes_are_refused():
    nodes = one_controller()
    nodes["b"] = nodes["c"] = {"labels": {"runs": "models"}}
    with Cluster(nodes, [slow_endpoint(2, node_labels={"runs": "models"})]) as cluster:
        a, b, c = cluster.start()
        b.wait_for_replicas(2)
        with load_on(b) as load:
            a.kill()
            victim = busy_replica(b, lambda replica: replica["node"] == "c")
            psutil.Process(victim["pid"]).kill()
            b.wait_for_replicas(2, where=lambda replica: replica["pid"] != victim["pid"])
            c.kill()
            cluster.start("c")
            before = pids(c.wait_for_replicas(2))
            wait_for_states(b, a="down")
            refusal = b.admin("POST", "endpoints/chat/scale", {"replicas": 3})
            assert refusal.status == 503
            assert "leader" in refusal.json()["error"]["message"]

            cluster.start("a")
            b.change("POST", "endpoints/chat/scale", {"replicas": 3})
            assert before.items() < pids(b.wait_for_replicas(3)).items()
            load.wait_for_each_client()


def is_actor(path):
    """The others are the root, a replica's heading and a process."""
    parent = path.rpartition("/")[0]
    return parent not in ("", "node/workers/node_agent", "node/etcd_keeper")


def test_every_actor_is_healed_by_its_parent():
    with Cluster({"a": {"controller": True}, "b": {}}, [slow_endpoint(2)]) as cluster:
        a, b = cluster.start()
        a.wait_for_replicas(2)

        def actors():
            return {(each["node"], each["path"]): each for each in b.list("tree")}

        # A killed ingress takes its own clients along, so the load uses the other.
        victims = [key for key in actors() if key != ("b", "node/ingress") and is_actor(key[1])]
        assert sum(path.endswith("/kv_courier") for _, path in victims) == 2
        assert {"one-for-one", "one-for-all"} <= {each["strategy"] for each in actors().values()}
        with load_on(b) as load:
            for node, path in victims:
                before = wait_until(lambda key=(node, path): actors().get(key), f"{path} is there")
                b.admin("POST", f"nodes/{node}/restart-actor", {"path": path})

                def is_healed(key=(node, path), before=before):
                    now = actors().get(key)
                    return (
                        now and now["state"] == "running" and now["restarts"] > before["restarts"]
                    )

                wait_until(is_healed, f"{path} on {node} is restarted")
                b.wait_for_replicas(2)
                load.wait_for_each_client()
        assert len(b.list("events?kind=actor_failed&subject=node/recorder")) == 2
        b.change("POST", "endpoints/chat/scale", {"replicas": 1})
        a.wait_ready().wait_for_replicas(1)
        wait_idle(cluster)


def test_an_actor_that_keeps_failing_is_escalated():
    with Cluster({"a": {"controller": True}}, [tiny_endpoint()]) as cluster:
        a = cluster.start()["a"]

        def has_escalated():
            a.admin("POST", "nodes/a/restart-actor", {"path": "node/control/controller"})
            (branch,) = (each for each in a.list("tree") if each["path"] == "node/control")
            return branch["restarts"]

        wait_until(has_escalated, "the branch is restarted by the root")
        (event,) = a.list("events?kind=actor_failed&subject=node/control")
        assert "node/control/controller failed 8 times in a row" in event["message"]
        a.change("POST", "endpoints/chat/scale", {"replicas": 2})
        a.wait_for_replicas(2)


def test_a_node_that_is_told_to_stop_hands_over_and_exits():
    with Cluster(one_controller(), [slow_endpoint(3)]) as cluster:
        a, _, c = cluster.start()
        a.wait_for_replicas(3)
        with load_on(a) as load:
            worker = psutil.Process(busy_replica(a, lambda replica: replica["node"] == "c")["pid"])
            c.process.send_signal(signal.SIGTERM)
            assert c.wait_exit() == 0
            assert has_ended(worker)
            a.wait_for_replicas(3, where=lambda replica: replica["node"] != "c")
            load.wait_for_each_client()


@needs_namespaces
def test_both_sides_of_a_partition_go_on_serving_and_then_converge():
    with HostedCluster(three_controllers(), [slow_endpoint(3)]) as cluster:
        old = cluster.start()["a"].wait_for_leader()
        first, second = (node for node in cluster if node is not old)
        first.wait_for_replicas(3)
        with load_on(old, first, second) as load:
            busy_replica(first, lambda replica: replica["node"] == old.name)
            old.cut_off()
            new = first.wait_for_leader(other_than=old.name)
            first.change("POST", "endpoints/chat/scale", {"replicas": 4})
            assert old.admin("POST", "endpoints/chat/scale", {"replicas": 1}).status == 503
            first.wait_for_replicas(4, where=lambda replica: replica["node"] != old.name)
            load.wait_for_each_client()
            assert old.get("/ready").status == 200

            old.reconnect()
            for node in cluster:
                wait_for_states(node, a="up", b="up", c="up")
                node.wait_for_replicas(4)
                assert node.wait_for_leader(other_than=old.name) is new
            load.wait_for_each_client()
        wait_idle(cluster)
