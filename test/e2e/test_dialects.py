"""The Responses and Messages APIs through their makers' clients, an agent framework, and CORS."""

import json
from typing import Literal

import anthropic
import openai
import pydantic
import pytest
from agents import WEATHER, validate
from api import CHAT, HELLO, ING, THE, answer, chat, refusal, saying, texts
from harness import bearer, run_troupe, tiny_model
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

SEEDED = {"seed": 1, "ignore_eos": True}


class Trip(pydantic.BaseModel):
    city: Literal["Paris", "Rome"]
    is_sunny: bool


def openai_client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0)


def anthropic_client(server, key="none"):
    return anthropic.Anthropic(base_url=server.url, api_key=key, max_retries=0)


def test_a_response_says_what_a_chat_does(tiny):
    (expected,) = texts(tiny, chat(messages=[{"role": "system", "content": "Be brief."}, *HELLO]))
    request = {"model": tiny.name, "instructions": "Be brief.", "input": "Hello"}
    request |= {"max_output_tokens": 12, "extra_body": SEEDED}
    responses = openai_client(tiny).responses
    whole = responses.create(**request)
    assert (whole.output_text, whole.status, whole.store) == (expected, "incomplete", False)
    assert (whole.usage.output_tokens, whole.incomplete_details.reason) == (12, "max_output_tokens")
    events = list(responses.create(stream=True, **request))
    assert [each.sequence_number for each in events] == list(range(len(events)))
    assert "".join(each.delta for each in events if each.type.endswith(".delta")) == expected
    assert events[-1].response.output_text == expected


def test_responses_call_tools_take_their_results_and_parse(tiny):
    responses = openai_client(tiny).responses
    tools = [{"type": "function", "name": "weather", "parameters": WEATHER, "strict": True}]
    choice = {"type": "function", "name": "weather"}
    with responses.stream(model=tiny.name, input=HELLO, tools=tools, tool_choice=choice) as stream:
        arguments = "".join(e.delta for e in stream if e.type.endswith("arguments.delta"))
        call = stream.get_final_response().output[-1]
    assert (call.name, call.arguments) == ("weather", arguments)
    validate(WEATHER, arguments)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny"}
    asked = {"type": "function_call", "call_id": call.call_id, "name": "weather"}
    history = [*HELLO, asked | {"arguments": arguments}, result]
    parsed = responses.parse(model=tiny.name, input=history, text_format=Trip)
    assert isinstance(parsed.output_parsed, Trip)


def test_no_response_is_recalled(tiny):
    for body in ({"previous_response_id": "resp_1"}, {"input": [{"type": "item_reference"}]}):
        refusal(tiny.post("/v1/responses", {"input": "Hello"} | body), "stores no response")
    refusal(tiny.get("/v1/responses/resp_1"), "stores no response", status=404)


def test_a_message_says_what_a_chat_does(tiny):
    said = answer(tiny, chat(messages=[{"role": "system", "content": "Be brief."}, *HELLO]))
    expected, prompt_tokens = (
        said["choices"][0]["message"]["content"],
        said["usage"]["prompt_tokens"],
    )
    messages = anthropic_client(tiny).messages
    prompt = {
        "model": tiny.name,
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": HELLO,
    }
    assert messages.count_tokens(**prompt).input_tokens == prompt_tokens
    with messages.stream(**prompt, max_tokens=12, extra_body=SEEDED) as stream:
        assert "".join(stream.text_stream) == expected
        streamed = stream.get_final_message()
    for message in (streamed, messages.create(**prompt, max_tokens=12, extra_body=SEEDED)):
        assert (message.content[0].text, message.stop_reason) == (expected, "max_tokens")
        assert message.usage.input_tokens + message.usage.cache_read_input_tokens == prompt_tokens
    stopped = messages.create(
        **prompt, max_tokens=2, stop_sequences=["in"], extra_body=saying(THE, ING)
    )
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "in")


def test_messages_call_tools_and_take_their_results(tiny):
    messages = anthropic_client(tiny).messages
    request = {"model": tiny.name, "tools": [{"name": "weather", "input_schema": WEATHER}]}
    choice = {"type": "tool", "name": "weather"}
    asking = {"messages": HELLO, "max_tokens": 500, "tool_choice": choice, "extra_body": SEEDED}
    with messages.stream(**request, **asking) as stream:
        streamed = stream.get_final_message()
    called = messages.create(**request, **asking)
    call = called.content[-1]
    assert (called.stop_reason, call.name) == ("tool_use", "weather")
    assert call.input == streamed.content[-1].input
    validate(WEATHER, json.dumps(call.input))

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "Sunny"}
    history = [
        *HELLO,
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]
    function = {"name": "weather", "arguments": json.dumps(call.input)}
    as_chat = [
        *HELLO,
        {"role": "assistant", "tool_calls": [{"id": call.id, "function": function}]},
        {"role": "tool", "tool_call_id": call.id, "content": "Sunny"},
    ]
    tools = [{"function": {"name": "weather", "parameters": WEATHER}}]
    reply = messages.create(**request, messages=history, max_tokens=12, extra_body=SEEDED)
    assert [reply.content[0].text] == texts(tiny, chat(messages=as_chat, tools=tools))


def test_anthropics_client_understands_refusals(serve):
    server = serve(tiny_model("llama"), "--api-key", "the-key-of-this-test")
    request = {"model": server.name, "messages": HELLO, "max_tokens": 1}
    image = [{"role": "user", "content": [{"type": "image", "source": {}}]}]
    for key, changes, kind in [
        ("wrong", {}, "authentication_error"),
        ("the-key-of-this-test", {"model": "other"}, "not_found_error"),
        ("the-key-of-this-test", {"messages": image}, "invalid_request_error"),
    ]:
        with pytest.raises(anthropic.APIStatusError) as raised:
            anthropic_client(server, key).messages.create(**request | changes)
        assert raised.value.body["error"]["type"] == kind


@pytest.mark.parametrize("kind", [OpenAIChatModel, OpenAIResponsesModel])
def test_an_agent_calls_a_tool_and_gives_a_typed_answer(smollm2, kind):
    model = kind(smollm2.name, provider=OpenAIProvider(base_url=f"{smollm2.url}/v1", api_key="-"))
    asked = []

    def settings(_context):
        """A model this small does not choose to call by itself."""
        usual = {"temperature": 0, "max_tokens": 100, "parallel_tool_calls": False}
        return usual | {"tool_choice": "auto" if asked else "required"}

    agent = Agent(model, output_type=NativeOutput(Trip), model_settings=settings)

    @agent.tool_plain(prepare=lambda _context, tool: None if asked else tool)
    def weather(city: Literal["Paris", "Rome"]):
        """Tells the weather in a city."""
        asked.append(city)
        return f"It is sunny in {city}."

    trip = agent.run_sync("What is the weather in Paris?").output
    assert (asked, trip.city) == (["Paris"], "Paris")


def test_only_pages_of_listed_origins_may_call(serve, tiny):
    key = "the-key-of-this-test"
    server = serve(tiny_model("llama"), "--cors-origin", "HTTPS://App.test:443/", "--api-key", key)
    ours, theirs = {"Origin": "https://app.test"}, {"Origin": "https://app.test.other"}
    asking = {"Access-Control-Request-Method": "POST"}
    allowed = "access-control-allow-origin"
    permission = server.request("OPTIONS", CHAT, None, ours | asking)
    assert (permission.status, permission.headers[allowed]) == (200, "https://app.test")
    with server.stream(CHAT, chat(), ours | bearer(key)) as stream:
        assert stream.headers[allowed] == "https://app.test"
    assert server.post(CHAT, chat(), ours).headers[allowed] == "https://app.test"
    assert allowed not in server.post(CHAT, chat(), theirs | bearer(key)).headers
    assert allowed not in server.get("/admin/v1/cluster", ours).headers
    for other, origin in ((server, theirs), (tiny, ours)):
        refusal(other.request("OPTIONS", CHAT, None, origin | asking), "cors_origins", status=403)
    mistake = run_troupe("serve", tiny_model("llama"), "--cors-origin", "app.test/page")
    assert (mistake.returncode, "is not an origin" in mistake.stderr) == (2, True)
