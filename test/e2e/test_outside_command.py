"""A user's own server behind `runtime = "command"`."""

import contextlib
import json
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import COMPLETIONS
from harness import Server, bearer, has_ended, run_troupe, tiny_model, wait_until
from outside import (
    ask_small_engine,
    charged_tokens,
    complete,
    engine_process,
    events_of,
    message_of,
    small_engine,
)

ODD_ARGUMENTS = ["$HOME; `id`", "{name}/{threads}", '{{port}} {"a": 1}']


@pytest.fixture(scope="module")
def engine():
    with small_engine("--cpus", 1, arguments=ODD_ARGUMENTS) as server:
        yield server


def stream(server, prompt, **fields):
    with server.stream(COMPLETIONS, {"model": "outer", "prompt": prompt, **fields}) as events:
        return list(events)


def test_the_name_is_rewritten_both_ways_and_no_header_of_the_client_is_passed(engine):
    headers = bearer("the-client-s-key") | {"Cookie": "private", "X-Api-Key": "private"}
    reply = complete(engine, 'é "quoted"\n', headers, novel={"a": [1.5, None]}, id_slot=0)
    assert reply.json()["model"] == "outer"
    assert reply.headers["x-troupe-replica"] == "outer-0"
    seen = reply.json()["seen"]
    assert seen["request"] == {
        "model": "inner",
        "prompt": 'é "quoted"\n',
        "novel": {"a": [1.5, None]},
    }
    key = engine_process(engine).environ()["TROUPE_ENGINE_KEY"]
    assert seen["headers"]["Authorization"] == f"Bearer {key}"
    assert "private" not in json.dumps(seen)


def test_arguments_are_filled_in_and_meet_no_shell(engine):
    arguments = complete(engine, "").json()["seen"]["arguments"]
    assert arguments[1:] == ["$HOME; `id`", "inner/1", '{port} {"a": 1}']


def test_a_stream_is_charged_as_the_engine_counts_whether_or_not_its_client_asks(engine):
    before = charged_tokens(engine)
    first, last = stream(engine, "a")
    assert (first["model"], last) == ("outer", "[DONE]")
    assert "usage" not in first
    _, counts, _ = stream(engine, "a", stream_options={"include_usage": True})
    assert (counts["model"], counts["choices"]) == ("outer", [])
    assert counts["usage"]["completion_tokens"] == 7
    assert charged_tokens(engine) == (before[0] + 22, before[1] + 14)


@pytest.mark.parametrize(
    ("theirs", "ours"), [(400, 400), (422, 400), (429, 429), (503, 429), (500, 503), (401, 503)]
)
def test_the_engine_s_errors_are_mapped_and_never_show_its_key(engine, theirs, ours):
    reply = complete(engine, f"status {theirs}")
    assert reply.status == ours
    assert f"HTTP {theirs}" in message_of(reply)
    assert engine_process(engine).environ()["TROUPE_ENGINE_KEY"] not in message_of(reply)
    engine.wait_for_replica(running=0, waiting=0, restarts=0)


@pytest.mark.parametrize(("order", "words"), [("cut", "[DONE]"), ("fail-in-stream", "as ordered")])
def test_a_stream_that_breaks_off_ends_with_an_error_and_is_not_repeated(engine, order, words):
    with engine.stream(COMPLETIONS, {"model": "outer", "prompt": order}) as events:
        assert next(events)["choices"] == [{"text": "a"}]
        ask_small_engine(engine, "/go-on")
        (last,) = events
    assert words in last["error"]["message"]


def test_a_client_that_leaves_frees_its_slot(engine):
    body = {"model": "outer", "prompt": "hold"}
    with contextlib.closing(engine.send("POST", COMPLETIONS, body)):
        wait_until(lambda: ask_small_engine(engine)["held"] == 1, "the engine has it")
    wait_until(lambda: ask_small_engine(engine)["held"] == 0, "the engine has let it go")
    engine.wait_idle()


def test_open_inference_is_passed_with_its_binary_tensors():
    with small_engine("--protocol", "open_inference") as server:
        metadata = server.get("/v2/models/outer").json()
        assert (metadata["name"], metadata["path"]) == ("outer", "/v2/models/inner")
        tensor = {"name": "x", "shape": [2], "datatype": "FP32"}
        head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": 8}}]}).encode()
        numbers = struct.pack("<2f", 1.5, -2)
        header = "Inference-Header-Content-Length"
        reply = server.post("/v2/models/outer/infer", head + numbers, {header: len(head)})
        length = int(reply.headers[header])
        assert json.loads(reply.body[:length])["model_name"] == "outer"
        assert reply.body[length:] == numbers

        refusal = server.post("/v2/models/outer/infer", head, {header: len(head) + 1})
        assert refusal.status == 400
        assert f"{len(head)} bytes" in refusal.json()["error"]


@pytest.mark.parametrize("victim", ["node", "worker", "engine"])
def test_nothing_of_the_engine_outlives_a_kill(victim):
    with small_engine(env={"TROUPE_CGROUPS": "off"}) as server:
        (worker,) = server.workers()
        family = [worker, *worker.children(recursive=True)]
        assert "sleep" in [each.name() for each in family]
        {"node": server.process, "worker": worker, "engine": engine_process(server)}[victim].kill()
        wait_until(lambda: all(map(has_ended, family)), "all of them have ended")
        if victim != "node":
            assert complete(server, "a").status == 200


def full_slots_are_not_taken_for_a_hang():
    with small_engine("--slots", 3, "--hang-timeout", 4) as server, ThreadPoolExecutor() as pool:
        replies = [pool.submit(complete, server, "hold") for _ in range(4)]
        wait_until(lambda: ask_small_engine(server)["held"] == 2, "its slots are full")
        enough = ask_small_engine(server)["probes"] + 4
        wait_until(
            lambda: ask_small_engine(server)["probes"] >= enough, "two deadlines have passed"
        )
        assert ask_small_engine(server, "/release")["most_held"] == 2
        assert [each.result().status for each in replies] == [200] * 4
        assert server.replicas()[0]["restarts"] == 0


def a_stuck_engine_is_replaced_and_its_request_retried():
    with small_engine("--hang-timeout", 4) as server:
        assert complete(server, "stick").status == 200
        assert complete(server, "a").status == 200
        assert server.replicas()[0]["restarts"] == 1
        assert "gave no answer for" in events_of(server, "replica_hung")[0]


def an_engine_that_fails_its_probes_is_replaced():
    with small_engine() as server:
        assert complete(server, "break").status == 200
        # Requests without a pause must not put the probes off.
        wait_until(lambda: complete(server, "a").status == 200, "another engine answers")
        server.wait_for_replica(state="ready", restarts=1)
        assert "keeps failing its probe: the engine answered with HTTP 500: broken" in server.log()


def an_engine_on_another_port_is_pointed_out():
    flags = ["--runtime", "command", "--command", "sleep 600"]
    with contextlib.closing(Server("inner", *flags)) as server:
        server.wait_for_log(r"make it listen on \{port\} or \$PORT")


def an_input_that_crashes_the_engine_is_quarantined():
    with small_engine() as server:
        assert complete(server, "crash").json()["error"]["code"] == "input_quarantined"
        assert complete(server, "a").status == 200


def test_health():
    """Deadlines take real seconds, so these run side by side."""
    cases = [
        full_slots_are_not_taken_for_a_hang,
        a_stuck_engine_is_replaced_and_its_request_retried,
        an_engine_that_fails_its_probes_is_replaced,
        an_engine_on_another_port_is_pointed_out,
        an_input_that_crashes_the_engine_is_quarantined,
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        for each in [pool.submit(case) for case in cases]:
            each.result()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("no-such-server --port {port}", "`no-such-server` is not installed"),
        ("true --port {prot}", "{prot} is no placeholder"),
        (
            f"{sys.executable} -c 'exit(\"no GPU\")'",
            "exited with code 1 before it was ready: no GPU",
        ),
    ],
)
def test_a_command_that_cannot_serve_says_why(line, words):
    result = run_troupe("serve", "inner", "--port", 0, "--runtime", "command", "--command", line)
    assert result.returncode == 1
    assert words in result.stderr


@pytest.mark.parametrize(("runtime", "advice"), [("vllm", "pip install"), ("triton", "container")])
def test_a_preset_that_is_not_installed_says_how_to_get_it(runtime, advice, tmp_path):
    flags = ["--port", 0, "--runtime", runtime]
    result = run_troupe("serve", tiny_model("llama"), *flags, env={"PATH": tmp_path})
    assert result.returncode == 1
    assert advice in result.stderr
