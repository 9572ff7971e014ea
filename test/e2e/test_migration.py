"""A replica that is to end hands its running streams to another, with their KV blocks."""

import contextlib
import signal

import psutil
import pytest
from api import COMPLETIONS
from cluster import Cluster, tiny_endpoint
from harness import SMOLLM2, has_ended, tiny_model, wait_until
from namespaces import HostedCluster, needs_namespaces
from operator_client import Operator
from transfers import (
    SHARED_MEMORY,
    SPLIT,
    TCP,
    Meter,
    block_bytes,
    blocks_to_fetch,
    content,
    is_stopped,
    joined,
    long_completion,
    thawing,
    tokens,
    wait_until_released,
    worker_env,
)

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
# Its last block stays open for a second, and only the second part of a move brings such a block.
PROMPT_TOKENS = 514
# A stream takes three seconds, and a move a few hundredths.
STEP_MS = 15
SAMPLED = {"n": 3, "max_tokens": 200, "top_p": 0.9, "frequency_penalty": 0.4} | STREAMED


class RunningStream(contextlib.AbstractContextManager):
    """A stream that has had its first token."""

    def __init__(self, ingress, body):
        self.body = body
        self._stream = ingress.stream(COMPLETIONS, body)
        self._first = next(self._stream)
        self.replica = self._stream.headers["x-troupe-replica"]
        (entry,) = (each for each in ingress.replicas() if each["id"] == self.replica)
        self.node = entry["node"]
        self.worker = psutil.Process(entry["pid"])

    def __exit__(self, *_):
        self._stream.close()

    def finish(self):
        *events, last = self._stream
        assert last == "[DONE]"
        return joined([self._first, *events])


def slow_endpoint(replicas, transport=SHARED_MEMORY, **fields):
    return tiny_endpoint(replicas, env=worker_env(transport, slow_step_ms=STEP_MS), **fields)


def serve_slowly(serve, *flags, **faults):
    env = worker_env(slow_step_ms=STEP_MS, **faults)
    return serve(tiny_model("llama"), "--name", "chat", *flags, env=env)


@contextlib.contextmanager
def a_stream_on_each_replica(ingress):
    with contextlib.ExitStack() as stack:
        streams = [
            stack.enter_context(
                RunningStream(ingress, long_completion(PROMPT_TOKENS, seed=seed, **SAMPLED))
            )
            for seed in range(2)
        ]
        assert streams[0].replica != streams[1].replica
        yield streams


def assert_moves(ingress, single, streams, order, transport=SHARED_MEMORY):
    """`order()` makes the worker of just one of the streams leave."""
    meter = Meter(ingress)
    order()
    (moved,) = wait_until(
        lambda: [each for each in streams if has_ended(each.worker)], "a worker has ended"
    )
    choices = moved.body["n"]
    wait_until(
        lambda: sum(each["running"] for each in ingress.replicas()) == choices * len(streams),
        "all streams are seen to run without that worker",
    )
    for stream in streams:
        assert stream.finish() == content(single, stream.body)
    assert meter.transfers().keys() - {"migration done"} == {"precopy done"}
    assert meter.bytes().keys() == {transport}
    assert meter.bytes()[transport] >= blocks_to_fetch(PROMPT_TOKENS) * block_bytes(ingress)
    assert Operator(ingress).get("events?kind=requests_interrupted") == []
    wait_until_released(ingress)


def restart(ingress, stream):
    return lambda: Operator(ingress).do("POST", f"replicas/{stream.replica}/restart")


@pytest.mark.parametrize("flags", [("--replicas", 2), SPLIT], ids=["combined", "split"])
def test_restarting_a_replica(serve, tiny, flags):
    server = serve_slowly(serve, *flags)
    with a_stream_on_each_replica(server) as streams:
        assert_moves(server, tiny, streams, restart(server, streams[0]))


def test_a_rollout(serve, tiny):
    server = serve_slowly(serve)
    with RunningStream(server, long_completion(PROMPT_TOKENS, **SAMPLED)) as stream:
        order = Operator(server).do
        assert_moves(server, tiny, [stream], lambda: order("POST", "endpoints/chat/restart"))


def test_scaling_down(serve, tiny):
    server = serve_slowly(serve, "--replicas", 2)

    def scale():
        Operator(server).do("POST", "endpoints/chat/scale", {"replicas": 1})

    with a_stream_on_each_replica(server) as streams:
        assert_moves(server, tiny, streams, scale)


@pytest.mark.parametrize("how", ["drain", "SIGTERM"])
@pytest.mark.parametrize(
    ("kind", "transport"),
    [(Cluster, SHARED_MEMORY), pytest.param(HostedCluster, TCP, marks=needs_namespaces)],
)
def test_emptying_a_node(tiny, kind, transport, how):
    nodes = {"a": {"controller": True}, "b": {}}
    with kind(nodes, [slow_endpoint(2, transport)]) as cluster:
        a, b = cluster.start()
        a.wait_for_replicas(2)
        orders = {
            "drain": lambda: a.change("POST", "nodes/b/drain"),
            "SIGTERM": lambda: b.process.send_signal(signal.SIGTERM),
        }
        with a_stream_on_each_replica(a) as streams:
            assert_moves(a, tiny, streams, orders[how], transport)
        assert [each.node for each in streams if has_ended(each.worker)] == ["b"]
        if how == "SIGTERM":
            assert b.wait_exit() == 0


def test_a_stream_moves_again_and_again(serve, tiny):
    server = serve_slowly(serve, "--replicas", 2)
    meter = Meter(server)
    body = long_completion(PROMPT_TOKENS, **SAMPLED | {"n": 1, "max_tokens": 300})
    with RunningStream(server, body) as stream:
        for _ in range(3):
            wait_until(lambda: {r["state"] for r in server.replicas()} == {"ready"}, "both serve")
            (busy,) = wait_until(lambda: [r for r in server.replicas() if r["running"]], "it runs")
            worker = psutil.Process(busy["pid"])
            Operator(server).do("POST", f"replicas/{busy['id']}/restart")
            wait_until(lambda worker=worker: has_ended(worker), "its worker has ended")
            server.wait_for_replica(int(busy["id"][-1]), state="ready", running=0)
        assert stream.finish() == content(tiny, body)
    assert meter.transfers()["precopy done"] == 3


def test_a_stream_finishes_where_it_is_if_no_replica_can_take_its_blocks(serve, tiny):
    server = serve_slowly(serve)
    operator = Operator(server)
    meter = Meter(server)
    with RunningStream(server, long_completion(PROMPT_TOKENS, **SAMPLED)) as stream:
        endpoint = slow_endpoint(1, model=str(tiny_model("llama")), quantize="int8")
        operator.do("PUT", "endpoints/chat", endpoint | {"traffic": 100})
        operator.wait_for_event("kind=rollout_stepped")
        server.wait_for_replica(0, id=stream.replica, running=3)
        server.wait_for_replica(1, state="ready")
        assert stream.finish() == content(tiny, stream.body)
    wait_until(lambda: has_ended(stream.worker), "the old worker has ended")
    assert meter.bytes() == meter.transfers() == {}


@pytest.mark.parametrize("victim", ["sender", "receiver"])
@pytest.mark.parametrize("stage", ["accepting", "receiving", "sealed"])
def test_a_worker_is_killed_while_a_stream_moves(serve, tiny, stage, victim):
    marker = 1
    server = serve_slowly(serve, "--replicas", 2, **{f"stop_{stage}_on": marker})
    prompt = [marker, *tokens(PROMPT_TOKENS)]
    body = long_completion(prompt=prompt, **SAMPLED | {"max_tokens": 100})

    with RunningStream(server, body) as stream:
        (receiver,) = set(server.workers()) - {stream.worker}
        restart(server, stream)()
        wait_until(lambda: is_stopped(stream.worker) or is_stopped(receiver), "one has stopped")
        (stream.worker if victim == "sender" else receiver).kill()
        with thawing(server):
            assert stream.finish() == content(tiny, body)
            wait_until_released(server)


def test_the_real_model(serve, smollm2):
    server = serve(SMOLLM2, "--replicas", 2)
    body = long_completion(PROMPT_TOKENS, **SAMPLED | {"n": 2, "max_tokens": 60})
    with RunningStream(server, body) as stream:
        assert_moves(server, smollm2, [stream], restart(server, stream))
