"""A request's tokens and log probabilities depend on nothing but the request."""

import contextlib
import json
import random
import struct

import pytest
from api import (
    BLOCK_TOKENS,
    COMPLETIONS,
    answer,
    cached_tokens,
    completion,
    edited_model,
    refusal,
)
from harness import Server, tiny_model, wait_until

POOL_TOKENS = 8 * BLOCK_TOKENS


def scored(seed, prompt_tokens, **fields):
    prompt = random.Random(seed).choices(range(32, 256), k=prompt_tokens)
    return completion(prompt=prompt, seed=seed, logprobs=3, **fields)


def at_once(server, bodies):
    with contextlib.ExitStack() as stack:
        connections = [server.send("POST", COMPLETIONS, body) for body in bodies]
        for connection in connections:
            stack.callback(connection.close)
        return [json.load(connection.getresponse())["choices"] for connection in connections]


@pytest.fixture(params=["tiny", "smollm2"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def cramped():
    with Server(tiny_model("llama"), "--kv-blocks", POOL_TOKENS // BLOCK_TOKENS) as server:
        yield server


def test_alone_and_in_a_batch(server):
    bodies = [scored(seed, size, max_tokens=6) for seed, size in enumerate([1, 17, 33, 64, 130])]
    alone = [answer(server, body | {"cache_salt": "alone"})["choices"] for body in bodies]
    assert at_once(server, bodies) == alone


def test_cached_or_not(server):
    body = scored(10, 3 * BLOCK_TOKENS + 5, max_tokens=6)
    replies = [answer(server, body | {"cache_salt": salt}) for salt in ("a", "a", "b")]
    assert [cached_tokens(reply) for reply in replies] == [0, 3 * BLOCK_TOKENS, 0]
    assert replies[0]["choices"] == replies[1]["choices"] == replies[2]["choices"]


def test_only_the_shared_start_of_a_prompt_is_cached(tiny):
    body = scored(11, 4 * BLOCK_TOKENS, n=3)
    assert cached_tokens(answer(tiny, body)) == 0
    body["prompt"][2 * BLOCK_TOKENS] = 0
    assert cached_tokens(answer(tiny, body)) == 2 * BLOCK_TOKENS


def test_after_preemption(tiny, cramped):
    before = cramped.replicas()[0]["preemptions"]
    body = scored(12, 20, n=6, max_tokens=POOL_TOKENS // 2)
    assert answer(cramped, body)["choices"] == answer(tiny, body)["choices"]
    wait_until(lambda: cramped.replicas()[0]["preemptions"] > before, "a preemption is counted")
    cramped.wait_idle()


def test_prompts_that_only_fit_one_at_a_time_take_turns(tiny, cramped):
    before = cramped.replicas()[0]["preemptions"]
    bodies = [scored(seed, POOL_TOKENS * 2 // 3) for seed in range(20, 28)]
    assert at_once(cramped, bodies) == at_once(tiny, bodies)
    cramped.wait_idle()
    assert cramped.replicas()[0]["preemptions"] == before


@pytest.mark.parametrize("stream", [False, True])
def test_what_fits_the_context_but_not_the_pool_is_refused(cramped, stream):
    body = scored(13, POOL_TOKENS - 12, stream=stream, n=2)
    refusal(cramped.post(COMPLETIONS, body | {"max_tokens": 13}), POOL_TOKENS + 1, POOL_TOKENS)
    assert cramped.post(COMPLETIONS, body).status == 200


def test_a_small_pool_is_the_context_that_clients_are_told(cramped):
    assert cramped.get("/v1/models").json()["data"][0]["max_model_len"] == POOL_TOKENS
    assert cramped.post("/tokenize", {"prompt": "A"}).json()["max_model_len"] == POOL_TOKENS
    error = cramped.post(COMPLETIONS, scored(15, POOL_TOKENS)).json()["error"]
    assert (error["code"], error["param"]) == ("context_length_exceeded", "prompt")


def test_an_answer_of_open_length_ends_where_the_pool_does(cramped):
    body = {"messages": [{"role": "user", "content": "A"}], "ignore_eos": True}
    assert answer(cramped, body)["usage"]["total_tokens"] == POOL_TOKENS


def test_new_weights_under_the_same_name_are_served(serve, tmp_path):
    folder = edited_model(tmp_path / "model")
    body = scored(14, 2 * BLOCK_TOKENS + 1)
    before = answer(serve(folder), body)

    weights = bytearray((folder / "model.safetensors").read_bytes())
    (header_bytes,) = struct.unpack_from("<Q", weights)
    header = json.loads(weights[8 : 8 + header_bytes])
    begin, end = header["model.layers.0.mlp.down_proj.weight"]["data_offsets"]
    weights[8 + header_bytes + begin : 8 + header_bytes + end] = bytes(end - begin)
    (folder / "model.safetensors").write_bytes(weights)

    after = answer(serve(folder), body)
    assert cached_tokens(after) == 0
    assert after["choices"] != before["choices"]
