"""Measures what splitting prompts and moving streams cost a client: see docs/performance.md.

One node serves SmolLM2 twice: as `split`, with a prefill worker and a decoder, and as `whole`, with
two workers that do both. Each worker has one thread, and the two of an endpoint a core each.
"""

import argparse
import contextlib
import io
import itertools
import os
import random
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from cluster import Cluster
from harness import SMOLLM2, wait_until
from steady_load import PATH

LONG_PROMPT = 2000
draw = random.Random(1)


@contextlib.contextmanager
def running_node():
    # Guessed tokens would come several to a step, and each step is one event.
    common = {"model": SMOLLM2, "resources": {"cpus": 1}, "env": {"TROUPE_SPECULATION": "off"}}
    endpoints = [
        common | {"name": "split", "prefill": 1, "decode": 1},
        common | {"name": "whole", "replicas": 2},
    ]
    # The harness prints the node's log at the end, which only a failure needs.
    with contextlib.redirect_stdout(io.StringIO()) as log:
        try:
            with Cluster({"a": {"controller": True}}, endpoints) as cluster:
                yield pin_workers(cluster.start()["a"])
        except Exception:
            sys.stderr.write(log.getvalue()[-20000:])
            raise


def pin_workers(node):
    for endpoint in ("split", "whole"):
        replicas = node.wait_for_replicas(2, endpoint)
        for replica, core in zip(replicas, sorted(os.sched_getaffinity(0)), strict=False):
            for thread in psutil.Process(replica["pid"]).threads():
                os.sched_setaffinity(thread.id, {core})
    return node


def request(endpoint, prompt_tokens, max_tokens):
    """No cache has its prompt. With log probabilities, each token is an event."""
    prompt = [draw.randrange(1000, 40000) for _ in range(prompt_tokens)]
    return {
        "model": endpoint,
        "prompt": prompt,
        "max_tokens": max_tokens,
        "ignore_eos": True,
        "temperature": 0,
        "logprobs": 0,
    }


def arrivals(stream):
    with stream:
        for event in stream:
            if event != "[DONE]":
                assert "error" not in event, event
                yield time.monotonic()


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


def time_to_first_token(node, endpoint):
    began = time.monotonic()
    return next(arrivals(node.stream(PATH, request(endpoint, LONG_PROMPT, 1)))) - began


def transfers(node, purpose):
    series = f'troupe_kv_transfers_total{{outcome="done",purpose="{purpose}"}} '
    lines = node.get("/metrics").body.decode().splitlines()
    return int(next(line for line in lines if line.startswith(series)).removeprefix(series))


def first_token(node, arguments):
    times = {"split": [], "whole": []}
    for number in range(arguments.rounds):
        for endpoint in sorted(times, reverse=number % 2 == 1):
            times[endpoint].append(time_to_first_token(node, endpoint))
    assert transfers(node, "prefill") == arguments.rounds
    added = [split / whole - 1 for split, whole in zip(*times.values(), strict=True)]
    medians = ", ".join(f"{name} {statistics.median(each):.2f} s" for name, each in times.items())
    return (
        f"{medians}; added {statistics.median(added):+.1%} ({min(added):+.1%} to {max(added):+.1%})"
    )


def under_long_prompts(node, endpoint, interval, arguments):
    """Chats stream without pause, while a long prompt arrives at each interval."""
    over = threading.Event()

    def chat():
        seen = []
        while not over.is_set():
            stream = arrivals(node.stream(PATH, request(endpoint, 32, 256)))
            with contextlib.closing(stream):
                seen += gaps(itertools.takewhile(lambda _: not over.is_set(), stream))
        return seen

    with ThreadPoolExecutor(arguments.streams + arguments.rounds) as pool:
        began = time.monotonic()
        chats = [pool.submit(chat) for _ in range(arguments.streams)]
        prompts = []
        for _ in range(arguments.rounds):
            prompts.append(pool.submit(time_to_first_token, node, endpoint))
            time.sleep(interval)
        waits = [each.result() for each in prompts]
        over.set()
        seconds = time.monotonic() - began
        seen = [gap for each in chats for gap in each.result()]
    p99 = statistics.quantiles(seen, n=100)[-1]
    return p99, (
        f"{endpoint}: gap median {statistics.median(seen) * 1e3:.0f} ms, p99 {p99 * 1e3:.0f} ms, "
        f"worst {max(seen) * 1e3:.0f} ms; {len(seen) / seconds:.0f} output and "
        f"{len(waits) * LONG_PROMPT / seconds:.0f} prompt tokens/s; first token of a long prompt "
        f"{statistics.median(waits):.1f} s"
    )


def steadiness(node, arguments):
    interval = time_to_first_token(node, "whole") / arguments.prompt_load
    split_p99, split = under_long_prompts(node, "split", interval, arguments)
    whole_p99, whole = under_long_prompts(node, "whole", interval, arguments)
    return (
        f"a prompt every {interval:.1f} s\n  {split}\n  {whole}\n"
        f"  the p99 is {whole_p99 / split_p99:.1f} times lower when split"
    )


def migration(node, arguments):
    pauses, usual = [], []
    for moved in range(1, arguments.rounds + 1):
        stream = node.stream(PATH, request("whole", LONG_PROMPT, 100))
        source = stream.headers["x-troupe-replica"]
        tokens = arrivals(stream)
        times = list(itertools.islice(tokens, 30))
        usual.append(statistics.median(gaps(times)))
        with ThreadPoolExecutor(1) as pool:
            order = pool.submit(node.change, "POST", f"replicas/{source}/restart")
            times += tokens
            order.result()
        pauses.append(max(gaps(times[29:])))
        assert transfers(node, "migration") == moved
        wait_until(
            lambda count=moved: sum(each["restarts"] for each in node.replicas()) == count,
            "the old worker is replaced",
        )
        pin_workers(node)
    return (
        f"longest gap between tokens: median {statistics.median(pauses) * 1e3:.0f} ms, worst "
        f"{max(pauses) * 1e3:.0f} ms; a usual gap is {statistics.median(usual) * 1e3:.0f} ms"
    )


def main():
    measures = {each.__name__: each for each in (first_token, steadiness, migration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--rounds", type=int, default=7, help="long prompts for each figure")
    parser.add_argument("--streams", type=int, default=4, help="chats beside the long prompts")
    parser.add_argument(
        "--prompt-load", type=float, default=0.8, help="the share of a core that long prompts take"
    )
    arguments = parser.parse_args()
    for name in arguments.only:
        with running_node() as node:
            result = measures[name](node, arguments)
        print(f"{name}: {result}", flush=True)


if __name__ == "__main__":
    main()
