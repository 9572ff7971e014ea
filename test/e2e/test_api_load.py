"""Clients that leave, stall or come in crowds."""

import contextlib
import http.client
import resource
import select

import pytest
from api import (
    BLOCK_TOKENS,
    CHAT,
    COMPLETIONS,
    CONTEXT,
    answer,
    chat,
    completion,
    endless,
    refusal,
    texts,
)
from harness import PATIENCE, SANITIZED, Reply, Server, tiny_model, wait_until

streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def narrow():
    """Its pool holds one full context, so one long request makes the others wait."""
    with Server(tiny_model("llama"), "--kv-blocks", CONTEXT // BLOCK_TOKENS) as server:
        yield server


def pending(server, body, path=COMPLETIONS):
    """A request whose reply is left unread, and whose client leaves with the `with` block."""
    return contextlib.closing(server.send("POST", path, body))


def load(server):
    (replica,) = server.replicas()
    return replica


def sequences(server):
    replica = load(server)
    return replica["running"] + replica["waiting"]


def steps_when_idle(server):
    server.wait_idle()
    return load(server)["steps"]


@streamed_or_not
def test_leaving_in_decode_stops_the_work(tiny, stream):
    before = steps_when_idle(tiny)
    with pending(tiny, endless(stream=stream)):
        wait_until(lambda: load(tiny)["steps"] > before + 10 and sequences(tiny), "it decodes")
    assert steps_when_idle(tiny) < before + 4000


@streamed_or_not
def test_leaving_in_prefill_stops_the_work(tiny, stream):
    prompts = [[first] + [65 + stream] * 4000 for first in range(128)]
    before = steps_when_idle(tiny)
    with pending(tiny, completion(prompt=prompts, max_tokens=1, stream=stream)):
        wait_until(lambda: load(tiny)["steps"] > before, "it reads a prompt")
    tiny.wait_idle()
    usage = answer(tiny, completion(prompt=prompts[-1][:100]))["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == 0


@streamed_or_not
def test_leaving_the_queue_gives_up_the_place(narrow, stream):
    with pending(narrow, endless()):
        wait_until(lambda: sequences(narrow) > 0, "the pool is taken")
        with pending(narrow, endless(stream=stream, priority=1)):
            wait_until(lambda: sequences(narrow) > 128, "both requests are in")
        wait_until(lambda: 0 < sequences(narrow) <= 128, "only the first is left")
    narrow.wait_idle()


def test_leaving_at_once_leaves_nothing_behind(tiny):
    for count in range(100):
        tiny.send("POST", COMPLETIONS, endless(n=4, stream=count % 2 == 0)).close()
    assert len(texts(tiny, completion())) == 1
    tiny.wait_idle()


def test_a_better_priority_overtakes(tiny, narrow):
    with pending(narrow, endless()):
        wait_until(lambda: load(narrow)["waiting"] > 0, "the pool is full")
        assert texts(narrow, chat(priority=-1)) == texts(tiny, chat())
        assert load(narrow)["waiting"] > 0
    narrow.wait_idle()


def test_a_full_queue_refuses_and_recovers(narrow):
    with contextlib.ExitStack() as stack:
        # 34 requests of 128 choices are more than the queue and the pool hold together.
        crowd = [stack.enter_context(pending(narrow, endless())) for _ in range(34)]
        answered, _, _ = select.select([each.sock for each in crowd], [], [], PATIENCE)
        response = next(each for each in crowd if each.sock in answered).getresponse()
        reply = Reply(response.status, response.headers, response.read())
        assert refusal(reply, status=429)["code"] == "queue_full"
        # A sanitized replica is so slow that the router may refuse first, for the predicted wait.
        if not SANITIZED:
            assert b"4096" in reply.body
            assert reply.headers["retry-after"] == "1"
    narrow.wait_idle()
    assert len(texts(narrow, completion())) == 1


def test_a_client_that_stops_reading_is_cut_off(tiny):
    # The whole reply would be some 200 MB, in 4,000 steps.
    body = chat(n=45, max_tokens=4000, logprobs=True, top_logprobs=20, stream=True)
    before = steps_when_idle(tiny)
    expected = texts(tiny, chat())
    with pending(tiny, body, CHAT) as connection:
        response = connection.getresponse()
        assert texts(tiny, chat()) == expected
        # The counters reach the admin API later than the tokens reach their client.
        wait_until(lambda: load(tiny)["steps"] > before + 100, "the counters show the stream")
        assert steps_when_idle(tiny) < before + 4000
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            response.read()


def test_probes_are_answered_among_many_streams(tiny):
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(pending(tiny, endless(n=1, stream=True)))
        wait_until(lambda: sequences(tiny) >= 64, "the streams run")
        assert tiny.get("/health").status == tiny.get("/ready").status == 200
        assert sequences(tiny) > 0
    tiny.wait_idle()


def test_connections_over_the_limit_are_told_so(serve):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    server = serve(tiny_model("llama"), preexec_fn=few_files)
    with contextlib.ExitStack() as stack:
        for _ in range(128):
            stack.enter_context(contextlib.closing(server.send("GET", "/health")))
        refusal(server.get("/health"), "128 connections", status=503)
    wait_until(lambda: server.get("/health").status == 200, "there is room again")
