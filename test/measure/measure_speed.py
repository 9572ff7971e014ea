"""Compares Troupe with other engines, with the machine's limits, with its bare engine and nginx.

Each ratio is the median of its rounds, with their range. The part `onnx` needs root and nginx.
"""

import argparse
import contextlib
import functools
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import engine_peers
from bench_check import check_bench
from classic_models import classifier
from classic_peers import ask, nginx_proxies
from compare import WORKLOADS
from growth import measure_growth
from harness import BUILD, Server, environment, tiny_model
from measuring import (
    calibrated,
    in_turns,
    logs_only_on_failure,
    ratios,
    say,
    thread_seconds,
    with_spread,
)
from wrk_load import Load

MODELS = {"135m": engine_peers.smollm2, "0.5b": engine_peers.half_billion}
PRECISIONS = ["bf16", "int8"]
ENGINE_THREADS = {"troupe-engine", "troupe-compute"}


def compare_engines(arguments, model, precision):
    engines = {"Troupe": engine_peers.troupe, "OpenVINO GenAI": engine_peers.openvino}
    if arguments.llama_cpp:
        engines["llama.cpp"] = functools.partial(engine_peers.llama_cpp, arguments.llama_cpp)
    with contextlib.ExitStack() as stack:
        running = {name: stack.enter_context(it(model, precision)) for name, it in engines.items()}
        for workload in map(WORKLOADS.get, arguments.workloads):
            seed = random.getrandbits(31)
            trials = {
                name: lambda number, it=measure, work=workload, seed=seed: it(work, seed + number)
                for name, measure in running.items()
            }
            rates = in_turns(arguments.rounds, trials)
            ours = rates.pop("Troupe")
            say(f"  {workload.title}: {statistics.median(ours):,.0f} tokens/s")
            for name, theirs in rates.items():
                spread = with_spread(ratios(ours, theirs))
                say(f"    {spread} × {name} at {statistics.median(theirs):,.0f}")


def measure_engines(arguments):
    if not arguments.llama_cpp:
        say("Without --llama-cpp, that peer is left out")
    for model in arguments.models:
        for precision in arguments.precisions:
            say(f"{model} in {precision}")
            compare_engines(arguments, MODELS[model](), precision)


def time_executor(model, precision, *workloads):
    command = [BUILD / "executor_benchmark", model, precision, *workloads]
    return subprocess.check_output(command, env=environment(), text=True).rstrip()


def measure_ceilings(arguments):
    for model in arguments.models:
        for precision in arguments.precisions:
            report = time_executor(MODELS[model](), precision, "prefill", "decode", "decode-long")
            say(f"{model}: {report}")


def cpu_beside_the_engine(server, work):
    """What the node and the worker's other threads take, as a share of what the engine's do."""
    pids = [server.process.pid, server.workers()[0].pid]
    before = [thread_seconds(pid) for pid in pids]
    work()
    node, worker = (thread_seconds(pid) - it for pid, it in zip(pids, before, strict=True))
    engine = sum(seconds for (_, name), seconds in worker.items() if name in ENGINE_THREADS)
    return (node.total() + worker.total() - engine) / engine


def first_token_ms(server, requests=500):
    """The median over one connection, as `troupe bench` sees it."""
    flags = f"--requests {requests} --input-tokens 16 --output-tokens 1 --token-range 10:250"
    return server.bench(*flags.split())["time_to_first_token_ms"]["p50"]


def measure_overhead(arguments):
    with Server(engine_peers.smollm2(), "--name", "model") as server:
        calibrated(server)
        measure = engine_peers.over_http(server.url)
        for workload in map(WORKLOADS.get, arguments.workloads):
            seeds = (random.getrandbits(31) for _ in range(arguments.rounds))
            works = [functools.partial(measure, workload, seed) for seed in seeds]
            shares = [cpu_beside_the_engine(server, work) for work in works]
            say(f"{workload.title}: {with_spread(shares, '.2%')} more CPU time than the engine's")

    def bare_ms(_):
        report = time_executor(tiny_model("llama"), "bf16", "short-prompt")
        return float(re.search(r"(\S+) ms a step", report)[1])

    with Server(tiny_model("llama")) as server:
        calibrated(server)
        trials = {"served": lambda _: first_token_ms(server), "bare": bare_ms}
        times = in_turns(arguments.rounds, trials)
    added = [served - bare for served, bare in zip(times["served"], times["bare"], strict=True)]
    bare = statistics.median(times["bare"])
    say(f"A tiny model's first token: {with_spread(added)} ms after the executor's {bare:.2f} ms")


def measure_onnx(arguments):
    body = {"inputs": [[5.1, 3.5, 1.4, 0.2]]}
    load = Load([body], seconds=3, rounds=1)
    with tempfile.TemporaryDirectory() as folder, Server(classifier(Path(folder)).path) as server:
        url = f"{server.url}/invocations"
        reply = ask(url, body)

        def best_of_nginx(_):
            with contextlib.closing(nginx_proxies(reply)) as proxies:
                return max(load.peak(proxy, 64).rate for _, proxy in proxies)

        trials = {"Troupe": lambda _: load.peak(url, 64).rate, "nginx": best_of_nginx}
        ours, theirs = in_turns(arguments.rounds, trials).values()
    say(
        f"A small ONNX classifier: {statistics.median(ours):,.0f} requests/s, "
        f"{with_spread(ratios(ours, theirs))} × nginx at {statistics.median(theirs):,.0f}"
    )


PARTS = {
    "engines": measure_engines,
    "ceilings": measure_ceilings,
    "overhead": measure_overhead,
    "onnx": measure_onnx,
    "growth": measure_growth,
    "bench": check_bench,
}


def main():
    parser = argparse.ArgumentParser(prog="tools/measure speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--llama-cpp", type=Path, help="its source, built natively in `build`")
    arguments = parser.parse_args()
    if "onnx" in arguments.only and not shutil.which("nginx"):
        parser.error("the part onnx needs Debian's nginx-light")
    for part in arguments.only:
        began = time.monotonic()
        with logs_only_on_failure():
            PARTS[part](arguments)
        say(f"({part} took {time.monotonic() - began:.0f} s)\n")


if __name__ == "__main__":
    main()
