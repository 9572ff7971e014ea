"""How CPU time and memory grow when one kind of work is ten times as large."""

import asyncio
import json
import random
import resource
import shutil
import tempfile
import time
from pathlib import Path

import psutil
from classic_models import classifier
from cluster import Cluster, tiny_endpoint
from harness import Server, wait_until
from measuring import calibrated, say, thread_seconds
from wrk_load import Load

ROW = [5.1, 3.5, 1.4, 0.2]
WINDOW_SECONDS = 5
# The most that one replica of a tiny model runs at once is 512.
STREAMS_OF_A_REPLICA = 400


def cpu_seconds(pids):
    return sum(thread_seconds(pid).total() for pid in pids)


def own_bytes(pids):
    return sum(psutil.Process(pid).memory_full_info().uss for pid in pids)


def cost_of(work, pids):
    """The CPU time of these processes during `work`, and their memory after it."""
    before = cpu_seconds(pids)
    work()
    return cpu_seconds(pids) - before, own_bytes(pids)


def pids_of(server):
    return [server.process.pid, *(worker.pid for worker in server.workers())]


async def hold_streams(server, count, when_all_stream):
    request = {"prompt": [7], "max_tokens": 24, "ignore_eos": True, "stream": True}
    body = json.dumps(request).encode()
    head = f"POST /v1/completions HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode()

    async def begin(reader, writer):
        writer.write(head + body)
        start = await reader.readuntil(b"\r\n\r\n")
        assert b" 200 " in start, start + await reader.read()

    connections = [await asyncio.open_connection(*server.address) for _ in range(count)]
    await asyncio.gather(*(begin(*each) for each in connections))
    when_all_stream()
    for reader, writer in connections:
        assert (await reader.read()).endswith(b"data: [DONE]\n\n")
        writer.close()


def open_streams(count):
    """Each step takes a second, so that the first stream still runs when the last has begun."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    endpoint = tiny_endpoint(
        -(-count // STREAMS_OF_A_REPLICA),
        resources={"cpus": 1, "memory": "256MiB"},
        targets={"first_token": "10m", "tokens_per_second": 0.1},
        env={"TROUPE_WORKER_FAULTS": "slow_step_ms=1000", "TROUPE_SPECULATION": "off"},
    )
    with Cluster({"a": {"controller": True}}, [endpoint]) as cluster:
        node = cluster.start()["a"]
        pids = pids_of(node)
        at_rest, peak = own_bytes(pids), []

        def note_peak():
            wait_until(lambda: sum(it["running"] for it in node.replicas()) == count, "all run")
            peak.append(own_bytes(pids))

        seconds, _ = cost_of(lambda: asyncio.run(hold_streams(node, count, note_peak)), pids)
        return seconds, peak[0] - at_rest


def sleeping_endpoints(count, iris):
    """Of a node at rest, with its spare workers. Each endpoint has a file of its own."""
    files = [shutil.copy(iris, iris.with_stem(f"iris-{index}")) for index in range(count)]
    endpoints = [{"model": file, "replicas": "0:1", "scale_down_after": "1s"} for file in files]
    with Cluster({"a": {"controller": True}}, endpoints) as cluster:
        node = cluster.start()["a"]

        def is_at_rest():
            workers = node.list("workers")
            time.sleep(WINDOW_SECONDS)
            return not node.replicas() and node.list("workers") == workers

        wait_until(is_at_rest, "each has had its first start, and is at zero")
        pids = [node.process.pid, *(each["pid"] for each in node.list("workers"))]
        return cost_of(lambda: time.sleep(WINDOW_SECONDS), pids)


def busy_nodes(count, iris):
    """Of all nodes. Each has a replica that gets ten requests a second through one ingress."""
    nodes = {"n0": {"controller": True}} | {f"n{it}": {"http": None} for it in range(1, count)}
    with Cluster(nodes, [{"name": "iris", "model": iris, "replicas": count}]) as cluster:
        ingress = cluster.start()["n0"]
        ingress.wait_for_replicas(count, "iris")
        load = Load([{"inputs": [ROW]}], WINDOW_SECONDS, rounds=1)

        def trickle():
            load.run(f"{ingress.url}/invocations", count, WINDOW_SECONDS, pause_ms=100)

        trickle()
        return cost_of(trickle, [node.process.pid for node in cluster])


def repeated(model, path, make_body, times):
    """Of the node and its worker."""
    with Server(model) as server:
        calibrated(server)
        bodies = [json.dumps(make_body()).encode() for _ in range(times)]

        def ask_all():
            assert all(server.post(path, body).status == 200 for body in bodies)

        return cost_of(ask_all, pids_of(server))


def long_prompts(tokens):
    def body():
        return {"prompt": "".join(random.choices("0123456789", k=tokens)), "max_tokens": 1}

    return repeated(tiny_endpoint()["model"], "/v1/completions", body, 20)


def many_choices(count):
    body = {"prompt": "a", "n": count, "max_tokens": 64, "ignore_eos": True}
    return repeated(tiny_endpoint()["model"], "/v1/completions", lambda: body, 20)


def large_batches(rows, iris):
    return repeated(iris, "/invocations", lambda: {"inputs": [ROW] * rows}, 50)


def measure_growth(_):
    with tempfile.TemporaryDirectory() as folder:
        iris = classifier(Path(folder)).path
        kinds = {
            "open streams": (open_streams, 1000),
            "endpoints at zero": (lambda count: sleeping_endpoints(count, iris), 20),
            "nodes": (lambda count: busy_nodes(count, iris), 3),
            "tokens of a prompt": (long_prompts, 400),
            "choices of a request": (many_choices, 12),
            "rows of a batch": (lambda rows: large_batches(rows, iris), 1000),
        }
        for name, (measure, size) in kinds.items():
            (seconds, memory), (more_seconds, more_memory) = measure(size), measure(10 * size)
            say(
                f"{10 * size:,} {name} against {size:,}: "
                f"{more_seconds / seconds:.1f} × the CPU time of {seconds * 1e3:,.0f} ms, "
                f"{more_memory / memory:.1f} × the memory of {memory / 1e6:,.0f} MB"
            )
