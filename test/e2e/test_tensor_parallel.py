"""One replica on several workers, which live and die together."""

import signal

import pytest
from api import COMPLETIONS
from cluster import Cluster, tiny_endpoint
from harness import SMOLLM2, run_troupe, tiny_model
from operator_client import Operator
from ranks import ranks_of, signal_rank, text_across
from transfers import TCP, Meter, content, let_routers_time, long_completion, worker_env

ONE_NODE = {"a": {"controller": True}}


@pytest.fixture(scope="module")
def pairs():
    """Two replicas of two ranks."""
    endpoint = tiny_endpoint(2, tensor_parallel=2, env=worker_env(slow_step_ms=10))
    with Cluster(ONE_NODE, [endpoint]) as cluster:
        yield cluster.start()["a"]


def test_two_ranks_answer_as_one_does(serve, smollm2):
    split = serve(SMOLLM2, "--tensor-parallel", 2)
    body = {"prompt": "The capital of France is", "temperature": 0, "max_tokens": 12, "logprobs": 0}
    one, two = (each.post(COMPLETIONS, body).json()["choices"][0] for each in (smollm2, split))
    assert one["text"] == two["text"]
    scores = one["logprobs"]["token_logprobs"]
    assert two["logprobs"]["token_logprobs"] == pytest.approx(scores, abs=0.05)
    (whole,), (replica,) = smollm2.replicas(), split.replicas()
    assert replica["numerics_id"] == whole["numerics_id"] + "-tp2"
    assert replica["weights_id"] == whole["weights_id"]
    assert [each["rank"] for each in ranks_of(split, replica["id"], 2)] == [0, 1]


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize(
    "how", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM], ids=lambda how: how.name
)
def test_the_end_of_a_rank_changes_no_token_and_restarts_its_group_alone(pairs, rank, how):
    pids = {each["id"]: ranks_of(pairs, each["id"], 2) for each in pairs.wait_for_replicas(2)}
    expected = text_across(pairs, lambda _: None)
    hit = {}

    def disturb(replica):
        hit[replica] = signal_rank(pairs, replica, 2, rank, how)

    assert text_across(pairs, disturb) == expected
    for replica, before in pids.items():
        after = ranks_of(pairs, replica, 2, other_than=hit.get(replica, ()))
        assert replica in hit or after == before


def test_a_follower_has_logs_and_can_be_restarted(pairs):
    pids = [each["pid"] for each in ranks_of(pairs, "chat-0", 2)]
    operator = Operator(pairs)
    assert f"[worker {pids[1]} started" in str(operator.get("replicas/chat-0.1/logs"))
    operator.do("POST", "replicas/chat-0.1/restart")
    ranks_of(pairs, "chat-0", 2, other_than=pids)


def test_a_lone_group_that_loses_a_rank_comes_back_for_its_stream(serve):
    flags = ("--name", "chat", "--tensor-parallel", 3)
    server = serve(tiny_model("llama"), *flags, env=worker_env(slow_step_ms=10))
    expected = text_across(server, lambda _: None)
    assert (
        text_across(server, lambda replica: signal_rank(server, replica, 3, 2, signal.SIGKILL))
        == expected
    )


def test_serve_finishes_its_streams_before_its_ranks_end(serve):
    flags = ("--name", "chat", "--tensor-parallel", 2)
    server = serve(tiny_model("llama"), *flags, env=worker_env(slow_step_ms=10))
    expected = text_across(server, lambda _: None)
    assert text_across(server, lambda _: server.process.terminate()) == expected
    assert server.wait_exit() == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--tensor-parallel", 5), "each of 5 workers needs a head, but the model has 4"),
        (("--tensor-parallel", 2, "--max-context", 99999), "the model's own limit is 4096"),
    ],
)
def test_a_group_that_cannot_start_says_why(flags, words):
    result = run_troupe("serve", tiny_model("llama"), "--port", 0, *flags)
    assert result.returncode == 1
    assert words in result.stderr


def test_a_group_spans_a_rack_over_tcp_and_moves_when_a_node_is_lost():
    small = {"rack": "r1", "memory": "200MiB"}
    nodes = {"a": {"controller": True, "memory": "1MiB"}, "b": small, "c": small, "d": small}
    env = worker_env(TCP, slow_step_ms=10)
    endpoint = tiny_endpoint(tensor_parallel=2, resources={"memory": "100MiB"}, env=env)
    with Cluster(nodes, [endpoint]) as cluster:
        ingress = cluster.start()["a"]
        assert [each["node"] for each in ranks_of(ingress, "chat-0", 2)] == ["b", "c"]
        expected = text_across(ingress, lambda _: None)
        assert text_across(ingress, lambda _: cluster["c"].kill()) == expected
        (replica,) = ingress.wait_for_replicas(1)
        assert {each["node"] for each in ranks_of(ingress, replica["id"], 2)} == {"b", "d"}


def test_a_prompt_that_one_group_computes_goes_to_another_unchanged(pairs, serve):
    flags = ("--name", "chat", "--tensor-parallel", 2, "--prefill", 1, "--decode", 1)
    split = let_routers_time(serve(tiny_model("llama"), *flags, env=worker_env()))
    meter, body = Meter(split), long_completion(seed=1)
    assert content(split, body)[0] == content(pairs, body)[0]
    assert meter.transfers() == {"prefill done": 1}


@pytest.mark.parametrize(("senders", "receivers"), [(1, 2), (3, 2), (4, 1)])
def test_blocks_go_between_groups_of_different_sizes(serve, tiny, senders, receivers):
    flags = ("--prefill-tensor-parallel", senders, "--tensor-parallel", receivers)
    split = serve(tiny_model("llama"), "--prefill", 1, "--decode", 1, *flags, env=worker_env())
    meter, body = Meter(let_routers_time(split)), long_completion(max_tokens=1, temperature=0)
    found, expected = (
        content(each, body)[0][0]["logprobs"]["top_logprobs"][0] for each in (split, tiny)
    )
    assert sorted(found.values()) == pytest.approx(sorted(expected.values()), abs=0.05)
    assert meter.transfers() == {"prefill done": 1}
