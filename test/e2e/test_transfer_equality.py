"""A prompt that another worker has computed gives the answer of a single worker, bit for bit."""

import contextlib

import pytest
from api import BLOCK_TOKENS, THE, chat, completion, texts
from harness import SMOLLM2, Server, tiny_model, wait_until
from namespaces import needs_namespaces
from test_api_families import TINY
from transfers import (
    LEAST_SPLIT_TOKENS,
    SHARED_MEMORY,
    SPLIT,
    TCP,
    Meter,
    block_bytes,
    blocks_to_fetch,
    choices_at_once,
    content,
    let_routers_time,
    long_completion,
    three_hosts,
    tokens,
    uncached,
    wait_until_released,
    worker_env,
)

# What a tiny model computes in one step.
CHUNK_TOKENS = 1024
STORY = "The river ran past the mill, and the miller's daughter counted the boats going by. " * 4
TRANSPORTS = [SHARED_MEMORY, pytest.param(TCP, marks=needs_namespaces)]

COMMON_OPTIONS = {
    "greedy": {"temperature": 0},
    "sampled": {"temperature": 1.3, "seed": 0},
    "top_k": {"top_k": 5},
    "top_p": {"top_p": 0.6},
    "min_p": {"min_p": 0.2},
    "repetition_penalty": {"repetition_penalty": 1.8},
    "presence_penalty": {"presence_penalty": 1.5, "top_k": 4},
    "frequency_penalty": {"frequency_penalty": -1.5},
    "logit_bias": {"logit_bias": {str(THE): 6, "101": -100}},
    "n": {"n": 5},
    "one token": {"max_tokens": 1},
    "end token": {"ignore_eos": False, "logit_bias": {"288": 5}, "max_tokens": 60, "n": 3},
    "stop_token_ids": {"stop_token_ids": [THE], "logit_bias": {str(THE): 5}, "max_tokens": 60},
    "special tokens": {"skip_special_tokens": False, "logit_bias": {"290": 6}},
    "priority": {"priority": -5},
}
MESSAGES = [{"role": "system", "content": STORY}, {"role": "user", "content": "How many?"}]
REQUESTS = {
    **{f"chat, {name}": chat(messages=MESSAGES) | each for name, each in COMMON_OPTIONS.items()},
    **{f"text, {name}": completion(prompt=STORY) | each for name, each in COMMON_OPTIONS.items()},
    "chat, top_logprobs": chat(messages=MESSAGES, logprobs=True, top_logprobs=20, n=2),
    "chat, continued": chat(
        messages=[*MESSAGES, {"role": "assistant", "content": "About"}],
        continue_final_message=True,
        add_generation_prompt=False,
    ),
    "text, logprobs": completion(prompt=STORY, logprobs=20, n=2),
    "text, echo": completion(prompt=STORY, echo=True),
    "text, several prompts": completion(prompt=[STORY, "Hi", STORY[::-1], STORY + "So"], n=2),
    "text, several lists of tokens": completion(prompt=[tokens(200), tokens(70)], logprobs=1),
}


@contextlib.contextmanager
def split_over(transport, **settings):
    """Yields the ingress of one prefill and two decode replicas of the tiny Llama."""
    if transport == SHARED_MEMORY:
        flags = [f"--{name.replace('_', '-')}={each}" for name, each in settings.items()]
        with Server(tiny_model("llama"), *SPLIT, *flags, env=worker_env()) as server:
            yield let_routers_time(server)
    else:
        with three_hosts(**settings) as cluster:
            yield cluster["a"]


@pytest.fixture(scope="module", params=TRANSPORTS)
def transport(request):
    return request.param


@pytest.fixture(scope="module")
def shared_split(transport):
    with split_over(transport) as ingress:
        yield ingress


@pytest.fixture
def split(shared_split):
    """Every test must leave it idle."""
    yield shared_split
    wait_until_released(shared_split)


def assert_split_changes_nothing(split, single, body, transport=SHARED_MEMORY):
    """Returns how many blocks have crossed."""
    meter = Meter(split)
    assert content(split, body) == content(single, body)
    assert meter.transfers().keys() == {"prefill done"}
    assert meter.bytes().keys() == {transport}
    return meter.bytes()[transport] / block_bytes(split)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_option(split, tiny, transport, name, stream):
    body = uncached(REQUESTS[name] | {"stream": stream})
    assert_split_changes_nothing(split, tiny, body, transport)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_stop_string(split, tiny, transport, stream):
    body = long_completion(logit_bias=dict.fromkeys(map(str, b"abcdef"), 30), max_tokens=30, n=2)
    text = texts(tiny, body)[0]
    body["stop"] = [text[10:13]]
    assert len(texts(tiny, body)[0]) <= 10
    assert_split_changes_nothing(split, tiny, uncached(body | {"stream": stream}), transport)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("max_tokens", [0, 1, 5])
def test_a_prompt_that_is_scored_stays_on_its_decoder(split, tiny, max_tokens, stream):
    meter = Meter(split)
    body = long_completion(echo=True, max_tokens=max_tokens, stream=stream)
    assert content(split, body) == content(tiny, body)
    assert meter.bytes() == meter.transfers() == {}


@pytest.mark.parametrize("echo", [False, True])
def test_no_tokens_at_all(split, tiny, echo):
    body = long_completion(max_tokens=0, logprobs=None, echo=echo)
    assert content(split, body) == content(tiny, body)


@pytest.mark.parametrize(
    "length",
    [
        LEAST_SPLIT_TOKENS,
        *(LEAST_SPLIT_TOKENS + more for more in (1, 2)),
        *(3 * BLOCK_TOKENS + more for more in (-1, 0, 1, 2)),
        *(CHUNK_TOKENS + more for more in (-1, 0, 1, 2)),
    ],
)
def test_a_prompt_at_the_edge_of_a_block_or_a_chunk(split, tiny, transport, length):
    crossed = assert_split_changes_nothing(split, tiny, long_completion(length), transport)
    assert crossed == blocks_to_fetch(length)


def test_a_prompt_that_nearly_fills_the_context(tiny, transport):
    # So many blocks are timed, and a slow moment would keep later tests' prompts from being split.
    with split_over(transport) as split:
        crossed = assert_split_changes_nothing(split, tiny, long_completion(4080), transport)
    assert crossed == blocks_to_fetch(4080)


def test_choices_share_one_transfer(split, tiny, transport):
    crossed = assert_split_changes_nothing(split, tiny, long_completion(641, n=8), transport)
    assert crossed == blocks_to_fetch(641)


def test_many_requests_at_once(split, tiny, transport):
    meter = Meter(split)
    bodies = [long_completion(40 + 61 * seed, seed=seed, n=1 + seed % 3) for seed in range(20)]
    bodies += bodies[-4:]
    assert choices_at_once(split, bodies) == choices_at_once(tiny, bodies)
    assert meter.bytes().keys() == {transport}
    assert meter.transfers().keys() <= {"prefill done", "prefix done"}


@pytest.mark.parametrize("length", [1, BLOCK_TOKENS + 1, LEAST_SPLIT_TOKENS - 1])
def test_a_short_prompt_moves_nothing(split, tiny, length):
    meter = Meter(split)
    body = long_completion(length)
    assert content(split, body) == content(tiny, body)
    assert meter.bytes() == meter.transfers() == {}


def test_a_cached_prompt_moves_nothing(split, tiny, transport):
    body = long_completion(600)
    assert_split_changes_nothing(split, tiny, body, transport)
    wait_until_released(split)
    meter = Meter(split)
    assert content(split, body) == content(tiny, body)
    assert meter.bytes() == meter.transfers() == {}


def test_blocks_that_the_receiver_has_are_not_sent(split, tiny, transport):
    body = long_completion(5 * BLOCK_TOKENS + 1)
    assert assert_split_changes_nothing(split, tiny, body, transport) == 5
    wait_until_released(split)
    body["prompt"] += tokens(4 * BLOCK_TOKENS)
    assert assert_split_changes_nothing(split, tiny, body, transport) == 4


def test_a_pool_so_small_that_it_preempts(tiny, transport):
    bodies = [long_completion(200 + seed, seed=seed, n=3, max_tokens=125) for seed in range(5)]
    with split_over(transport, kv_blocks=8) as split:
        meter = Meter(split)
        assert choices_at_once(split, bodies) == choices_at_once(tiny, bodies)
        assert meter.bytes().keys() == {transport}
        assert meter.transfers().keys() <= {"prefill done", "prefix done"}
        wait_until(lambda: any(each["preemptions"] for each in split.replicas()), "one is counted")
        wait_until_released(split)


def test_int8(serve, transport):
    single = serve(tiny_model("llama"), "--quantize", "int8")
    with split_over(transport, quantize="int8") as split:
        assert_split_changes_nothing(split, single, long_completion(n=2), transport)


@pytest.mark.parametrize("name", TINY)
def test_a_model_family(serve, transport, name):
    single = serve(tiny_model(name))
    split = let_routers_time(serve(tiny_model(name), *SPLIT, env=worker_env(transport)))
    body = long_completion(400, n=2, max_tokens=20)
    assert_split_changes_nothing(split, single, body, transport)


def test_the_real_model(serve, smollm2):
    split = serve(SMOLLM2, *SPLIT)
    body = uncached(chat(messages=MESSAGES * 2, logprobs=True, top_logprobs=5, n=2, stream=True))
    assert_split_changes_nothing(split, smollm2, body)
    wait_until_released(split)
