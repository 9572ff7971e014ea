"""Predictions are merged, cut and watched on the real binary, and no client can tell."""

import contextlib
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import classic_models
import psutil
import pytest
from harness import ADMIN_TOKEN, Server, bearer, has_ended, run_troupe, wait_until
from mlflow_models import mlflow_model

# Longer than an LLM's step, or a worker's silence, is ever allowed to take by default. In seconds.
PAST_THE_LEAST_DEADLINE = 7


def admin(server, method, path, body=None):
    reply = server.request(method, f"/admin/v1/{path}", body, bearer(ADMIN_TOKEN))
    assert reply.status < 300, reply.body
    return reply.json()


def wait_for_costs(server):
    wait_until(lambda: admin(server, "GET", "capacity")[0]["calibrated"], "it is calibrated")


def predictions(reply):
    assert reply.status == 200, reply.body
    return reply.json()["predictions"]


def send_orders(server, *orders):
    return contextlib.closing(server.send("POST", "/invocations", {"inputs": {"order": orders}}))


def outcome(connection):
    response = connection.getresponse()
    body = json.loads(response.read())
    return body["predictions"] if response.status == 200 else (response.status, body["message"])


@contextlib.contextmanager
def held_up(server, folder):
    """The model is in the middle of a batch for as long as this lasts."""
    gate = folder / "gate"
    os.mkfifo(gate)
    with send_orders(server, f"read {gate}") as holder:
        with gate.open("w") as writer:
            yield
            writer.write("let go")
        assert outcome(holder) == ["let go"]
    gate.unlink()


def run_behind_a_batch(server, folder, orders):
    """Returns each order's outcome, and how many batches they took."""
    server.wait_idle()
    with contextlib.ExitStack() as open_requests:
        with held_up(server, folder):
            before = server.wait_for_replica(running=1)["steps"]
            sent = [open_requests.enter_context(send_orders(server, each)) for each in orders]
            server.wait_for_replica(running=1, waiting=len(orders))
        outcomes = [outcome(each) for each in sent]
    return outcomes, server.wait_for_replica(running=0, waiting=0)["steps"] - before - 1


@pytest.fixture(scope="module")
def merging():
    with Server(mlflow_model("unruly"), "--independent-rows", "true") as server:
        wait_for_costs(server)
        yield server


@pytest.fixture(scope="module")
def lookup(tmp_path_factory):
    with Server(classic_models.lookup(tmp_path_factory.mktemp("lookup"))) as server:
        wait_for_costs(server)
        yield server


def test_what_waits_becomes_one_batch(merging, tmp_path):
    words = ["a", "b", "c", "d"]
    outcomes, batches = run_behind_a_batch(merging, tmp_path, [f"say {each}" for each in words])
    assert (outcomes, batches) == ([[each] for each in words], 1)


def test_a_bad_row_fails_its_own_request_alone(merging, tmp_path):
    (first, bad, last), _ = run_behind_a_batch(merging, tmp_path, ["say a", "raise no", "say c"])
    assert (first, bad[0], last) == (["a"], 400, ["c"])
    assert "ValueError: no" in bad[1]
    assert merging.replicas()[0]["restarts"] == 0


def test_a_client_that_leaves_is_not_worked_for(merging, tmp_path):
    with held_up(merging, tmp_path):
        with send_orders(merging, "exit 1"):
            merging.wait_for_replica(running=1, waiting=1)
        merging.wait_for_replica(running=1, waiting=0)
    with send_orders(merging, "rest") as request:
        assert outcome(request) == ["rested"]
    assert merging.replicas()[0]["restarts"] == 0


def test_custom_code_gets_each_request_by_itself(serve, tmp_path):
    server = serve(mlflow_model("unruly"))
    assert run_behind_a_batch(server, tmp_path, ["say a"] * 3) == ([["a"]] * 3, 3)


def test_many_clients_each_get_their_own_rows(lookup):
    def ask(number):
        keys = [(number + row) % 10 for row in range(1 + number % 5)]
        is_bad = number % 7 == 0
        reply = lookup.post("/invocations", {"inputs": keys + [99] * is_bad})
        if is_bad:
            assert reply.status == 400, reply.body
        else:
            assert predictions(reply) == {"found": [10 * key for key in keys]}

    with ThreadPoolExecutor(32) as clients:
        list(clients.map(ask, range(600)))
    assert lookup.wait_for_replica(running=0, waiting=0)["restarts"] == 0


def test_a_large_request_is_cut_up_and_answered_in_order(lookup):
    keys = [row * row % 10 for row in range(300_000)]
    before = lookup.wait_for_replica(running=0, waiting=0)["steps"]
    reply = lookup.post("/invocations", {"inputs": keys})
    assert predictions(reply) == {"found": [10 * key for key in keys]}
    wait_until(lambda: lookup.replicas()[0]["steps"] > before + 1, "it has taken several batches")


def test_a_small_model_takes_one_core(lookup):
    (replica,) = lookup.replicas()
    assert (replica["id"], replica["runtime"], replica["threads"]) == ("lookup.onnx-0", "onnx", 1)


def test_its_price_is_told_in_rows(lookup):
    wait_until(
        lambda: any(
            "1,000 rows cost" in each["message"] for each in admin(lookup, "GET", "events")
        ),
        "an event gives the price",
    )


def test_a_model_that_sums_its_rows_is_found_out(serve, tmp_path):
    total = classic_models.write_graph(
        tmp_path / "total.onnx",
        [classic_models.helper.make_node("ReduceSum", ["x"], ["total"])],
        [classic_models.value("x", [None])],
        [classic_models.value("total", [1])],
    )
    server = serve(total, "--independent-rows", "true")
    assert predictions(server.post("/invocations", {"inputs": [1] * 5000})) == {"total": [5000]}
    wait_until(
        lambda: any(
            "no longer merges" in each["message"] for each in admin(server, "GET", "events")
        ),
        "an event says so",
    )


def test_a_key_of_another_runtime_is_refused_once_the_files_are_seen(lookup, tmp_path):
    model = classic_models.lookup(tmp_path)
    result = run_troupe("serve", model, "--port", 0, "--quantize", "int8")
    assert (result.returncode, result.stderr) == (
        2,
        "troupe: --quantize: it is for runtime troupe, but this model's files call for onnx; "
        "leave it out\n",
    )
    admin(lookup, "PUT", "endpoints/other", {"model": str(model), "kv_blocks": 8})
    wait_until(
        lambda: any(
            "kv_blocks: it is for" in str(each["last_error"]) for each in lookup.replicas()
        ),
        "its replica says why it is pending",
    )
    admin(lookup, "DELETE", "endpoints/other")


def is_replaced_after(order):
    with Server(mlflow_model("unruly"), "--hang-timeout", "4s") as server:
        with send_orders(server, "pid") as request:
            python = psutil.Process(*outcome(request))
        with send_orders(server, order):
            error = wait_until(lambda: server.replicas()[0]["last_error"], "the worker has ended")
        assert "its model gave no answer" in error
        wait_until(lambda: has_ended(python), "its interpreter has ended")
        with send_orders(server, "rest") as request:
            assert outcome(request) == ["rested"]


def is_left_alone_in_a_long_batch(server, folder):
    with contextlib.ExitStack() as open_requests:
        with held_up(server, folder):
            sent = [open_requests.enter_context(send_orders(server, "rest")) for _ in range(100)]
            start = time.monotonic()
            wait_until(lambda: time.monotonic() - start > PAST_THE_LEAST_DEADLINE, "it is long")
        outcomes = [outcome(each) for each in sent]
    assert all(each == ["rested"] or each[0] == 429 for each in outcomes), outcomes
    assert server.replicas()[0]["restarts"] == 0


def test_only_a_model_that_hangs_or_spins_is_replaced(merging, tmp_path):
    """Deadlines take real seconds, so the cases run side by side."""
    with ThreadPoolExecutor() as pool:
        cases = [
            pool.submit(is_replaced_after, "hang"),
            pool.submit(is_replaced_after, "spin"),
            pool.submit(is_left_alone_in_a_long_batch, merging, tmp_path),
        ]
    for case in cases:
        case.result()
