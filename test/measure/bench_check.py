"""Checks `troupe bench` against NVIDIA's AIPerf: both measure the same work on one server."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from classic_peers import PEERS
from engine_peers import smollm2
from harness import BUILD, SMOLLM2, Server, environment
from measuring import calibrated, in_turns, ratios, say, with_spread
from mlflow_models import UV, renew, run

ENVIRONMENT = BUILD / "aiperf-venv"
PINS = PEERS / "aiperf_requirements.txt"
FIGURES = ["output tokens/s", "ms to the first token", "ms for each later token", "ms a request"]
CONCURRENCY, REQUESTS, INPUT, OUTPUT = 4, 12, 128, 64


def install(folder):
    run(UV, "venv", "--quiet", "--python", BUILD / "venv" / "bin" / "python", folder)
    run(UV, "pip", "install", "--quiet", "--python", folder, "--requirement", PINS)


def by_troupe_bench(server):
    flags = f"--concurrency {CONCURRENCY} --requests {REQUESTS} --prompts text"
    report = server.bench(*flags.split(), "--input-tokens", INPUT, "--output-tokens", OUTPUT)
    assert report["output_tokens"] == REQUESTS * OUTPUT, report
    first, whole = (report[key]["mean"] for key in ("time_to_first_token_ms", "request_time_ms"))
    return (
        report["output_tokens_per_second"],
        first,
        report["time_between_tokens_ms"]["mean"],
        whole,
    )


def by_aiperf(server):
    flags = f"""--model {server.name} --url {server.url} --endpoint-type completions --streaming
        --concurrency {CONCURRENCY} --request-count {REQUESTS} --isl {INPUT} --osl {OUTPUT}
        --extra-inputs ignore_eos:true --extra-inputs temperature:0 --use-server-token-count
        --random-seed {random.getrandbits(31)} --workers-max 1 --record-processors 1
        --ui none --no-gpu-telemetry --no-server-metrics"""
    # Offline, it takes the name of a folder for that of a repository.
    variables = environment({"HF_HUB_OFFLINE": None})
    with tempfile.TemporaryDirectory() as folder:
        command = [ENVIRONMENT / "bin" / "aiperf", "profile", *flags.split()]
        command += ["--tokenizer", smollm2(), "--artifact-dir", folder]
        ended = subprocess.run(command, env=variables, capture_output=True, check=False)
        assert ended.returncode == 0, (ended.stdout + ended.stderr)[-2000:].decode(errors="replace")
        report = json.loads(Path(folder, "profile_export_aiperf.json").read_text())
    assert report["total_osl"]["avg"] == REQUESTS * OUTPUT, report
    keys = ["output_token_throughput", "time_to_first_token", "inter_token_latency"]
    return [report[key]["avg"] for key in [*keys, "request_latency"]]


@contextlib.contextmanager
def server_on_its_own_cores():
    """The clients get one core. AIPerf takes enough CPU to slow a server that shares one."""
    cores = os.sched_getaffinity(0)
    for_clients = {max(cores)}
    try:
        os.sched_setaffinity(0, cores - for_clients)
        with Server(SMOLLM2, "--name", "model", "--env", "TROUPE_SPECULATION=off") as server:
            os.sched_setaffinity(0, for_clients)
            calibrated(server)
            yield server
    finally:
        os.sched_setaffinity(0, cores)


def check_bench(arguments):
    renew(ENVIRONMENT, [PINS], install)
    with server_on_its_own_cores() as server:
        trials = {"ours": lambda _: by_troupe_bench(server), "theirs": lambda _: by_aiperf(server)}
        ours, theirs = (zip(*it, strict=True) for it in in_turns(arguments.rounds, trials).values())
    for figure, own, other in zip(FIGURES, ours, theirs, strict=True):
        say(f"{statistics.median(own):,.1f} {figure}: {with_spread(ratios(own, other))} × AIPerf's")
