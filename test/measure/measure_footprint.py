"""Measures the time until /ready, idle CPU and memory of `troupe serve`. Run it on a quiet machine.

Usage: tools/measure footprint [SERVE_FLAG...]
"""

import contextlib
import io
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
from harness import SMOLLM2, Server

STARTS = 5
IDLE_SECONDS = 30
MEGABYTE = 1e6


@contextlib.contextmanager
def serve():
    with contextlib.redirect_stdout(io.StringIO()), Server(SMOLLM2, *sys.argv[1:]) as server:
        yield server


def seconds_until_ready():
    began = time.perf_counter()
    with serve():
        return time.perf_counter() - began


def complete(server, seed):
    prompt = random.Random(seed).choices(range(100, 40000), k=512)
    request = {"model": server.name, "prompt": prompt, "max_tokens": 64, "ignore_eos": True}
    assert server.post("/v1/completions", request).status == 200


def measure_after_load():
    with serve() as server:
        with ThreadPoolExecutor(16) as clients:
            list(clients.map(lambda seed: complete(server, seed), range(16)))
        server.wait_idle()
        replicas = server.replicas()
        processes = [psutil.Process(server.process.pid), *server.workers()]
        for process in processes:
            process.cpu_percent()
        time.sleep(IDLE_SECONDS)
        idle = sum(process.cpu_percent() for process in processes)
        pss = sum(process.memory_full_info().pss for process in processes) / MEGABYTE
    weights = replicas[0]["weight_bytes"] / MEGABYTE
    kv = sum(each["kv_blocks_cached"] * each["kv_block_bytes"] for each in replicas) / MEGABYTE
    print(f"Idle CPU over {IDLE_SECONDS} s: {idle:.1f}% of one core")
    print(f"PSS: {pss:.0f} MB = {weights:.0f} weights + {kv:.0f} KV + {pss - weights - kv:.0f}")


if __name__ == "__main__":
    first, *rest = (seconds_until_ready() for _ in range(1 + STARTS))
    print(f"Ready: first {first:.2f} s, then a median of {statistics.median(rest):.2f} s")
    measure_after_load()
