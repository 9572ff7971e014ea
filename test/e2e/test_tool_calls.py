"""Calls of tools, and reasoning, in the chat API."""

import json

import openai
import pytest
from agents import TOOLS, WEATHER, model_with, validate
from api import AND, CHAT, HELLO, ING, PAD, THE, answer, chat, refusal, saying

EACH_MESSAGE = (
    "{{ tools | tojson if tools }}{% for message in messages %}({{ message.role }} "
    "{{ message.content }}{{ message.tool_call_id }}"
    "{% for call in message.tool_calls %}CALL{% endfor %}){% endfor %}"
)
# How each writes a call, its special token, and what the history below becomes.
FORMATS = {
    "hermes": (
        "<tool_call>{{ call.function | tojson }}</tool_call>",
        "<tool_call>",
        '"arguments": {"city": "Paris"}}</tool_call><tool_call>{"name": "time", "arguments": {}}',
    ),
    "llama3": (
        '{"name": "{{ call.function.name }}", "parameters": {{ call.function.arguments|tojson }}}',
        "<|python_tag|>",
        '{"city": "Paris"}})(assistant {"name": "time", "parameters": {}})(tool Sunnyfirst)',
    ),
    "mistral list": (
        "[TOOL_CALLS][{{ call.function | tojson }}]{{ call.id }}",
        "[TOOL_CALLS]",
        "c00000001)(tool Sunnyc00000000)(tool Noonc00000001)",
    ),
    "mistral named": (
        "[TOOL_CALLS]{{ call.function.name }}[ARGS]{{ call.function.arguments | tojson }}",
        "[ARGS]",
        '[TOOL_CALLS]weather[ARGS]{"city": "Paris"}[TOOL_CALLS]time[ARGS]{}',
    ),
    "none": (
        "",
        "<unused>",
        "</tool_call>)(user <tool_response>\nSunny\n</tool_response>\n<tool_response>\nNoon",
    ),
}


def call(identity, name, arguments):
    return {"id": identity, "type": "function", "function": {"name": name, "arguments": arguments}}


HISTORY = [
    *HELLO,
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [call("first", "weather", '{"city":"Paris"}'), call("second", "time", "")],
    },
    {"role": "tool", "tool_call_id": "first", "content": "Sunny"},
    {"role": "tool", "tool_call_id": "second", "content": [{"type": "text", "text": "Noon"}]},
]


def prompt_of(server, **body):
    tokens = answer(server, body, "/tokenize")["tokens"]
    return answer(server, {"tokens": tokens}, "/detokenize")["prompt"]


def calls_in(message):
    return [(each.function.name, each.function.arguments) for each in message.tool_calls]


@pytest.mark.parametrize("name", FORMATS)
def test_required_calls_are_made_in_the_format_of_the_template(serve, tmp_path, name):
    written, mark, history = FORMATS[name]
    server = serve(model_with(tmp_path, EACH_MESSAGE.replace("CALL", written), mark))
    prompt = prompt_of(server, messages=HISTORY, tools=TOOLS)
    assert history in prompt
    assert "The time of day." in prompt
    remark = prompt_of(server, messages=[*HISTORY, {"role": "user", "content": "And now?"}])
    assert ("(user And now?)" in remark) == (name in ("hermes", "llama3"))
    assert "time of day" not in prompt_of(server, messages=HELLO, tools=TOOLS, tool_choice="none")

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    request = {"model": server.name, "messages": HISTORY, "tools": TOOLS, "max_tokens": 2000}
    request |= {
        "tool_choice": "required",
        "n": 32,
        "temperature": 2,
        "seed": 1,
        "logit_bias": {ord("]"): 2},
    }
    choices = client.chat.completions.create(**request).choices
    assert {(each.finish_reason, (each.message.content or "").strip()) for each in choices} == {
        ("tool_calls", "")
    }
    calls = [each for choice in choices for each in choice.message.tool_calls]
    assert len({each.id for each in calls}) == len(calls)
    assert (len(calls) > len(choices)) == (name != "llama3")
    assert {each.function.name for each in calls} == {"weather", "time"}
    for each in calls:
        schema = WEATHER if each.function.name == "weather" else {"const": {}}
        validate(schema, each.function.arguments)
    with client.chat.completions.stream(**request) as stream:
        parts = [each for each in stream if each.type == "tool_calls.function.arguments.delta"]
        streamed = stream.get_final_completion().choices
    assert [calls_in(each.message) for each in streamed] == [calls_in(e.message) for e in choices]
    assert len(parts) > 2 * len(calls)


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_choice": {"type": "function", "function": {"name": "weather"}}},
        {
            "tool_choice": {
                "type": "allowed_tools",
                "allowed_tools": {"mode": "required", "tools": TOOLS[:1]},
            },
            "parallel_tool_calls": False,
        },
    ],
    ids=["named", "allowed"],
)
def test_a_choice_of_tool_is_kept(tiny, fields):
    for choice in answer(tiny, chat(tools=TOOLS, n=8, max_tokens=500, **fields))["choices"]:
        (made,) = choice["message"]["tool_calls"]
        assert made["function"]["name"] == "weather"


def test_a_strict_tool_is_enforced_once_the_model_chooses_to_call_it(serve, tmp_path):
    written, mark, _ = FORMATS["hermes"]
    server = serve(model_with(tmp_path, EACH_MESSAGE.replace("CALL", written), mark))
    strict = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
    body = chat(tools=strict, parallel_tool_calls=False)
    (said,) = answer(server, body | saying(THE, ING))["choices"]
    assert (said["message"]["content"], said["finish_reason"]) == (" theing", "length")
    (called,) = answer(server, body | {"logit_bias": {PAD: 100}, "max_tokens": 500})["choices"]
    validate(WEATHER, called["message"]["tool_calls"][0]["function"]["arguments"])


def test_only_a_strict_tool_is_refused_for_a_keyword_that_cannot_be_enforced(tiny):
    function = {"name": "f", "parameters": {"properties": {"a": {"not": {}}}}}
    body = chat(tools=[{"function": function}], tool_choice="required", max_tokens=200)
    reply = answer(tiny, body | {"logit_bias": {ord("}"): 100}})
    assert (
        json.loads(reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]) == {}
    )
    function["strict"] = True
    assert refusal(tiny.post(CHAT, body), "'not'")["param"] == "tools[0].function.parameters"


@pytest.mark.parametrize(
    ("field", "fields"),
    [
        ("tool_choice", {"tool_choice": "required"}),
        ("tool_choice", {"tools": TOOLS, "tool_choice": "any"}),
        (
            "tool_choice.function.name",
            {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "other"}}},
        ),
        ("tools[2].function.name", {"tools": TOOLS * 2}),
        ("tools[0].function.name", {"tools": [{"function": {"name": 'a"b'}}]}),
        ("tools[0].function.parameters", {"tools": [{"function": {"name": "a", "parameters": 1}}]}),
        ("messages[0].tool_call_id", {"messages": [{"role": "tool", "content": "5"}]}),
    ],
)
def test_a_mistake_about_tools_is_named(tiny, field, fields):
    assert refusal(tiny.post(CHAT, chat(**fields)))["param"] == field


def test_reasoning_comes_apart_from_the_answer_in_each_dialect(serve, tmp_path):
    template = "{{ messages[0].content }}{{ '<think>' if enable_thinking is not false }}"
    server = serve(model_with(tmp_path, template, "</think>"))
    script = saying(THE, ING, PAD, AND)
    message = answer(server, chat(**script))["choices"][0]["message"]
    assert (message["reasoning_content"], message["content"]) == ("theing", "and")
    assert prompt_of(server, messages=HELLO, reasoning_effort="none") == "Hello"

    response = answer(server, {"input": "Hello"} | script, "/v1/responses")
    assert [(each["type"], each["content"][0]["text"]) for each in response["output"]] == [
        ("reasoning", "theing"),
        ("message", "and"),
    ]
    assert response["usage"]["output_tokens_details"] == {"reasoning_tokens": 3}
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    thought, text = answer(server, chat(**script, **thinking), "/v1/messages")["content"]
    assert (thought["thinking"], text["text"]) == ("theing", "and")

    under_format = chat(response_format={"type": "json_object"}, max_tokens=100)
    under_format["logit_bias"] = {PAD: 100, ord("}"): 90}
    assert json.loads(answer(server, under_format)["choices"][0]["message"]["content"]) == {}
