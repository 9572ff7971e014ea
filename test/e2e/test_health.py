"""Workers that hang, freeze or crawl are replaced, and sound ones are left alone.

Deadlines take real seconds, so the cases that wait for them run side by side.
"""

import contextlib
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from api import COMPLETIONS, PAD, answer, completion, texts
from harness import Server, run_troupe, tiny_model, wait_until

# Longer than any deadline of a tiny model, in seconds.
PAST_ALL_DEADLINES = 7
POISON = completion(prompt=[1, PAD, 2])


def faulty(faults, *flags):
    return Server(tiny_model("llama"), *flags, env={"TROUPE_WORKER_FAULTS": faults})


def last_error_after_restart(server, index=0):
    return server.wait_for_replica(index, state="ready", restarts=1)["last_error"]


def poisoned_until_restart(server):
    with contextlib.closing(server.send("POST", COMPLETIONS, POISON)):
        error = wait_until(lambda: server.replicas()[0]["last_error"], "the worker has ended")
    answer(server, completion())
    return error


def an_engine_that_sleeps_forever_is_replaced():
    with faulty(f"hang_on={PAD}") as server:
        error = poisoned_until_restart(server)
    assert re.fullmatch(r"its engine was stuck for \S+ s in a step of 3 tokens, whose .*", error)


def a_request_lost_by_an_idle_engine_is_noticed():
    with faulty(f"stall_on={PAD}") as server:
        error = poisoned_until_restart(server)
    assert re.fullmatch(r"a sequence of 3 tokens was stuck for .* its engine was idle", error)


def one_stuck_request_among_moving_ones_is_noticed():
    with (
        faulty(f"stall_on={PAD},slow_step_ms=50") as server,
        server.stream(COMPLETIONS, completion(max_tokens=4000)) as older,
    ):
        next(older)
        with contextlib.closing(server.send("POST", COMPLETIONS, POISON)):
            answer(server, completion())
            with server.stream(COMPLETIONS, completion(max_tokens=4000)):
                error = wait_until(lambda: server.replicas()[0]["last_error"], "it is noticed")
    assert re.fullmatch(r"a sequence of 3 tokens .* steps passed it over, and the limit .*", error)


def a_wholly_frozen_endpoint_recovers():
    with Server(tiny_model("llama"), "--replicas", 3) as server:
        expected = texts(server, completion())
        for worker in server.workers():
            worker.suspend()
        assert texts(server, completion()) == expected
        for index in range(3):
            assert "its worker was suspended for" in last_error_after_restart(server, index)


def a_slow_replica_is_drained_and_its_streams_go_on():
    with faulty("slow_step_ms=100,only=llama-1", "--replicas", 2) as server:
        body = completion(max_tokens=400)
        expected = None
        while not server.replicas()[1]["restarts"]:
            with ThreadPoolExecutor() as pool:
                results = list(pool.map(lambda _: texts(server, body), range(2)))
            expected = expected or results[0]
            assert results == [expected] * 2
            wait_until(lambda: server.replicas()[1]["state"] == "ready", "it takes requests")
        assert "against its siblings'" in last_error_after_restart(server, 1)
        assert server.replicas()[0]["restarts"] == 0


def a_first_step_of_three_deadlines_is_waited_for():
    with faulty("slow_token_ms=30") as server:
        answer(server, completion(prompt=[1] * 420, max_tokens=1))
        server.wait_for_replica(running=0, steps=1, restarts=0)


def a_pause_of_the_node_is_not_held_against_its_worker():
    with (
        faulty("slow_step_ms=20") as server,
        server.stream(COMPLETIONS, completion(max_tokens=500)) as stream,
    ):
        next(stream)
        processes = [psutil.Process(server.process.pid), *server.workers()]
        for process in processes:
            process.suspend()
        time.sleep(PAST_ALL_DEADLINES)
        for process in processes:
            process.resume()
        assert list(stream)[-1] == "[DONE]"
        assert server.replicas()[0]["restarts"] == 0


def probes_pass_a_full_pool_and_leave_no_trace():
    with faulty("slow_step_ms=80", "--kv-blocks", 2) as server:
        body = completion(prompt=[1], max_tokens=127, n=2)
        with Server(tiny_model("llama")) as undisturbed:
            assert texts(server, body) == texts(undisturbed, body)
        server.wait_for_replica(running=0, waiting=0, kv_blocks_held=0, restarts=0)


CASES = [
    an_engine_that_sleeps_forever_is_replaced,
    a_request_lost_by_an_idle_engine_is_noticed,
    one_stuck_request_among_moving_ones_is_noticed,
    a_wholly_frozen_endpoint_recovers,
    a_slow_replica_is_drained_and_its_streams_go_on,
    a_first_step_of_three_deadlines_is_waited_for,
    a_pause_of_the_node_is_not_held_against_its_worker,
    probes_pass_a_full_pool_and_leave_no_trace,
]


@pytest.fixture(scope="module")
def outcomes():
    with ThreadPoolExecutor(len(CASES)) as pool:
        yield {case: pool.submit(case) for case in CASES}


@pytest.mark.parametrize("case", CASES)
def test_deadlines(outcomes, case):
    outcomes[case].result()


def test_a_crash_is_reported_with_what_the_worker_printed():
    with faulty(f"crash_on={PAD}") as server:
        assert poisoned_until_restart(server) == "its worker was killed by SIGABRT"
        assert f"crashing on token {PAD}, as told\n" in server.log()


@pytest.mark.parametrize(
    ("faults", "complaint"),
    [("crash=1", '"crash" is none of crash_on'), ("hang_on=x", 'hang_on is "x", but must be')],
)
def test_a_mistyped_fault_is_refused(faults, complaint):
    variables = {"TROUPE_WORKER_FAULTS": faults}
    result = run_troupe("serve", tiny_model("llama"), "--port", 0, env=variables)
    assert result.returncode == 1
    assert f"in TROUPE_WORKER_FAULTS, {complaint}" in result.stderr


def test_step_costs_are_stored_and_a_damaged_file_is_replaced(serve, tmp_path):
    def stored():
        return [json.loads(file.read_text()) for file in tmp_path.glob("weights/*.costs.json")]

    server = serve(tiny_model("llama"), env={"TROUPE_CACHE_DIR": tmp_path})
    (costs,) = wait_until(stored, "the costs are stored")
    assert costs["token_seconds"] > 0
    assert {"description", "step_tokens", "kv_blocks", "max_context"} <= costs.keys()

    (file,) = tmp_path.glob("weights/*.costs.json")
    file.write_text("{}")
    server.workers()[0].kill()
    server.wait_for_replica(state="ready", restarts=1)
    wait_until(lambda: stored()[0].get("subject") == costs["subject"], "they are measured again")
