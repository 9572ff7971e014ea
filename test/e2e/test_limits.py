"""Each stated limit refuses what is far past it, in a node that has little memory to spare."""

import contextlib
import json
import resource
import select
import socket

import psutil
import pytest
from excesses import BODY_BYTES, EXCESSES, capped_node
from harness import PATIENCE, wait_until


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_node(tmp_path_factory.mktemp("iris")) as node:
        yield node


def clients_of(process, port):
    sockets = process.net_connections()
    return [each for each in sockets if each.laddr.port == port and each.raddr]


@pytest.fixture
def node(capped):
    """It must answer afterwards, with the same workers."""
    workers = capped.workers()
    process = psutil.Process(capped.process.pid)
    yield capped
    wait_until(lambda: not clients_of(process, capped.port), "it has let go of the test's clients")
    assert capped.post("/v1/completions", {"model": "chat", "prompt": "a"}).status == 200
    assert capped.workers() == workers


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_and_harms_nothing(node, name):
    excess = EXCESSES[name]
    reply = node.post(excess.path, excess.body(), excess.headers)
    assert reply.status == excess.status, reply.body[:500]
    assert excess.complaint in reply.body.decode()
    assert len(reply.body) < 2000


def first_refusal(node, send, most):
    """Calls `send` for one more socket until any has an answer, and returns that answer."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as sockets:
        waiting = select.poll()
        by_number = {}
        for _ in range(most):
            client = sockets.enter_context(socket.create_connection(node.address, PATIENCE))
            by_number[client.fileno()] = client
            waiting.register(client, select.POLLIN)
            with contextlib.suppress(ConnectionError):
                send(client)
            if waiting.poll(0):
                break
        [(number, _), *_] = wait_until(lambda: waiting.poll(0), "one is answered")
        return by_number[number].recv(4096).decode()


def posted(path, body, headers=None):
    fields = {"Host": "h", "Content-Type": "application/json", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in (fields | (headers or {})).items())
    return f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


def test_bodies_that_never_end_are_bounded(node):
    unfinished = posted("/v1/completions", bytes(BODY_BYTES))[:-1]
    refusal = first_refusal(node, lambda client: client.sendall(unfinished), 64)
    assert refusal.startswith("HTTP/1.1 503")
    assert "268435456 bytes of arriving requests" in refusal


def test_small_requests_that_wait_for_a_replica_are_bounded(node):
    row = posted("/serving-endpoints/nowhere/invocations", b'{"inputs": [[1, 2, 3, 4]]}')
    refusal = first_refusal(node, lambda client: client.sendall(row), 2000)
    assert refusal.startswith("HTTP/1.1 429")
    assert "limit of 1024 waiting requests" in refusal


def large_request(endpoint):
    """Of 4 MiB, so that 64 are more than may wait."""
    rows = 1 << 18
    size = {"binary_data_size": rows * 16}
    tensor = {"name": "X", "datatype": "FP32", "shape": [rows, 4], "parameters": size}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": len(head)}
    return f"/v2/models/{endpoint}/infer", head + bytes(rows * 16), headers


def test_large_requests_that_wait_for_a_replica_are_bounded(node):
    path, body, headers = large_request("nowhere")

    def send(client):
        client.sendall(posted(path, body, headers))
        # Large bodies are read in turn, so this keeps them from reaching that queue's limit first.
        assert node.post("/v1/completions", bytes(1 << 17)).status == 400

    refusal = first_refusal(node, send, 1000)
    assert refusal.startswith("HTTP/1.1 429")
    assert "wait for a replica are at their limit of 268435456 bytes" in refusal


def test_requests_that_have_been_answered_no_longer_count_as_waiting(node):
    for _ in range(65):
        assert node.post(*large_request("iris")).status == 200
