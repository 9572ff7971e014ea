"""Measures scaling, cold starts and rollouts on the real binary. See docs/scaling.md.

Usage: tools/measure scaling [spike] [target] [wake] [rollouts]
"""

import contextlib
import io
import math
import statistics
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

import classic_models
from cluster import Cluster
from harness import SMOLLM2, Server, wait_until
from mlflow_models import mlflow_model
from operator_client import Operator
from paced import EMBEDDINGS, Clients, paced_command, paced_endpoint
from scaling_load import OpenLoad

SPIKE_RATE = 10_000
# Long enough for each to have caught up.
SPIKE_SECONDS = {"troupe": 25, "hpa": 60}
MOST_REPLICAS = 12
# The waiting model is 70% busy with about this many requests in flight.
HPA_TARGET = 3


@contextlib.contextmanager
def quietly(server):
    """Without the log that it prints at its end."""
    try:
        yield server.wait_ready() if isinstance(server, Server) else server.start()
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.__exit__(None)


def follow_hpa(server, stopping):
    """Kubernetes' rule, on the requests in flight. Nothing here lasts until it would scale down."""
    operator, count, samples = Operator(server), 1, deque(maxlen=15)
    for second in range(1, 10_000):
        if stopping.wait(1):
            return
        (endpoint,) = operator.get("endpoints")
        samples.append(endpoint["running"] + endpoint["waiting"])
        need = statistics.mean(samples) / HPA_TARGET
        if second % 15 == 0 and need > 1.1 * count:
            count = min(math.ceil(need), max(2 * count, count + 4), MOST_REPLICAS)
            operator.do("POST", f"endpoints/{server.name}/scale", {"replicas": count})


def run_spike(policy):
    replicas = f"1:{MOST_REPLICAS}" if policy == "troupe" else 1
    flags = ["--replicas", replicas, "--independent-rows", "true", "--memory", "512MiB"]
    with quietly(Server(mlflow_model("waiting"), *flags)) as server:
        stopping = threading.Event()
        scaler = threading.Thread(target=follow_hpa, args=(server, stopping))
        if policy == "hpa":
            scaler.start()
        # The spike begins in the middle of one of HPA's periods.
        load = OpenLoad(server.address, "/invocations", {"inputs": [1.5]})
        seconds = load.run([(22, 10), (SPIKE_SECONDS[policy], SPIKE_RATE)])[22:]
        stopping.set()
        count = len(server.replicas())
    troubled = [n for n, each in enumerate(seconds) if each.refused + each.unsent + each.failed]
    unsent = sum(each.unsent for each in seconds)
    refused = unsent + sum(each.refused for each in seconds)
    print(
        f"  {policy}: the last refusal in second {max(troubled, default=-1) + 1}; "
        f"{refused:,} refused, of which {unsent:,} had no connection; "
        f"{sum(each.failed for each in seconds)} failed; {count} replicas, and "
        f"{statistics.mean(each.served for each in seconds[-10:]):,.0f}/s at the end"
    )
    return refused - unsent, refused


def spike():
    print(f"From 10 to {SPIKE_RATE:,} requests a second, on a model that waits 0.5 ms for each row")
    # Where a spike begins within the scaler's second is left to chance.
    runs = [run_spike("troupe") for _ in range(3)]
    theirs = run_spike("hpa")
    for index, what in enumerate(["429s", "refusals of both kinds"]):
        ours = max(statistics.median(run[index] for run in runs), 1)
        print(f"{theirs[index] / ours:.1f} times fewer {what} than hpa (target: 5, within 20 s)")


def goodput(options, rate, target):
    """Answers within a second, in the last 15 of 120 s if it learns, and else of 20."""
    fields = {"slots": 65, "concurrency_target": target, "targets": {"first_token": 1}}
    endpoint = paced_endpoint(*options, **fields)
    with quietly(Cluster({"a": {"controller": True}}, [endpoint])) as cluster:
        node = cluster["a"]
        load = OpenLoad(node.address, EMBEDDINGS, {"model": "paced", "input": "x"}, due_seconds=1)
        seconds = load.run([(20 if target else 120, rate)])
        (replica,) = node.replicas()
    return statistics.mean(each.in_time for each in seconds[-15:]), replica["concurrency_target"]


def target():
    print("Goodput of one replica under overload: the learned target, and fixed ones")
    for name, options, rate, fixed in [
        ("CPU-bound", ["--kind", "cpu", "--seconds", 0.005], 250, [1, 2, 4, 64]),
        ("waiting", ["--lanes", 16, "--seconds", 0.05], 400, [8, 16, 24, 64]),
        ("batching", ["--kind", "batching", "--seconds", 0.05], 600, [16, 32, 48, 64]),
    ]:
        rates = {each: goodput(options, rate, each)[0] for each in fixed}
        learned, chosen = goodput(options, rate, None)
        share = learned / max(rates.values())
        print(
            f"  {name}: {learned:.0f}/s at {chosen}, {share:.2f} of the best "
            f"(target: 0.9); fixed: {', '.join(f'{r:.0f}/s at {t}' for t, r in rates.items())}"
        )


def wake_time(model, path, body):
    times = []
    with quietly(Server(model, "--replicas", "0:1", "--scale-down-after", "2s")) as server:
        operator = Operator(server)
        for _ in range(7):
            wait_until(
                lambda: [it["state"] for it in operator.get("workers")] == ["spare"], "it sleeps"
            )
            time.sleep(1.5)
            began = time.perf_counter()
            assert server.post(path, body).status == 200
            times.append(1000 * (time.perf_counter() - began))
    return f"median {statistics.median(times):.0f} ms, at most {max(times):.0f} ms"


def wake():
    print("From zero to the first answer, with a spare worker")
    chat = {"messages": [{"role": "user", "content": "Name a river."}], "max_tokens": 1}
    print(f"  SmolLM2-135M: {wake_time(SMOLLM2, '/v1/chat/completions', chat)} (target: 300)")
    with tempfile.TemporaryDirectory() as folder:
        model = classic_models.classifier(Path(folder))
        row = {"inputs": model.rows[:1].tolist()}
        print(f"  An ONNX classifier: {wake_time(model.path, '/invocations', row)} (target: 100)")


def rollouts():
    print("20 rollouts and rollbacks under load, one of them to a broken model")
    endpoint = paced_endpoint("--label", 0, "--seconds", 0.005, replicas=2)
    with quietly(Cluster({"a": {"controller": True}, "b": {}}, [endpoint])) as cluster:
        operator = Operator(cluster["a"])
        with Clients(cluster["a"], 4) as first, Clients(cluster["b"], 4) as second:
            first.sample(1000)
            for turn in range(20):
                options = ["--fails"] if turn == 10 else ["--label", turn + 1, "--seconds", 0.005]
                if turn % 4 == 1:
                    operator.do("POST", "endpoints/paced/rollback")
                else:
                    changed = endpoint | {"command": paced_command(*options)}
                    operator.do("PUT", "endpoints/paced", changed)
                operator.wait_for_endpoint("paced", state="ready", rollout=None)
            failed = len(first.failed) + len(second.failed)
            undone = len(operator.get("events?kind=rollout_failed"))
            served = first.answers.total() + second.answers.total()
            print(f"  {failed} of {served + failed:,} requests failed; {undone} undid itself")


if __name__ == "__main__":
    rows = {each.__name__: each for each in (spike, target, wake, rollouts)}
    for name in sys.argv[1:] or rows:
        rows[name]()
