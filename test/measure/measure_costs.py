"""Measures what a request, its telemetry and a link between nodes cost.

It needs wrk and perf.
Usage: tools/measure costs [telemetry] [requests] [links]
"""

import argparse
import contextlib
import functools
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
from classic_models import classifier
from cluster import Cluster
from harness import Server
from measuring import thread_seconds
from otlp_receiver import Receiver
from wrk_load import Load

CLIENTS = 64
PROFILE_SECONDS = 15
# The threads and the functions of metrics, traces and request logs.
TELEMETRY = re.compile(
    "troupe-(otlp|metrics|requests)|otlp::|telemetry::|prometheus::|request_log|chronicle|"
    "request_scribe|assign_scribe|request_endings|load_history|post_usage"
)
IDLE_SECONDS = 10
LOAD = Load([{"inputs": [[5.1, 3.5, 1.4, 0.2]]}], seconds=3, rounds=1)


def costs_under_load(server, pids, seconds):
    """The rate, and for each process the microseconds that its threads take for a request."""
    url = f"{server.url}/invocations"
    LOAD.run(url, CLIENTS, 1)
    before = [thread_seconds(pid) for pid in pids]
    rate = LOAD.run(url, CLIENTS, seconds).rate
    spent = [thread_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)]
    return rate, [
        Counter({key: each * 1e6 / rate / seconds for key, each in it.items()}) for it in spent
    ]


def telemetry_share(model, flags=(), **options):
    """Of perf's samples of a node and its worker under load, those in telemetry, and the others."""
    with (
        contextlib.redirect_stdout(None),
        Server(model, *flags, **options) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        url = f"{server.url}/invocations"
        LOAD.run(url, CLIENTS, 1)
        pids = f"{server.process.pid},{server.workers()[0].pid}"
        record = f"perf record -qo log -e cpu-clock -F 999 --call-graph dwarf,16384 -p {pids} sleep"
        with subprocess.Popen([*record.split(), str(PROFILE_SECONDS)], cwd=folder):
            threading.Timer(PROFILE_SECONDS / 2, server.get, ["/metrics"]).start()
            LOAD.run(url, CLIENTS, PROFILE_SECONDS)
        script = ["perf", "script", "-i", "log", "--no-inline", "--fields", "comm,ip,sym"]
        stacks = subprocess.check_output(script, cwd=folder, text=True).strip().split("\n\n")
    own = sum(bool(TELEMETRY.search(stack)) for stack in stacks)
    return own, len(stacks) - own


def measure_telemetry(model):
    """A machine's speed drifts by more than this costs, so no two runs are compared."""
    with Receiver() as receiver, tempfile.TemporaryDirectory() as state:
        # Reading what it gets would take the cores that serve.
        receiver.take = lambda *_: None
        sends = receiver.env | {"OTEL_METRIC_EXPORT_INTERVAL": PROFILE_SECONDS * 500}
        setups = {
            "metrics alone": {},
            "OTLP at its defaults": {"env": sends},
            "every request traced": {"env": sends | {"OTEL_TRACES_SAMPLER": "always_on"}},
            "every request logged": {"flags": ["--request-log", "--state-dir", state]},
        }
        for name, setup in setups.items():
            own, rest = telemetry_share(model, **setup)
            print(f"{name}: adds {own / rest:.2%}, as {own} samples against {rest}", flush=True)


def link_bytes(cluster):
    """All that the nodes have sent each other."""
    ports = " or ".join(f"sport = {node.port} or dport = {node.port}" for node in cluster)
    report = subprocess.check_output(["ss", "-Hti", ports], text=True)
    return sum(map(int, re.findall(r"bytes_sent:(\d+)", report)))


def measure_requests(model):
    seconds = 10
    for place in "ab":
        nodes = {"a": {"controller": True}, "b": {"http": None}}
        nodes[place]["labels"] = {"runs": "it"}
        endpoint = {"name": "small", "model": model, "node_labels": {"runs": "it"}}
        with contextlib.redirect_stdout(None), Cluster(nodes, [endpoint]) as cluster:
            ingress, other = cluster.start()
            pids = [
                ingress.process.pid,
                other.process.pid,
                ingress.wait_for_replicas(1, "small")[0]["pid"],
            ]
            sent = link_bytes(cluster)
            rate, costs = costs_under_load(ingress, pids, seconds)
            sent = link_bytes(cluster) - sent
            sent /= ingress.list("usage")["total"]["requests"]
        busiest = ", ".join(f"{name} {cost:.1f}" for (_, name), cost in costs[0].most_common(3))
        print(
            f"replica on {place}: {rate:.0f}/s; us a request: ingress {costs[0].total():.1f} "
            f"({busiest}), node b {costs[1].total():.1f}, worker {costs[2].total():.1f}; "
            f"{sent:.0f} bytes on the link"
        )


def measure_links(model):
    for count in (4, 8, 16):
        nodes = {"n0": {"controller": True}} | {f"n{it}": {"http": None} for it in range(1, count)}
        endpoint = {"name": "small", "model": model, "replicas": count}
        with contextlib.redirect_stdout(None), Cluster(nodes, [endpoint]) as cluster:
            ingress = cluster.start()["n0"]
            ingress.wait_for_replicas(count, "small")
            pids = [node.process.pid for node in cluster]
            time.sleep(IDLE_SECONDS)

            def cores_during(wait, pids=pids):
                before = [thread_seconds(pid) for pid in pids]
                wait()
                spent = (thread_seconds(pid) - it for pid, it in zip(pids, before, strict=True))
                first, *others = (each.total() / IDLE_SECONDS for each in spent)
                return first, statistics.median(others)

            sent = link_bytes(cluster)
            first_idle, idle = cores_during(lambda: time.sleep(IDLE_SECONDS))
            sent = (link_bytes(cluster) - sent) / IDLE_SECONDS / count / (count - 1)
            # Ten requests a second for each replica keep every status changing.
            trickle = functools.partial(
                LOAD.run, f"{ingress.url}/invocations", count, IDLE_SECONDS, 100
            )
            first_busy, busy = cores_during(trickle)
            memory = statistics.median(psutil.Process(pid).memory_full_info().uss for pid in pids)
        print(
            f"{count} nodes: a node takes {idle * 1e3:.1f} ms a second idle, {busy * 1e3:.1f} in "
            f"use, and {memory / 1e6:.1f} MB; an idle link has {sent:.0f} bytes a second each way; "
            f"the ingress and controller takes {first_idle * 1e3:.1f} and {first_busy * 1e3:.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["telemetry", "requests", "links"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = classifier(Path(folder)).path
        parts = {
            "telemetry": measure_telemetry,
            "requests": measure_requests,
            "links": measure_links,
        }
        for part in arguments.parts:
            parts[part](model)


if __name__ == "__main__":
    main()
