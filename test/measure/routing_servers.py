"""The servers of measure_routing.py: always two replicas, with one thread and one core each."""

import contextlib
import http.client
import json
import os
import subprocess
import tempfile

import psutil
from cluster import Cluster, free_ports
from harness import PATIENCE, Server, wait_until
from measuring import calibrated
from operator_client import Operator

CORES = sorted(os.sched_getaffinity(0))
# A router with this target turns nothing away.
PATIENT = {"first_token": "60m"}


def pin(pid, cores):
    for thread in psutil.Process(pid).threads():
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread.id, cores)


def requests_per_second(capacity, shapes):
    """What `capacity` buys of requests like these, each `(cached, uncached, output)` tokens."""
    prices = capacity["prices"]
    units = sum(
        prices["uncached_input"] * uncached
        + prices["prefill_attention"] * uncached * (cached + (uncached + 1) / 2)
        + prices["output"] * output
        + prices["decode_attention"] * output * (cached + uncached + (output + 1) / 2)
        for cached, uncached, output in shapes
    )
    return capacity["have"] / 60 / (units / len(shapes))


@contextlib.contextmanager
def two_replicas(arguments, targets=None, keys=None):
    """A calibrated node that serves `chat`. `keys` has each tenant's, by its name."""
    endpoint = {"name": "chat", "model": arguments.model, "replicas": 2, "resources": {"cpus": 1}}
    tenants = [{"name": name, "key_env": f"{name.upper()}_KEY"} for name in keys or {}]
    env = {f"{name.upper()}_KEY": key for name, key in (keys or {}).items()} | arguments.env
    nodes = {"a": {"controller": True}}
    with Cluster(nodes, [endpoint | {"targets": targets}], tenants, env) as cluster:
        node = cluster.start()["a"]
        for number, replica in enumerate(node.wait_for_replicas(2)):
            pin(replica["pid"], {CORES[number % len(CORES)]})
        calibrated(node)
        yield node


@contextlib.contextmanager
def lone_replica(arguments, core):
    """`troupe serve`, with only its worker held to the core, as in `two_replicas`."""
    with Server(
        arguments.model,
        "--name",
        "chat",
        env=arguments.env,
        preexec_fn=lambda: os.sched_setaffinity(0, {core}),
    ) as server:
        assert server.replicas()[0]["threads"] == 1
        pin(server.process.pid, CORES)
        operator = Operator(server)
        operator.do("PUT", "endpoints/chat", operator.get("endpoints/chat") | {"targets": PATIENT})
        calibrated(server)
        yield server


def healthy_workers(address):
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=PATIENCE)) as connection:
        try:
            connection.request("GET", "/workers")
            listed = json.load(connection.getresponse())
        except ConnectionError:
            return 0
    return sum(each["is_healthy"] for each in listed["workers"])


@contextlib.contextmanager
def behind_sglang(arguments):
    """The address of a `sglang-router` with its defaults, and the two workers behind it."""
    with contextlib.ExitStack() as stack:
        cores = [CORES[number % len(CORES)] for number in range(2)]
        servers = [stack.enter_context(lone_replica(arguments, core)) for core in cores]
        host, port = address = ("127.0.0.1", free_ports())
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        command = [arguments.sglang / "bin/python", "-m", "sglang_router.launch_router"]
        command += ["--policy", "cache_aware", "--worker-urls", *(each.url for each in servers)]
        command += ["--host", host, "--port", str(port)]
        command += ["--prometheus-host", host, "--prometheus-port", str(port + 1)]
        router = subprocess.Popen(
            command,
            stdout=log,
            stderr=log,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
        )

        def is_ready():
            assert router.poll() is None, "sglang-router has ended"
            return healthy_workers(address) == 2

        try:
            wait_until(is_ready, "sglang-router has both workers")
            yield address, [each.workers()[0] for each in servers]
        finally:
            router.kill()
            router.wait()
            log.seek(0)
            print(log.read())
