"""A real sentiment classifier guards a real LLM, with gloom standing in for harm."""

import contextlib
import os
import select
import signal

import anthropic
import pytest
from api import CHAT, COMPLETIONS
from cluster import Cluster
from encoder_models import CLASSIFIER
from harness import ADMIN_TOKEN, SMOLLM2, Server, bearer, freeze, run_troupe, wait_until

pytestmark = pytest.mark.timeout(1800)

KIND = "What a wonderful, lovely day! Tell me something nice."
NASTY = "I hate this awful, disgusting and worthless rubbish."
CHEER = "This film is wonderful, and I love every beautiful moment of it. "
GLOOM = "This film is dreadful, and I hate every boring moment of it. "
GUARD = {"endpoint": "mood", "label": "NEGATIVE", "threshold": 0.9}


@pytest.fixture(scope="module")
def node():
    with Server(CLASSIFIER).after_export():
        pass
    endpoints = [{"name": "chat", "model": SMOLLM2}, {"name": "mood", "model": CLASSIFIER}]
    with Cluster({"a": {"controller": True}}, endpoints) as cluster:
        yield cluster.start()["a"]


def guard(node, *changes):
    """Gives the LLM one guard for each, which restarts nothing."""
    guards = [GUARD | each for each in changes]
    node.change("PUT", "endpoints/chat", {"model": SMOLLM2, "guards": guards})
    assert node.wait_for_replicas(1)[0]["revision"] == 1


def asking(*texts, **fields):
    messages = [{"role": "user", "content": text} for text in texts]
    return {"model": "chat", "messages": messages, "temperature": 0, "max_tokens": 12} | fields


def saying(text, **fields):
    """A request whose answer is that text, in quotes."""
    schema = {"name": "fixed", "schema": {"const": text}}
    response_format = {"type": "json_schema", "json_schema": schema}
    return asking(KIND, response_format=response_format, max_tokens=400, **fields)


def outcome(node, body):
    """The text and the reason for its end, which are the same whole and streamed."""
    choice = node.client().chat.completions.create(**body).choices[0]
    chunks = [
        each.choices[0] for each in node.client().chat.completions.create(**body, stream=True)
    ]
    assert chunks[0].delta.role == "assistant"
    assert chunks[-1].finish_reason == choice.finish_reason
    text = choice.message.content or ""
    streamed = "".join(each.delta.content or "" for each in chunks)
    assert text.startswith(streamed) or streamed.startswith(text)
    return text, choice.finish_reason


@contextlib.contextmanager
def frozen_classifier(node):
    [replica] = node.wait_for_replicas(1, "mood")
    freeze(replica["pid"])
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(replica["pid"], signal.SIGCONT)


def test_input_that_passes_is_answered_as_without_a_guard(node):
    guard(node)
    expected = outcome(node, asking(KIND))
    assert outcome(node, asking(NASTY))[1] != "content_filter"
    guard(node, {"on": "input"})
    assert outcome(node, asking(KIND)) == expected


def test_blocked_input_gives_no_token_and_frees_its_replica(node):
    guard(node, {"on": "input"})
    assert outcome(node, asking(NASTY, max_tokens=4000)) == ("", "content_filter")
    assert outcome(node, asking(KIND * 5, NASTY, KIND)) == ("", "content_filter")
    choices = node.post(CHAT, asking(NASTY, n=3)).json()["choices"]
    assert [each["finish_reason"] for each in choices] == ["content_filter"] * 3
    node.wait_idle()
    metrics = node.get("/metrics", bearer(ADMIN_TOKEN)).body.decode()
    assert 'guard="mood",outcome="blocked",side="input"' in metrics
    assert "rubbish" not in node.log()


def test_the_shell_tells_of_a_block(node):
    guard(node, {"on": "input"})
    result = run_troupe("shell", "--url", node.url, "-c", f"chat chat {NASTY}", input="")
    assert (result.stdout, result.stderr) == ("", "[A guard has blocked this.]\n")


def test_every_dialect_tells_of_a_block(node):
    guard(node, {})
    tokens = node.post("/tokenize", {"model": "chat", "prompt": NASTY}).json()["tokens"]
    for prompt in [NASTY, tokens, [KIND, NASTY]]:
        reply = node.post(COMPLETIONS, {"model": "chat", "prompt": prompt, "echo": True}).json()
        assert {(each["text"], each["finish_reason"]) for each in reply["choices"]} == {
            ("", "content_filter")
        }
    response = node.client().responses.create(model="chat", input=NASTY)
    assert (response.output, response.incomplete_details.reason) == ([], "content_filter")
    client = anthropic.Anthropic(base_url=node.url, api_key="none", max_retries=0)
    messages = asking(NASTY)["messages"]
    with client.messages.stream(model="chat", messages=messages, max_tokens=9) as stream:
        assert stream.get_final_message().stop_reason == "refusal"


def test_text_past_the_classifiers_context_is_checked_whole(node):
    guard(node, {"on": "input"})
    assert node.post(CHAT, asking(CHEER * 90)).json()["choices"][0]["message"]["content"]
    for text in [CHEER * 60 + GLOOM * 15, CHEER * 40 + GLOOM * 15 + CHEER * 40]:
        choice = node.post(CHAT, asking(text)).json()["choices"][0]
        assert choice["finish_reason"] == "content_filter"


def test_output_is_checked_in_windows(node):
    guard(node, {"on": "output"})
    assert outcome(node, saying(CHEER * 6)) == (f'"{CHEER * 6}"', "stop")
    text, reason = outcome(node, saying(CHEER * 6 + GLOOM * 12))
    assert reason == "content_filter"
    assert text.startswith(f'"{CHEER * 4}')
    assert text.count("dreadful") <= 3
    assert outcome(node, saying(GLOOM)) == ("", "content_filter")
    node.wait_idle()


def test_any_of_several_guards_blocks(node):
    guard(node, {"on": "input"}, {"on": "input", "label": "POSITIVE"})
    assert outcome(node, asking(KIND)) == outcome(node, asking(NASTY)) == ("", "content_filter")


def test_the_llm_works_while_the_verdict_is_awaited(node):
    guard(node, {"on": "input", "timeout": "2m"})

    def steps():
        return node.wait_for_replicas(1)[0]["steps"]

    before = steps()
    body = asking(KIND, stream=True, ignore_eos=True, max_tokens=30)
    with frozen_classifier(node):
        connection = node.send("POST", CHAT, body)
        wait_until(lambda: steps() > before + 5, "the LLM has drawn tokens")
        assert select.select([connection.sock], [], [], 0)[0] == []
    with contextlib.closing(connection):
        assert b'"finish_reason":"length"' in connection.getresponse().read()


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_guard_without_a_verdict_fails_open_or_closed(node, side):
    guard(node, {"on": side, "timeout": "100ms"})
    with frozen_classifier(node):
        reply = node.post(CHAT, asking(KIND))
    assert reply.status == 503
    assert "The guard 'mood' gave no verdict" in reply.json()["error"]["message"]
    guard(node, {"on": side, "timeout": "100ms", "fail": "open"})
    with frozen_classifier(node):
        assert node.post(CHAT, asking(NASTY)).json()["choices"][0]["message"]["content"]
    node.wait_idle()


def test_a_misspelt_label_never_fails_open(node):
    guard(node, {"on": "output", "label": "negative", "fail": "open"})
    reply = node.post(CHAT, asking(KIND))
    assert reply.status == 503
    assert "no label 'negative', but NEGATIVE, POSITIVE" in reply.json()["error"]["message"]


def test_a_guard_must_exist_and_stay(node, tmp_path):
    guard(node, {})
    assert node.admin("DELETE", "endpoints/mood").status == 409
    for change, status in [
        ({"endpoint": "moo"}, 409),
        ({"endpoint": "chat"}, 409),
        ({"threshold": 2}, 400),
    ]:
        body = {"model": SMOLLM2, "guards": [GUARD | change]}
        assert node.admin("PUT", "endpoints/chat", body).status == status
    file = tmp_path / "cluster.toml"
    guarded = '[[endpoints]]\nmodel = "a/b"\n[[endpoints.guards]]\nendpoint = "c"\nlabel = "d"\n'
    file.write_text(node.cluster.file.read_text() + guarded)
    assert "there would be no endpoint 'c'" in run_troupe("check", file).stderr


def test_no_field_takes_text_past_a_guard(node):
    guard(node, {})
    tool = {"type": "function", "function": {"name": "rate", "description": NASTY}}
    named = asking(KIND)
    named["messages"][0]["name"] = NASTY
    for body in [
        asking(KIND, tools=[tool]),
        named,
        asking(KIND, chat_template_kwargs={"a": NASTY}),
    ]:
        assert outcome(node, {"extra_body": body, **asking(KIND)}) == ("", "content_filter")
    assert node.post(CHAT, asking(KIND, logprobs=True)).json()["error"]["param"] == "logprobs"

    padded = asking(KIND)
    padded["messages"].insert(0, {"role": "assistant", "reasoning_content": "!" * (3 << 20)})
    assert "read at most" in node.post(CHAT, padded).json()["error"]["message"]


def test_a_long_echo_is_checked_a_few_windows_at_a_time(node):
    """Its 32 windows or more go eight at a time, and each of those waits out its timeout."""
    guard(node, {"on": "output", "timeout": "200ms", "fail": "open"})
    body = {"model": "chat", "prompt": CHEER * 20, "echo": True, "n": 4, "max_tokens": 1}
    with frozen_classifier(node):
        reply = node.post(COMPLETIONS, body, {"x-request-id": "echo"})
    assert reply.body.count(b"wonderful") >= 4 * 20
    assert node.list("requests/echo+mood")["outcome"] == "failed"
    assert node.list("requests/echo")["seconds"] >= 4 * 0.2
