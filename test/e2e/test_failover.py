"""A request's path between two nodes, when any part of it fails or an input breaks workers."""

import contextlib
import signal

import pytest
from cluster import Cluster, tiny_endpoint
from harness import wait_until

CRASHING_TOKEN = 17
# Slow steps keep a stream running while the test injects its fault.
FAULTS = f"crash_on={CRASHING_TOKEN},slow_step_ms=5"
SAMPLED = {
    "model": "chat",
    "prompt": [40, 41, 42],
    "seed": 1,
    "n": 2,
    "max_tokens": 100,
    "frequency_penalty": 0.5,
    "ignore_eos": True,
    "stream_options": {"include_usage": True},
}
ENDLESS = SAMPLED | {"n": 1, "max_tokens": 4000}


@pytest.fixture(scope="module")
def two_nodes():
    endpoint = tiny_endpoint(2, env={"TROUPE_WORKER_FAULTS": FAULTS})
    with Cluster({"a": {"controller": True}, "b": {}}, [endpoint]) as cluster:
        yield cluster.start()


@pytest.fixture(scope="module")
def undisturbed(two_nodes):
    with two_nodes["a"].stream("/v1/completions", SAMPLED) as stream:
        return answer_of(stream)


@pytest.fixture
def pair(two_nodes):
    """Two ingresses with a replica each. Every test must leave them idle."""
    wait_idle(two_nodes)
    yield two_nodes
    wait_idle(two_nodes)


def wait_idle(cluster):
    def is_idle(replica):
        return replica["running"] == replica["waiting"] == replica["kv_blocks_held"] == 0

    for node in cluster:
        replicas = node.wait_for_replicas(2, where=is_idle)
        assert {replica["node"] for replica in replicas} == {"a", "b"}


def replica_on(node):
    return next(each for each in node.replicas() if each["node"] == node.name)


def answer_of(events):
    *chunks, totals, last = events
    assert last == "[DONE]", last
    texts = {}
    for chunk in chunks:
        for choice in chunk["choices"]:
            texts[choice["index"]] = texts.get(choice["index"], "") + choice["text"]
    return texts, totals["usage"]["prompt_tokens"], totals["usage"]["completion_tokens"]


@contextlib.contextmanager
def streams_on_both_replicas(node, request):
    """Each has had its first output."""
    with contextlib.ExitStack() as stack:
        streams = {}

        def has_both():
            stream = stack.enter_context(node.stream("/v1/completions", request))
            if streams.setdefault(stream.headers["x-troupe-replica"], stream) is not stream:
                stream.close()
            return len(streams) == 2

        wait_until(has_both, "each replica has a stream")
        yield streams.values()


def kill_actor(node, name):
    (path,) = (
        actor["path"]
        for actor in node.list("tree")
        if actor["node"] == node.name and actor["path"].endswith(name)
    )
    # An ingress takes this very connection with it.
    with contextlib.suppress(ConnectionError):
        reply = node.admin("POST", f"nodes/{node.name}/restart-actor", {"path": path})
        assert reply.status < 300, reply.body


def events_of(node, kind):
    return node.list(f"events?kind={kind}&limit=10000")


def complete(node, prompt):
    return node.post("/v1/completions", {"model": "chat", "prompt": prompt, "max_tokens": 1})


def test_each_ingress_gets_the_same_answer_from_each_replica(pair, undisturbed):
    assert undisturbed[1:] == (3, 200)
    for node in pair:
        with streams_on_both_replicas(node, SAMPLED) as streams:
            assert [answer_of(stream) for stream in streams] == [undisturbed] * 2


@pytest.mark.parametrize(
    ("node", "actor"),
    [
        ("a", "router_shard"),
        ("a", "relay"),
        ("a", "peer_network"),
        ("a", "kv_courier"),
        ("a", "node_agent"),
        ("b", "relay"),
        ("b", "peer_network"),
        ("b", "kv_courier"),
        ("b", "node_agent"),
        ("b", "worker_link"),
    ],
)
def test_streams_go_on_unchanged_when_an_actor_on_their_path_dies(pair, undisturbed, node, actor):
    with streams_on_both_replicas(pair["a"], SAMPLED) as streams:
        kill_actor(pair[node], actor)
        assert [answer_of(stream) for stream in streams] == [undisturbed] * 2


@pytest.mark.parametrize("fault", ["actor dies", "node freezes"])
def test_the_streams_of_a_lost_ingress_are_cancelled(fault):
    """The only replica is on the other node, since of two the router may take either."""
    far = {"far": "yes"}
    endpoint = tiny_endpoint(env={"TROUPE_WORKER_FAULTS": FAULTS}, node_labels=far)
    with Cluster({"a": {"controller": True}, "b": {"labels": far}}, [endpoint]) as cluster:
        a, b = cluster.start()
        [before] = b.wait_for_replicas(1)
        with a.stream("/v1/completions", ENDLESS), contextlib.ExitStack() as healing:
            wait_until(lambda: replica_on(b)["running"], "the remote stream shows")
            if fault == "actor dies":
                kill_actor(a, "ingress")
            else:
                a.process.send_signal(signal.SIGSTOP)
                healing.callback(a.process.send_signal, signal.SIGCONT)
            wait_until(lambda: not replica_on(b)["running"], "the remote stream stops")
            after = replica_on(b)
        assert after["pid"] == before["pid"]
        assert after["steps"] - before["steps"] < ENDLESS["max_tokens"]
        a.wait_ready()


def test_kills_from_outside_never_use_up_a_request(pair, undisturbed):
    isolated = events_of(pair["a"], "request_isolated")
    with pair["a"].stream("/v1/completions", SAMPLED) as stream:
        for _ in range(4):
            killed = pair["a"].workers()
            for worker in killed:
                worker.kill()
            pids = {worker.pid for worker in killed}
            pair["a"].wait_for_replicas(2, where=lambda each, old=pids: each["pid"] not in old)
        assert answer_of(stream) == undisturbed
    assert events_of(pair["a"], "request_isolated") == isolated


def test_an_input_that_crashes_workers_is_blamed_and_its_neighbours_are_not(pair, undisturbed):
    restarts = sum(replica["restarts"] for replica in pair["a"].replicas())
    with streams_on_both_replicas(pair["a"], SAMPLED) as neighbours:
        verdict = complete(pair["a"], [50, CRASHING_TOKEN])
        assert [answer_of(stream) for stream in neighbours] == [undisturbed] * 2
    assert verdict.status == 400
    assert verdict.json()["error"]["code"] == "input_quarantined"
    assert "ran alone" in verdict.json()["error"]["message"]
    (event,) = wait_until(lambda: events_of(pair["b"], "input_quarantined"), "it is recorded")
    assert event["subject"] == "chat"
    assert verdict.headers["x-request-id"] in event["message"]

    for node in pair:
        assert "refused for another" in complete(node, [50, CRASHING_TOKEN]).body.decode()
        assert complete(node, [50]).status == 200
    wait_idle(pair)
    assert sum(replica["restarts"] for replica in pair["a"].replicas()) == restarts + 3
