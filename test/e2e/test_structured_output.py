"""Answers under a JSON Schema. A random model tries far more of a grammar than a trained one."""

import contextlib
import json
import select
import signal

import pytest
from agents import BRISK, WEATHER, following, public_schemas, validate
from api import CHAT, answer, chat, completion, refusal, streamed_texts, text_of, texts
from cluster import Cluster, tiny_endpoint
from harness import bearer, freeze, tiny_model, wait_until
from operator_client import Operator
from ranks import signal_rank, text_across
from transfers import worker_env

STRING = {"type": "string"}
TREE = {
    "type": "object",
    "properties": {"kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 1}},
}


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def finished_answers(server, schema, choices):
    reply = answer(server, following(schema, n=choices) | BRISK)
    return [text_of(each) for each in reply["choices"] if each["finish_reason"] == "stop"]


@pytest.mark.parametrize(
    "schema",
    [
        WEATHER,
        TREE,
        {"type": "array", "minItems": 2, "maxItems": 3},
        {"type": "array", "items": [{"const": 1}, STRING], "additionalItems": False},
        {"type": "object", "required": ["a"], "additionalProperties": {"type": "null"}},
        {"patternProperties": {"^x-": {"type": "boolean"}}, "properties": {"x-a": {}}},
        {"type": "object", "patternProperties": {"^[a-c]$": {"const": 1}}, "minProperties": 1},
        {"type": "string", "minLength": 3, "maxLength": 40, "format": "email"},
        object_of(a={"const": 1}) | {"additionalProperties": True, "propertyNames": {"const": "a"}},
        {"allOf": [{"properties": {"a": {}}, "unevaluatedProperties": False}, TREE]},
        object_of(größe={"enum": ["°C", "é1", "\x01f", "😀a"]}),
        {"type": "string", "pattern": "^[°é]C{2}$"},
        {"type": "string", "format": "uuid", "maxLength": 36},
        {"type": "string", "pattern": "^a.[^b]|^c\\d$"},
        {"type": ["integer", "null"], "minimum": 1.5, "exclusiveMaximum": 4},
        {"type": "number", "exclusiveMinimum": -0.25, "maximum": 0.5},
        {"type": "number", "multipleOf": 5, "minimum": 0, "maximum": 100},
        {"type": "string", "enum": ["a", "long", 1, None], "maxLength": 2},
        {"allOf": [object_of(a={"minimum": 3}), object_of(a={"type": "integer", "maximum": 4})]},
        {"oneOf": [object_of(kind={"const": "a"}), object_of(kind={"const": "b"}), STRING]},
        object_of(a={"$ref": "#/$defs/s", "maxLength": 2}) | {"$defs": {"s": STRING}},
        object_of(**{'"\\\n é': {"const": '"\\\n'}}),
    ],
    ids=json.dumps,
)
def test_every_answer_that_stops_fits_its_schema(tiny, schema):
    answers = finished_answers(tiny, schema, 16)
    assert answers
    for text in answers:
        validate(schema, text)


def test_nine_in_ten_public_schemas_are_accepted_and_followed(tiny):
    if not (schemas := public_schemas()):
        pytest.skip("needs schemas/ under TROUPE_TEST_DATA")
    accepted = stopped = 0
    for schema in schemas:
        reply = tiny.post(CHAT, following(schema, n=2, max_tokens=500) | BRISK)
        if reply.status != 200:
            refusal(reply, "the keyword")
            continue
        accepted += 1
        for choice in reply.json()["choices"]:
            if choice["finish_reason"] == "stop":
                stopped += 1
                validate(schema, text_of(choice))
    assert accepted >= 0.9 * len(schemas)
    assert stopped > accepted


def test_any_object_is_streamed_as_it_is_sent_whole_and_blanks_are_bounded(tiny):
    blanks = {"logit_bias": {"32": 100, "10": 100, "125": 50}, "max_tokens": 100}
    for request in (chat, completion):
        body = request(response_format={"type": "json_object"}) | blanks
        (text,) = texts(tiny, body)
        assert json.loads(text) == {}
        assert streamed_texts(tiny, body | {"stream": True}) == [text]


@pytest.mark.parametrize(
    "favoured", [(0xED, 0xA0), (0xE0, 0x80), (0xF4, 0x90), (0xC0, 0x80), (9, 1)]
)
def test_a_string_has_only_characters_that_json_allows(tiny, favoured):
    schema = {"type": "string", "minLength": 3, "maxLength": 3}
    (text,) = texts(tiny, following(schema, logit_bias=dict.fromkeys(favoured, 50)))
    validate(schema, text)


def test_a_trained_model_fills_a_schema_with_sense(smollm2):
    question = [{"role": "user", "content": "Name the capital of France, as JSON."}]
    schema = object_of(capital={"type": "string", "maxLength": 20})
    (text,) = texts(smollm2, following(schema, messages=question, temperature=0))
    assert json.loads(text) == {"capital": "Paris"}


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"not": STRING}, "'not'"),
        (object_of(a={"type": "array", "uniqueItems": True}), "'uniqueItems'"),
        ({"oneOf": [STRING, {"maxLength": 3}]}, "'oneOf'"),
        ({"$ref": "other.json"}, "'$ref'"),
        ({"$ref": "#/gone"}, "'$ref'"),
        ({"$ref": "#", "type": "string"}, "'$ref'"),
        ({"type": "text"}, "'type'"),
        ({"minLength": -1}, "'minLength'"),
        ({"pattern": "("}, "'pattern'"),
        ({"pattern": "(?=a)"}, "'pattern'"),
        ({"pattern": "a", "maxLength": 3}, "'maxLength'"),
        ({"pattern": '^["\\\\]$'}, "'pattern'"),
        ({"pattern": "a\\n"}, "'pattern'"),
        ({"minimum": 1e-7, "maximum": 2e-7}, "'maximum'"),
        ({"enum": [2**63]}, "'enum'"),
        ({"multipleOf": 0.1}, "'multipleOf'"),
        ({"required": [1]}, "'required'"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "contradict"),
        ({"properties": {"a": 1}}, "where a schema must be"),
        ({"type": "array", "minItems": 2, "maxItems": 1}, "minItems"),
        (
            {"allOf": [{"patternProperties": {"a": {}}}, {"additionalProperties": False}]},
            "'pattern",
        ),
        ({"allOf": [{"items": True}, *[{"items": {}}] * 10_000]}, "grows too large"),
        ({"required": list(map(str, range(20_000)))}, "grows too large"),
        ({"properties": dict.fromkeys(map(str, range(5000)), True)}, "limit of 4096"),
        ({"type": ["null"] * 8}, "'type'"),
        ({"enum": ["a" * 300_000]}, "over the limit"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_schema_that_cannot_be_enforced_is_refused_by_its_keyword(tiny, schema, words):
    refusal(tiny.post(CHAT, following(schema)), words)


def test_references_that_multiply_are_refused(tiny):
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    schema = {"$ref": "#/$defs/0", "$defs": levels | {"40": STRING}}
    refusal(tiny.post(CHAT, following(schema)), "grows too large")


def test_a_compiler_that_is_stuck_or_dies_harms_only_its_own_request(serve):
    server = serve(tiny_model("llama"))
    known = texts(server, following(WEATHER))
    (worker,) = server.workers()
    (compiler,) = worker.children()
    freeze(compiler.pid)
    waiting = server.send("POST", CHAT, following(TREE))
    assert texts(server, following(WEATHER)) == known
    assert texts(server, chat())
    compiler.send_signal(signal.SIGCONT)
    assert waiting.getresponse().status == 200
    waiting.close()
    compiler.kill()
    # It is a zombie once its first thread has ended, but its socket closes with its last.
    wait_until(
        lambda: compiler.status() == "zombie" and compiler.num_threads() == 1, "it has ended"
    )
    assert texts(server, following(STRING))
    assert server.workers() == [worker]


def test_a_schema_that_one_tenant_has_had_compiled_is_no_quicker_for_another(serve):
    server = serve(tiny_model("llama"))
    keys = [Operator(server).do("PUT", f"tenants/{name}", status=201)["key"] for name in "ab"]
    first, second = map(bearer, keys)
    assert server.post(CHAT, following(WEATHER), first).status == 200
    (compiler,) = server.workers()[0].children()
    freeze(compiler.pid)
    with contextlib.closing(server.send("POST", CHAT, following(WEATHER), second)) as waiting:
        # The first tenant is served from the cache again and again, while the second waits.
        for _ in range(5):
            assert server.post(CHAT, following(WEATHER), first).status == 200
        assert select.select([waiting.sock], [], [], 0)[0] == []
        compiler.send_signal(signal.SIGCONT)
        assert waiting.getresponse().status == 200


def test_a_schema_that_takes_too_much_to_compile_is_refused(tiny):
    # Its grammar has a rule for each pair of a place and a count.
    names = dict.fromkeys(map(str, range(4000)), True)
    endless = {"properties": names, "minProperties": 1000, "maxProperties": 3000}
    refusal(tiny.post(CHAT, following(endless)), "make it simpler")
    assert texts(tiny, following(WEATHER))


def test_a_stream_keeps_to_its_grammar_and_its_tokens_when_its_worker_dies():
    schema = {"type": "array", "items": WEATHER, "minItems": 4, "maxItems": 4}
    wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
    body = completion(model="chat", response_format=wanted, max_tokens=1000)
    endpoint = tiny_endpoint(2, env=worker_env(slow_step_ms=10))
    with Cluster({"a": {"controller": True}}, [endpoint]) as cluster:
        node = cluster.start()["a"]
        expected = text_across(node, lambda _: None, body)
        validate(schema, expected)
        found = text_across(node, lambda own: signal_rank(node, own, 1, 0, signal.SIGKILL), body)
        assert found == expected
