"""Replies against OpenAI's own OpenAPI document."""

import gzip
import json
import os
from pathlib import Path

import pytest
from agents import TOOLS
from api import CHAT, answer, chat, chunks, completion
from jsonschema import Draft202012Validator

USAGE = {"stream_options": {"include_usage": True}}


def or_null(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def with_nulls(schema):
    """The document is OpenAPI 3.1, but in places still uses the `nullable` of 3.0."""
    return or_null(schema) if schema.pop("nullable", False) is True else schema


@pytest.fixture(scope="module")
def validate():
    path = Path(os.environ.get("TROUPE_TEST_DATA", "")) / "specs" / "openai_openapi.json.gz"
    if not path.is_file():
        pytest.skip("needs specs/openai_openapi.json.gz under TROUPE_TEST_DATA")
    document = json.loads(gzip.decompress(path.read_bytes()), object_hook=with_nulls)
    schemas = document["components"]["schemas"]

    # The document has no schema for a completion's chunks, which lack a finish reason until the
    # last, nor for echo, where nothing predicts the first token. OpenAI sends null for both.
    partial = json.loads(json.dumps(schemas["CreateCompletionResponse"]))
    choice = partial["properties"]["choices"]["items"]["properties"]
    choice["finish_reason"] = or_null(choice["finish_reason"])
    for name in ("token_logprobs", "top_logprobs"):
        choice["logprobs"]["anyOf"][0]["properties"][name]["prefixItems"] = [
            or_null(choice["logprobs"]["anyOf"][0]["properties"][name]["items"])
        ]
    schemas["PartialCompletion"] = partial

    def check(name, value):
        root = {"$ref": f"#/components/schemas/{name}", "components": {"schemas": schemas}}
        Draft202012Validator(root).validate(value)

    return check


@pytest.mark.parametrize(
    "fields", [{}, {"n": 2, "logprobs": True}, {"logprobs": True, "top_logprobs": 3}], ids=str
)
def test_chat(tiny, validate, fields):
    validate("CreateChatCompletionResponse", answer(tiny, chat(**fields)))
    for chunk in chunks(tiny, chat(**fields, **USAGE)):
        validate("CreateChatCompletionStreamResponse", chunk)


@pytest.mark.parametrize("fields", [{}, {"n": 2, "logprobs": 3}, {"echo": True}], ids=str)
def test_completions(tiny, validate, fields):
    validate("CreateCompletionResponse", answer(tiny, completion(**fields)))
    for chunk in chunks(tiny, completion(**fields, **USAGE)):
        validate("PartialCompletion", chunk)


def test_echo_with_logprobs(tiny, validate):
    validate("PartialCompletion", answer(tiny, completion(echo=True, logprobs=2)))


def test_models(tiny, validate):
    validate("ListModelsResponse", tiny.get("/v1/models").json())
    validate("Model", tiny.get(f"/v1/models/{tiny.name}").json())


def test_errors(tiny, validate):
    for reply in (tiny.post(CHAT, chat(n=0)), tiny.post(CHAT, b"{"), tiny.get("/nothing")):
        validate("ErrorResponse", reply.json())


def test_calls_of_tools_follow_it(tiny, validate):
    body = chat(tools=TOOLS, tool_choice="required", max_tokens=300)
    validate("CreateChatCompletionResponse", answer(tiny, body))
    for chunk in chunks(tiny, body):
        validate("CreateChatCompletionStreamResponse", chunk)


@pytest.mark.parametrize("choice", ["none", "required"])
def test_responses_follow_it(tiny, validate, choice):
    tools = [{"type": "function", "strict": False} | TOOLS[0]["function"]]
    body = {"input": "Hello", "tools": tools, "tool_choice": choice, "max_output_tokens": 100}
    validate("Response", answer(tiny, body, "/v1/responses"))
    with tiny.stream("/v1/responses", body) as events:
        for event in events:
            validate("ResponseStreamEvent", event)
