#!/usr/bin/env python3
"""Measures Troupe and a peer in alternating rounds, and prints their ratios as a Markdown table.

Both servers must be running and otherwise idle, with the same model, precision and cores.
"""

import argparse
import functools
import json
import operator
import random
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RUN = Path(__file__).resolve().parent.parent / "run"


@dataclass(frozen=True)
class Workload:
    title: str
    # Each is a flag of `troupe bench`.
    sizes: dict[str, int]
    # The keys that lead to the figure in the report of `troupe bench --json`.
    figure: tuple[str, ...]


WORKLOADS = {
    "batch": Workload(
        "16 at once, 512 tokens in, 64 out",
        {"concurrency": 16, "requests": 16, "input_tokens": 512, "output_tokens": 64},
        ("total_tokens_per_second",),
    ),
    "prefill": Workload(
        "Prefill of 512 tokens",
        {"concurrency": 1, "requests": 8, "input_tokens": 512, "output_tokens": 1},
        ("input_tokens_per_second",),
    ),
    "decode": Workload(
        "One stream's decode",
        {"concurrency": 1, "requests": 5, "input_tokens": 32, "output_tokens": 128},
        ("decode_tokens_per_second", "p50"),
    ),
}


@dataclass(frozen=True)
class Round:
    troupe: float
    peer: float


def measure(url: str, model: str, workload: Workload, bench: list[str]) -> float:
    flags = [f"--{name.replace('_', '-')}={size}" for name, size in workload.sizes.items()]
    command = [*bench, "--url", url, "--model", model, "--json", "--quiet", *flags]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if not result.stdout:
        sys.exit(f"no measurement of {url}")
    report = json.loads(result.stdout)
    # Either would mean that the two servers did not do the same work.
    if problems := [kind["example"] for kind in report["failures"]] + report["warnings"]:
        sys.exit(f"{url}: {'; '.join(problems)}")
    if report["cached_tokens"] > 0.05 * report["input_tokens"]:
        sys.exit(f"{url} had the prompts in its cache; use another --seed, or restart it")
    if report[workload.figure[0]] is None:
        sys.exit(f"{url} sent each answer in one piece, which gives no {workload.figure[0]}")
    return float(functools.reduce(operator.getitem, workload.figure, report))


def run_round(arguments: argparse.Namespace, workload: Workload, number: int, seed: int) -> Round:
    servers = {
        "troupe": (arguments.troupe_url, arguments.model),
        "peer": (arguments.peer_url, arguments.peer_model or arguments.model),
    }
    # Taking turns to go first cancels a drift in the machine's speed.
    order = sorted(servers, reverse=number % 2 == 1)
    bench = [str(arguments.program), "bench", "--seed", str(seed), *arguments.bench_flags]
    return Round(**{name: measure(*servers[name], workload, bench) for name in order})


def table_row(title: str, rounds: list[Round]) -> str:
    troupe = statistics.median(each.troupe for each in rounds)
    peer = statistics.median(each.peer for each in rounds)
    ratios = [each.troupe / each.peer for each in rounds]
    return (
        f"| {title} | {troupe:,.1f} | {peer:,.1f} | {statistics.median(ratios):.2f} "
        f"| {min(ratios):.2f} to {max(ratios):.2f} |"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Flags after -- go to troupe bench, for both servers."
    )
    parser.add_argument("troupe_url")
    parser.add_argument("peer_url")
    parser.add_argument("--model", required=True, help="the model's name on Troupe")
    parser.add_argument("--peer-model", help="its name on the peer, if that differs")
    parser.add_argument("--peer-name", default="Peer", help="for the table's heading")
    parser.add_argument("--rounds", type=int, default=5, help="for each workload (5)")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--seed", type=int, help="of all rounds' seeds (new for each run)")
    parser.add_argument("--program", type=Path, default=RUN, help="troupe (tools/run)")
    divider = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_args(sys.argv[1:divider])
    arguments.bench_flags = sys.argv[divider + 1 :]
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, but must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    seeds = random.Random(arguments.seed)
    results: dict[str, list[Round]] = {name: [] for name in arguments.only}
    for number in range(1, arguments.rounds + 1):
        for name, rounds in results.items():
            latest = run_round(arguments, WORKLOADS[name], number, seeds.getrandbits(32))
            rounds.append(latest)
            print(
                f"round {number}, {name}: {latest.troupe:,.1f} against {latest.peer:,.1f} tokens/s",
                file=sys.stderr,
            )
    print(f"| Work | Troupe, tokens/s | {arguments.peer_name}, tokens/s | Ratio | Range |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, rounds in results.items():
        print(table_row(WORKLOADS[name].title, rounds))


if __name__ == "__main__":
    main()
