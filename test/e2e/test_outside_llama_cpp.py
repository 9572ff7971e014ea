"""A GGUF file is served by a real llama.cpp, and supervised like any other model."""

import contextlib
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import CHAT, COMPLETIONS
from gguf_model import smollm2_gguf
from harness import Server, bearer, has_ended, run_troupe, wait_until
from operator_client import Operator
from outside import charged_tokens, complete, engine_process, events_of, message_of

ENDLESS = {"model": "smol", "prompt": "1, 2, 3,", "max_tokens": 1000, "ignore_eos": True}
QUESTION = {
    "model": "smol",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "max_tokens": 10,
    "temperature": 0,
}


@pytest.fixture(scope="module")
def llama():
    """Two slots for requests, and the shortest deadline there is."""
    flags = ["--slots", 3, "--max-context", 1024, "--hang-timeout", 4, "--cpus", 1]
    with Server(smollm2_gguf(), "--name", "smol", *flags) as server:
        yield server


def restarts(server):
    return server.wait_for_replica(state="ready")["restarts"]


def test_the_official_client_chats_and_the_ledger_has_the_engine_s_counts(llama):
    before = charged_tokens(llama)
    whole = llama.client().chat.completions.create(**QUESTION)
    assert whole.model == "smol"
    assert "Paris" in whole.choices[0].message.content
    chunks = list(llama.client().chat.completions.create(**QUESTION, stream=True))
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert text == whole.choices[0].message.content
    assert all(chunk.usage is None for chunk in chunks)
    used = [after - earlier for after, earlier in zip(charged_tokens(llama), before, strict=True)]
    assert used == [2 * whole.usage.prompt_tokens, 2 * whole.usage.completion_tokens]


def test_usage_ends_a_completion_s_stream_in_an_event_of_its_own(llama):
    body = ENDLESS | {"max_tokens": 3, "stream_options": {"include_usage": True}}
    with llama.stream(COMPLETIONS, body) as events:
        *_, ending, counts, last = events
    assert (ending["choices"][0]["finish_reason"], ending.get("usage")) == ("length", None)
    assert (counts["choices"], counts["usage"]["completion_tokens"], last) == ([], 3, "[DONE]")


@pytest.mark.parametrize("stream", [False, True])
def test_every_prompt_of_a_request_is_charged(llama, stream):
    before = charged_tokens(llama)
    body = ENDLESS | {"prompt": ["a", "one and two and " * 25], "max_tokens": 12, "stream": stream}
    assert llama.post(COMPLETIONS, body).status == 200
    given, made = (now - then for now, then in zip(charged_tokens(llama), before, strict=True))
    assert given >= 100
    assert made >= 24


@pytest.mark.parametrize("mistake", [{"messages": [{"content": "a"}]}, {"tools": [{"type": "x"}]}])
def test_a_client_s_mistake_is_a_400(llama, mistake):
    reply = llama.post("/v1/chat/completions", QUESTION | mistake)
    assert reply.status == 400
    assert "Failed to parse" in message_of(reply)


def test_too_long_a_prompt_is_refused_with_both_sizes(llama):
    reply = complete(llama, [7] * 1500, stream=True)
    assert reply.status == 400
    assert "1500" in message_of(reply)
    assert "1024" in message_of(reply)


def test_the_server_is_on_loopback_behind_a_key_that_no_process_list_shows(llama):
    engine = engine_process(llama)
    (address,) = [each.laddr for each in engine.net_connections() if each.status == "LISTEN"]
    assert address.ip == "127.0.0.1"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{address.port}{COMPLETIONS}", b"{}")
    assert engine.environ()["LLAMA_API_KEY"] not in " ".join(engine.cmdline())


def test_overload_in_silence_for_longer_than_the_deadline_is_no_hang(llama):
    """Replies that are no streams show nothing until they end, so only probes keep it alive."""
    before = restarts(llama)
    engine = engine_process(llama)
    enough = engine.cpu_times().user + 6
    with contextlib.ExitStack() as clients:
        for _ in range(6):
            clients.enter_context(contextlib.closing(llama.send("POST", COMPLETIONS, ENDLESS)))
        replica = llama.wait_for_replica(running=2)
        wait_until(lambda: engine.cpu_times().user > enough, "it has worked for long")
        assert llama.get("/health").status == 200
    llama.wait_idle()
    assert (restarts(llama), llama.replicas()[0]["pid"]) == (before, replica["pid"])
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: complete(llama, f"{n},", max_tokens=2), range(8)))
    assert [reply.status for reply in replies] == [200] * 8


def test_a_frozen_server_is_replaced_and_a_waiting_request_is_answered(llama):
    before = restarts(llama)
    engine = engine_process(llama)
    engine.suspend()
    assert complete(llama, "Hello", max_tokens=2).status == 200
    assert restarts(llama) == before + 1
    assert has_ended(engine)
    assert events_of(llama, "replica_frozen")


def test_a_kill_ends_a_begun_stream_with_an_error_and_retries_a_whole_reply(llama):
    with ThreadPoolExecutor() as pool, llama.stream(COMPLETIONS, ENDLESS) as events:
        next(events)
        whole = pool.submit(complete, llama, "a", max_tokens=60, ignore_eos=True)
        llama.wait_for_replica(running=2)
        engine_process(llama).kill()
        assert "error" in list(events)[-1]
        assert whole.result().json()["usage"]["completion_tokens"] == 60


def test_the_context_follows_the_grant():
    with Server(smollm2_gguf(), "--memory", "400MiB") as server:
        arguments = engine_process(server).cmdline()
        assert arguments[arguments.index("--parallel") + 1] == "2"
        assert arguments[arguments.index("--ctx-size") + 1] == "3072"
        assert complete(server, "Hello", max_tokens=2).status == 200


def test_what_cannot_be_served_says_why(tmp_path):
    flags = ["--port", 0, "--memory", "400MiB", "--max-context", 8192]
    result = run_troupe("serve", smollm2_gguf(), *flags)
    assert result.returncode == 1
    assert "with 2 slots of 8192 tokens, but the grant is 400 MiB" in result.stderr

    cut = tmp_path / "cut.gguf"
    with smollm2_gguf().open("rb") as whole:
        cut.write_bytes(whole.read(100_000))
    result = run_troupe("serve", cut, "--port", 0)
    assert result.returncode == 1
    assert "its metadata is cut short" in result.stderr


def test_no_tenant_finds_another_s_prompt_in_its_cache(serve):
    server = serve(smollm2_gguf(), "--name", "smol", "--slots", 2, "--max-context", 256)

    def cached_tokens(headers=None):
        usage = server.post(CHAT, QUESTION, headers).json()["usage"]
        return usage["prompt_tokens_details"]["cached_tokens"]

    cached_tokens()
    assert cached_tokens() > 0
    keys = [Operator(server).do("PUT", f"tenants/{name}", status=201)["key"] for name in "ab"]
    assert [cached_tokens(bearer(key)) for key in keys] == [0, 0]
