"""Measures what faults cost the clients of a real cluster: the figures of docs/reliability.md.

Three controller nodes run a replica of SmolLM2 each, and a fourth node is the clients' ingress.
"""

import argparse
import contextlib
import io
import json
import random
import statistics
import subprocess
import sys
import time

import psutil
from cluster import Cluster
from harness import SMOLLM2, TROUPE, wait_until
from steady_load import PATH, SteadyLoad, open_stream, read_answer, varied_requests

RUNS_MODELS = {"runs": "models"}
# A token that no prompt here has by chance.
HANG_TOKEN = 40404


@contextlib.contextmanager
def running_cluster():
    nodes = {name: {"controller": True, "labels": RUNS_MODELS, "http": None} for name in "abc"}
    endpoint = {
        "name": "chat",
        "model": SMOLLM2,
        "replicas": 3,
        "resources": {"cpus": 1},
        "node_labels": RUNS_MODELS,
    }
    with contextlib.ExitStack() as stack:
        # The harness prints the nodes' logs at the end, which only a failure needs.
        logs = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        try:
            with Cluster(nodes | {"edge": {}}, [endpoint]) as cluster:
                cluster.start()["edge"].wait_for_replicas(3)
                yield cluster, cluster["edge"]
        except Exception:
            sys.stderr.write(logs.getvalue()[-20000:])
            raise


def spread(seconds):
    return (
        f"median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s of {len(seconds)}"
    )


def streaming_replica(edge, draw=random):
    busy = wait_until(lambda: [r for r in edge.replicas() if r["running"]], "a replica streams")
    return draw.choice(busy)


def wait_replaced(edge, victim):
    edge.wait_for_replicas(3, where=lambda replica: replica["pid"] != victim["pid"])


def count_restarts(edge):
    return sum(replica["restarts"] for replica in edge.replicas())


def kills(arguments):
    draw = random.Random(arguments.seed)
    node_kills = 0
    with running_cluster() as (cluster, edge):
        load = SteadyLoad([edge], varied_requests(24), clients=6).__enter__()
        for _ in range(arguments.kills):
            victim = streaming_replica(edge, draw)
            if draw.random() < 0.25:
                node_kills += 1
                cluster[victim["node"]].kill()
                cluster[victim["node"]].start()
            else:
                psutil.Process(victim["pid"]).kill()
            wait_replaced(edge, victim)
        load.stop()
    return (
        f"{arguments.kills - node_kills} workers and {node_kills} nodes killed while streaming: "
        f"{len(load.failed)} failed and {len(load.changed)} changed of {load.count()} answers "
        f"{load.failed[:3] or ''}"
    )


def pause(arguments):
    draw = random.Random(arguments.seed)
    prompt_tokens, before_kill = 200, 20

    def request(length, max_tokens):
        prompt = [draw.randrange(1000, 40000) for _ in range(length)]
        return {"model": "chat", "prompt": prompt, "max_tokens": max_tokens, "ignore_eos": True}

    pauses, recomputes = [], []
    with running_cluster() as (_, edge):
        for _ in range(arguments.rounds):
            began = time.monotonic()
            assert edge.post(PATH, request(prompt_tokens + before_kill, 1)).status == 200
            recomputes.append(time.monotonic() - began)

            replicas = {replica["id"]: replica for replica in edge.replicas()}
            stream = open_stream(edge, request(prompt_tokens, 2 * before_kill))
            victim = replicas[stream.headers["x-troupe-replica"]]
            for _ in range(before_kill):
                next(stream)
            killed = time.monotonic()
            psutil.Process(victim["pid"]).kill()
            next(stream)
            first_gap = time.monotonic() - killed
            pauses.append(max(first_gap, read_answer(stream).longest_pause))
            wait_replaced(edge, victim)
    return f"pause: {spread(pauses)}; computing as many tokens undisturbed: {spread(recomputes)}"


def hang(arguments):
    frozen, stuck = [], []
    with running_cluster() as (_, edge):
        with SteadyLoad([edge], varied_requests(24), clients=3):
            for _ in range(arguments.rounds):
                victim = streaming_replica(edge)
                began = time.monotonic()
                psutil.Process(victim["pid"]).suspend()
                wait_replaced(edge, victim)
                frozen.append(time.monotonic() - began)

        settings = edge.list("endpoints/chat")
        faults = {"TROUPE_WORKER_FAULTS": f"hang_on={HANG_TOKEN}"}
        edge.change("PUT", "endpoints/chat", settings | {"env": faults})
        edge.wait_for_replicas(3, where=lambda replica: replica["revision"] > 1)
        for round_number in range(1, arguments.rounds + 1):
            began = time.monotonic()
            # The client leaves after a second, so that the request hangs no other worker.
            with contextlib.closing(edge.send("POST", PATH, {"prompt": [HANG_TOKEN]})):
                time.sleep(1)
            wait_until(lambda n=round_number: count_restarts(edge) == n, "it is noticed")
            edge.wait_for_replicas(3)
            stuck.append(time.monotonic() - began)
    return f"frozen process: {spread(frozen)}; stuck engine: {spread(stuck)}"


def leader(arguments):
    seconds = []
    with running_cluster() as (_, edge):
        load = SteadyLoad([edge], varied_requests(24), clients=3).__enter__()
        for number in range(arguments.rounds):
            old = edge.wait_for_leader()
            began = time.monotonic()
            old.kill()
            edge.change("POST", "endpoints/chat/scale", {"replicas": {"min": 3, "max": 4 + number}})
            seconds.append(time.monotonic() - began)
            old.start()
            wait_until(lambda: set(edge.node_states().values()) == {"up"}, "all are up")
            edge.wait_for_replicas(3)
        load.stop()
    failed = f"{len(load.failed)} of {load.count()} failed"
    return f"until a change is accepted: {spread(seconds)}; {failed}"


def overload(arguments):
    def bench(edge, *flags):
        command = [TROUPE, "bench", "--url", edge.url, "--model", "chat", "--json", "--quiet"]
        command += ["--input-tokens", "128", "--output-tokens", "32", *map(str, flags)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)

    with running_cluster() as (_, edge), contextlib.ExitStack() as hogs:
        capacity = bench(edge, "--concurrency", 48, "--requests", 96)["requests_per_second"]
        term = edge.list("cluster")["term"]
        hog = ["timeout", str(arguments.seconds), sys.executable, "-c", "while True: pass"]
        for _ in range(psutil.cpu_count()):
            hogs.callback(hogs.enter_context(subprocess.Popen(hog)).terminate)
        requests = round(5 * capacity * arguments.seconds)
        report = bench(edge, "--rate", 5 * capacity, "--requests", requests, "--timeout", 60)
        restarts = count_restarts(edge)
        downs = len(edge.list("events?kind=node_down"))
        elections = edge.list("cluster")["term"] - term
    refusals = {kind["example"][:60]: kind["count"] for kind in report["failures"]}
    return (
        f"{5 * capacity:.0f} requests/s for {arguments.seconds} s: {restarts} workers killed, "
        f"{downs} nodes declared down, {elections} elections; {report['succeeded']} answered, "
        f"others: {refusals}"
    )


def main():
    faults = {each.__name__: each for each in (kills, pause, hang, leader, overload)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=faults, default=list(faults))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=5, help="for pause, hang and leader")
    parser.add_argument("--seconds", type=int, default=600, help="of overload")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(f"{name}: {faults[name](arguments)}", flush=True)


if __name__ == "__main__":
    main()
