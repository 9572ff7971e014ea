"""How tokens become text, streamed and whole."""

import pytest
from api import (
    AND,
    END,
    HELLO,
    ING,
    THE,
    TURN,
    answer,
    by_choice,
    chat,
    chunks,
    completion,
    path_for,
    saying,
    streamed_texts,
    text_of,
    texts,
)

both_routes = pytest.mark.parametrize("ask", [chat, completion])
EMOJI = "🎭".encode()


def outcome(server, body):
    """The text and the finish reason, which streaming must not change."""
    (whole,) = answer(server, body)["choices"]
    (parts,) = by_choice(chunks(server, body))
    assert "".join(map(text_of, parts)) == text_of(whole)
    assert parts[-1]["finish_reason"] == whole["finish_reason"]
    return text_of(whole), whole["finish_reason"]


@both_routes
def test_a_character_in_several_tokens_is_sent_whole(tiny, ask):
    (parts,) = by_choice(chunks(tiny, ask(**saying(ord("A"), *EMOJI))))
    assert [text for text in map(text_of, parts) if text] == ["A", "🎭"]


@both_routes
def test_max_tokens_can_cut_a_character(tiny, ask):
    assert outcome(tiny, ask(**saying(ord("A"), *EMOJI[:3]))) == ("A\ufffd", "length")


@both_routes
def test_random_bytes_stream_as_they_read_whole(tiny, ask):
    body = ask(n=8, max_tokens=100, temperature=2)
    assert streamed_texts(tiny, body) == texts(tiny, body)


@both_routes
def test_line_separators_do_not_split_an_event(tiny, ask):
    body = ask(**saying(*"\u2028\r".encode()), stream=True)
    lines = tiny.post(path_for(body), body).body.decode().splitlines()
    assert all(line.startswith("data: ") for line in lines if line)
    assert streamed_texts(tiny, body) == ["\u2028\r"]


@both_routes
@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ("heing a", (" t", "stop")),
        (" the", ("", "stop")),
        (["nd", "ein"], (" th", "stop")),
        ("and", (" theing ", "stop")),
        ("and more", (" theing and", "length")),
        ("heinz", (" theing and", "length")),
        (["", None], (" theing and", "length")),
        ("Hello", (" theing and", "length")),
    ],
)
def test_no_part_of_a_stop_string_is_sent(tiny, ask, stop, expected):
    assert outcome(tiny, ask(**saying(THE, ING, AND), stop=stop)) == expected


def test_a_stop_string_ends_the_work_of_its_choice(tiny):
    body = completion(**saying(THE, ING), stop="ing") | {"max_tokens": 4000}
    assert answer(tiny, body)["usage"]["completion_tokens"] == 2
    tiny.wait_idle()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"ignore_eos": False}, (" the", "stop")),
        ({}, (" theing", "length")),
        ({"skip_special_tokens": False}, (" the<|end|><|turn|>ing", "length")),
        ({"stop_token_ids": [TURN]}, (" the", "stop")),
    ],
)
def test_end_tokens_and_special_tokens(tiny, fields, expected):
    assert outcome(tiny, completion(**saying(THE, END, TURN, ING), **fields)) == expected


@both_routes
def test_usage_is_one_last_chunk_and_only_on_request(tiny, ask):
    *events, last = chunks(tiny, ask(n=2, stream_options={"include_usage": True}))
    assert last["choices"] == []
    assert last["usage"] == answer(tiny, ask(n=2))["usage"]
    for options in (None, {}, {"include_usage": False}):
        events += chunks(tiny, ask(n=2, stream_options=options))
    assert all(event["choices"] and not event.get("usage") for event in events)


def test_each_chat_choice_opens_with_its_role(tiny):
    for first, *rest in by_choice(chunks(tiny, chat(n=3))):
        assert first["delta"] == {"role": "assistant", "content": ""}
        assert not any("role" in part["delta"] for part in rest)


def test_replies_name_their_request_and_replica(tiny):
    (replica,) = tiny.replicas()
    whole = tiny.post(path_for(chat()), chat())
    assert whole.headers["x-troupe-replica"] == replica["id"]
    assert whole.json()["id"] == f"chatcmpl-{whole.headers['x-request-id']}"
    with tiny.stream(path_for(chat()), chat(), {"X-Request-ID": "mine-1"}) as stream:
        assert stream.headers["x-troupe-replica"] == replica["id"]
        assert stream.headers["x-request-id"] == "mine-1"
        assert stream.headers["content-type"].startswith("text/event-stream")


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hel"}, "lo"]}]},
        {"messages": [HELLO[0] | {"name": None, "tool_calls": []}]},
        {"max_tokens": None, "max_completion_tokens": 12},
        {"max_tokens": 3, "max_completion_tokens": 12.0},
        {"model": ""},
        {"user": "u", "store": False, "metadata": {"a": "b"}, "service_tier": "auto", "new": 1},
        {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "best_of": 1},
        {"response_format": {"type": "text"}, "modalities": ["text"], "length_penalty": 1.0},
        {"logit_bias": [], "stream_options": [], "chat_template_kwargs": [], "stop": []},
        {"logit_bias": {"5": None}, "logprobs": False, "top_logprobs": 0, "top_k": -1},
    ],
    ids=str,
)
def test_other_spellings_of_a_request(tiny, fields):
    assert answer(tiny, chat(**fields))["choices"] == answer(tiny, chat())["choices"]


@both_routes
def test_null_is_as_absent(tiny, ask):
    names = (
        "model temperature top_p top_k min_p presence_penalty frequency_penalty repetition_penalty "
        "logit_bias stop stop_token_ids n best_of logprobs top_logprobs echo suffix stream "
        "stream_options tools tool_choice functions response_format audio user priority "
        "max_completion_tokens reasoning_effort chat_template_kwargs cache_salt"
    )
    nulls = dict.fromkeys(names.split())
    assert answer(tiny, ask(**nulls))["choices"] == answer(tiny, ask())["choices"]
