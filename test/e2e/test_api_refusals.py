"""Bad requests get an error that names the field, the value and the limit."""

import json

import pytest
from api import (
    CHAT,
    COMPLETIONS,
    CONTEXT,
    HELLO,
    VOCABULARY,
    answer,
    chat,
    completion,
    path_for,
    refusal,
)


def said(content, role="user", **fields):
    return {"messages": [{"role": role, "content": content} | fields]}


def field_name(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize("ask", [chat, completion])
@pytest.mark.parametrize(
    ("field", "value", "quoted"),
    [
        ("temperature", 2.5, ["2.5", "0 to 2"]),
        ("temperature", "0.5", ['"0.5"', "number"]),
        ("top_p", -0.5, ["-0.5", "0 to 1"]),
        ("min_p", 1.5, ["1.5", "0 to 1"]),
        ("top_k", -2, ["-2", "from -1"]),
        ("presence_penalty", 3, ["3", "-2 to 2"]),
        ("frequency_penalty", -3, ["-3", "-2 to 2"]),
        ("repetition_penalty", 0, ["is 0", "0.01 to 100"]),
        ("seed", 1.5, ["1.5", "integer"]),
        ("n", 0, ["is 0", "1 to 128"]),
        ("n", 129, ["129", "1 to 128"]),
        ("max_tokens", -1, ["-1", "integer"]),
        ("max_completion_tokens", 2**40, [2**40, 2**31 - 1]),
        ("stream", "true", ['"true"', "true or false"]),
        ("stop", 5, ["5", "string"]),
        ("stop", ["a"] * 33, ["33", "32"]),
        ("stop", "a" * 1025, ["1025", "1024"]),
        ("stop_token_ids", [VOCABULARY], [VOCABULARY, VOCABULARY - 1]),
        ("stop_token_ids", [1] * 257, ["257", "256"]),
        ("logit_bias", {"the": 1}, ['"the"', "token ids"]),
        ("logit_bias", {VOCABULARY: 1}, [VOCABULARY, VOCABULARY - 1]),
        ("logit_bias", {-1: 1}, ["-1", VOCABULARY - 1]),
        ("logit_bias", dict.fromkeys(range(4097), 1), ["4097", "4096"]),
        ("priority", 1001, ["1001", "1000"]),
        ("cache_salt", "a" * 1025, ["1025", "1024"]),
        ("model", 5, ["5", "string"]),
    ],
    ids=lambda value: field_name(value)[:24],
)
def test_a_bad_value(tiny, ask, field, value, quoted):
    body = ask(**{field: value})
    error = refusal(tiny.post(path_for(body), body), field, *quoted)
    assert (error["param"], error["type"]) == (field, "invalid_request_error")


@pytest.mark.parametrize(
    ("field", "body", "quoted"),
    [
        ("messages", chat(messages=None), ["required"]),
        ("messages", chat(messages=[]), ["at least one"]),
        ("messages", chat(messages="Hello"), ['"Hello"', "array"]),
        ("messages", chat(messages=HELLO * 16385), ["16385", "16384"]),
        ("messages[1]", chat(messages=[*HELLO, 5]), ["5", "object"]),
        ("messages[0].role", said("a", role="robot"), ['"robot"', '"user"']),
        ("messages[0].content", said(None), ["required"]),
        ("messages[0].content", said(5), ["5", "string"]),
        ("messages[0].content", said(["a"] * 1025), ["1025", "1024"]),
        ("messages[0].content[0].text", said([{"type": "text"}]), ["required"]),
        ("max_tokens", chat(max_tokens=0), ["from 1"]),
        ("top_logprobs", chat(top_logprobs=2), ["2", "'logprobs'"]),
        ("top_logprobs", chat(logprobs=True, top_logprobs=21), ["21", "0 to 20"]),
        ("logprobs", completion(logprobs=21), ["21", "0 to 20"]),
        ("logprobs", completion(logprobs=20, n=100, max_tokens=2000), [4_200_000, 4_000_000]),
        ("logit_bias.5", completion(logit_bias={5: 101}), ["101", "-100 to 100"]),
        ("stop[1]", completion(stop=["a", 5]), ["5", "string"]),
        ("prompt", completion(prompt=None), ["required"]),
        ("prompt", completion(prompt=[]), ["at least one"]),
        ("prompt", completion(prompt=[1, VOCABULARY]), [VOCABULARY, VOCABULARY - 1]),
        ("prompt", completion(prompt=["a"] * 129), ["129", "128"]),
        ("prompt[1]", completion(prompt=[1, -1]), ["-1", "token id"]),
        ("prompt[1][0]", completion(prompt=[[1], [2**32 + 1]]), [2**32 + 1, "token id"]),
        ("n", completion(prompt=["a"] * 3, n=43), ["129", "128"]),
    ],
    ids=field_name,
)
def test_a_bad_part(tiny, field, body, quoted):
    assert refusal(tiny.post(path_for(body), body), *quoted)["param"] == field


def test_values_at_their_limits_are_served(tiny):
    body = completion(
        n=128,
        max_tokens=2,
        stop=[f"{place:1024}" for place in range(32)],
        temperature=2,
        presence_penalty=-2,
        frequency_penalty=2,
        repetition_penalty=0.01,
        logit_bias={0: -100, VOCABULARY - 1: 100},
        top_k=2**31 - 1,
        logprobs=20,
        priority=-1000,
    )
    assert answer(tiny, body)["usage"]["completion_tokens"] == 256


@pytest.mark.parametrize(
    ("field", "body"),
    [
        ("tools", completion(tools=[{"type": "function", "function": {"name": "f"}}])),
        ("tools[0].type", chat(tools=[{"type": "custom", "custom": {"name": "f"}}])),
        ("functions", chat(functions=[{"name": "f"}])),
        ("modalities", chat(modalities=["text", "audio"])),
        ("reasoning_effort", completion(reasoning_effort="high")),
        ("web_search_options", chat(web_search_options={})),
        ("echo", chat(echo=True)),
        ("system", chat(system="Be brief.")),
        ("messages[0].role", said("5", role="function", name="f")),
        ("messages[0].content[0].type", said([{"type": "image_url", "image_url": {"url": ""}}])),
        ("suffix", completion(suffix="end")),
        ("best_of", completion(best_of=2)),
        ("guided_regex", completion(guided_regex="a+")),
        ("min_tokens", completion(min_tokens=5)),
        ("truncate_prompt_tokens", completion(truncate_prompt_tokens=5)),
        ("grammar", completion(grammar='root ::= "a"')),
        ("max_new_tokens", completion(max_new_tokens=5)),
    ],
    ids=field_name,
)
def test_what_is_not_built_is_not_ignored(tiny, field, body):
    error = refusal(tiny.post(path_for(body), body), field, "not supported")
    assert (error["param"], error["code"]) == (field, "unsupported_parameter")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("body", "quoted"),
    [
        (completion(prompt="X" * 5000), ["5000"]),
        (completion(prompt=["X", "X" * CONTEXT], max_tokens=None), []),
        (completion(prompt="X" * 4000, max_tokens=97), ["4000", "97", "96"]),
        (chat(**said("X" * 5000)), ["5016"]),
        (completion(prompt="X" * 2_000_000), ["2000000 bytes"]),
    ],
)
def test_a_prompt_is_never_cut_to_fit(tiny, body, quoted, stream):
    reply = tiny.post(path_for(body), body | {"stream": stream})
    error = refusal(reply, f"maximum context length is {CONTEXT}", *quoted)
    assert error["code"] == "context_length_exceeded"


@pytest.mark.parametrize(
    ("body", "quoted"),
    [
        (b"", "empty"),
        (b'{"prompt": "a"', "not valid JSON"),
        (b"{'prompt': 'a'}", "not valid JSON"),
        (b'{"prompt": "a"} {}', "not valid JSON"),
        (b'{"prompt": "a", "top_p": NaN}', "not valid JSON"),
        (b'{"prompt": "a", "top_p": 1e999}', "number"),
        (b'{"prompt": "a\nb"}', "line break"),
        (b'{"prompt": "caf\xe9"}', "UTF-8"),
        (b'["a"]', "JSON object"),
        (b"prompt=a", "prompt=a"),
    ],
)
def test_a_body_that_is_not_a_json_object(tiny, body, quoted):
    for path in (CHAT, COMPLETIONS, "/tokenize", "/detokenize"):
        refusal(tiny.post(path, body), quoted)


def test_nesting_has_a_limit(tiny):
    def nested(levels):
        return b'{"prompt": "a", "x": %b1%b}' % (b"[" * (levels - 1), b"]" * (levels - 1))

    assert tiny.post(COMPLETIONS, nested(64)).status == 200
    for levels in (65, 1_000_000):
        refusal(tiny.post(COMPLETIONS, nested(levels)), "64 levels")


def test_a_long_value_is_quoted_in_part(tiny):
    message = refusal(tiny.post(CHAT, chat(temperature="é" * 10_000)), "éé...")["message"]
    assert len(message) < 200


def test_half_a_surrogate_pair_is_a_replacement_character(tiny):
    tokens = answer(tiny, {"prompt": "\ud83c🎭\\ud83c\udfad"}, "/tokenize")["tokens"]
    assert bytes(tokens).decode() == "\ufffd🎭\\ud83c\ufffd"


def test_detokenize_refuses_an_unknown_id(tiny):
    reply = tiny.post("/detokenize", {"tokens": [VOCABULARY]})
    assert refusal(reply, VOCABULARY - 1)["param"] == "tokens"


def test_unknown_routes_methods_and_names(tiny):
    refusal(tiny.post("/chat/completions", chat()), "'/chat/completions'", CHAT, status=404)
    refusal(tiny.get("/v1/models/other"), "'other'", f"'{tiny.name}'", status=404)
    refusal(tiny.get("/ready/other"), "'other'", status=404)
    refusal(tiny.get("/%00%ff%0d%0a"), status=404)
    wrong = tiny.get(CHAT)
    refusal(wrong, "POST", "GET", status=405)
    assert wrong.headers["allow"] == "POST"


def test_any_value_in_any_field_is_served_or_refused(tiny):
    values = [True, -1, 0, 0.5, 2**63, 1e308, "", "\0", [], [None], [[]], [{}], {}, {"": []}]
    fields = (
        "model prompt messages temperature top_p top_k min_p seed stop stop_token_ids n best_of "
        "logit_bias logprobs top_logprobs echo stream stream_options max_tokens response_format "
        "priority cache_salt chat_template_kwargs continue_final_message add_special_tokens"
    )
    for path, ask in ((CHAT, chat), (COMPLETIONS, completion)):
        for field in fields.split():
            for value in values:
                reply = tiny.post(path, ask(max_tokens=1) | {field: value})
                assert reply.status in {200, 400, 404}, (field, json.dumps(value), reply.body)
    assert tiny.replicas()[0]["restarts"] == 0
