"""Predictions under overload, at shutdown, and with an input that ends its worker."""

import contextlib
import json
import os
import select

import pytest
from cluster import Cluster
from harness import PATIENCE, wait_until
from mlflow_models import mlflow_model


@pytest.fixture(scope="module")
def node():
    endpoint = {
        "name": "unruly",
        "model": mlflow_model("unruly"),
        "targets": {"first_token": "1s"},
    }
    with Cluster({"a": {"controller": True}}, [endpoint]) as cluster:
        (only,) = cluster.start()
        wait_until(lambda: only.list("capacity")[0]["calibrated"], "it is calibrated")
        yield only


def body_of(*orders):
    return {"inputs": {"order": orders}}


def order(node, *orders):
    return node.post("/invocations", body_of(*orders))


@contextlib.contextmanager
def held_up(node, folder):
    """The model is at work on one request for as long as this lasts, and then answers it."""
    gate = folder / "gate"
    os.mkfifo(gate)
    with contextlib.closing(node.send("POST", "/invocations", body_of(f"read {gate}"))) as holder:
        with gate.open("w") as writer:
            yield
            writer.write("let go")
        assert json.load(holder.getresponse()) == {"predictions": ["let go"]}


def test_what_would_be_late_is_refused_while_the_model_is_still_busy(node, tmp_path):
    # A second's work, so the second of these would wait too long.
    rows = int(node.list("capacity")[0]["rows_per_second"])
    with contextlib.ExitStack() as open_requests:
        with held_up(node, tmp_path):
            body = body_of(*["rest"] * rows)
            sent = [
                open_requests.enter_context(
                    contextlib.closing(node.send("POST", "/invocations", body))
                )
                for _ in range(4)
            ]
            answered, _, _ = select.select([each.sock for each in sent], [], [], PATIENCE)
            assert answered
        replies = [each.getresponse() for each in sent]
        assert {reply.status for reply in replies} == {200, 429}
        refusal = next(reply for reply in replies if reply.status == 429)
        assert "its answer is due within 1 s" in json.load(refusal)["message"]
        assert int(refusal.headers["retry-after"]) > 0


def test_an_input_that_ends_workers_is_quarantined(node):
    first = order(node, "exit 3")
    assert (first.status, "even when it ran alone" in first.json()["message"]) == (400, True)
    assert order(node, "rest").json() == {"predictions": ["rested"]}
    restarts = node.replicas()[0]["restarts"]
    again = node.post("/invocations", b"order\r\nexit 3\r\n", {"Content-Type": "text/csv"})
    assert (again.status, "is refused for another" in again.json()["message"]) == (400, True)
    assert node.replicas()[0]["restarts"] == restarts == 3


def test_a_node_that_shuts_down_finishes_its_predictions(node, tmp_path):
    with held_up(node, tmp_path):
        node.process.terminate()
        wait_until(lambda: node.get("/ping").status != 200, "it drains")
        assert node.get("/v2/health/ready").status != 200
        assert order(node, "rest").status == 503
    assert node.wait_exit() == 0
