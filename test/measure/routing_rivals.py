"""The parts of measure_routing.py that set a real run beside the simulator, or another router."""

import asyncio
import contextlib
import json
import random
import subprocess
from argparse import Namespace
from functools import partial

from harness import TROUPE, environment, tiny_model
from measuring import calibrated
from routing_load import ask, faults_in, percentile, play, poisson, table
from routing_servers import (
    PATIENT,
    behind_sglang,
    requests_per_second,
    two_replicas,
)

# A trace's block of 512 tokens is scaled to one of the engine's.
TRACE_BLOCK, BLOCK = 512, 64
PREFIXES, PREFIX_BLOCKS = 8, 2
OWN_BLOCKS = [1, 2]
TRACE_OUTPUT = range(8, 33)
# So far beyond capacity that throughput is the replicas', not the arrivals'.
BURST = 4
# About what SmolLM2 takes on one core.
STEP_MS, TOKEN_MS = 25, 3

# Each is one token.
WORDS = """time year people way day man thing woman life child world school state family student
group country problem hand part place case week company system program question work number night
point home water room mother area money story fact month book eye job word business side kind head
house service friend father power hour game line end member law car city name team idea""".split()  # noqa: SIM905
SYSTEM_WORDS, USER_WORDS, ANSWER_TOKENS = 96, 40, 24
TURNS = range(3, 6)
THINKING_SECONDS = 2


def write_trace(path, draw, rate, seconds):
    """In Mooncake's format. Returns the number of requests."""
    arrivals = poisson(draw, rate, 0, seconds)
    lines = []
    for number, second in enumerate(arrivals):
        shared = draw.randrange(PREFIXES) * PREFIX_BLOCKS
        own = PREFIXES * PREFIX_BLOCKS + number * max(OWN_BLOCKS)
        ids = [*range(shared, shared + PREFIX_BLOCKS), *range(own, own + draw.choice(OWN_BLOCKS))]
        request = {
            "timestamp": round(1e3 * (second - arrivals[0])),
            "input_length": len(ids) * TRACE_BLOCK,
            "output_length": draw.choice(TRACE_OUTPUT),
            "hash_ids": ids,
        }
        lines.append(json.dumps(request) + "\n")
    path.write_text("".join(lines))
    return len(lines)


def report_of(*flags):
    command = [TROUPE, *map(str, flags), "--json"]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def side_by_side(name, real, simulations):
    first_token = real["time_to_first_token_ms"]
    figures = [
        ("tokens/s", real["total_tokens_per_second"], "total_tokens_per_second"),
        ("first token p50, s", first_token["p50"] / 1e3, "ttft_p50_s"),
        ("first token p95, s", first_token["p95"] / 1e3, "ttft_p95_s"),
        ("cached share", real["cached_tokens"] / real["input_tokens"], "prefix_hit_rate"),
    ]

    def beside(value, truth):
        return f"{value:.2f} ({value / truth - 1:+.0%})" if truth else f"{value:.2f}"

    return [
        [f"{name}: {what}", f"{truth:.2f}", *(beside(each[key], truth) for each in simulations)]
        for what, truth, key in figures
    ]


def write_live_costs(node, stored, path):
    """The stored costs, scaled to the speed of the replicas' latest steps."""
    replicas = calibrated(node)["replicas"]
    slowdown = 100 * len(replicas) / sum(each["measured"] for each in replicas)
    costs = json.loads(stored.read_text())
    times = {key: slowdown * value for key, value in costs.items() if key.endswith("_seconds")}
    path.write_text(json.dumps(costs | times))
    return slowdown


def write_emulated_costs(node, path):
    replica = node.replicas()[0]
    costs = dict.fromkeys(["readout_seconds", "attended_seconds", "context_seconds"], 0)
    costs |= {"step_seconds": STEP_MS / 1e3, "token_seconds": TOKEN_MS / 1e3}
    sizes = {key: replica[key] for key in ("step_tokens", "kv_blocks", "max_context")}
    path.write_text(json.dumps(costs | sizes))


def emulated(arguments):
    """The same with a tiny model whose steps sleep, so that the cores' speed cannot drift."""
    faults = {"TROUPE_WORKER_FAULTS": f"slow_step_ms={STEP_MS},slow_token_ms={TOKEN_MS}"}
    changes = {
        "model": tiny_model("llama"),
        "tokens": range(32, 127),
        "env": arguments.env | faults,
    }
    return simulator(Namespace(**vars(arguments) | changes), is_emulated=True)


def simulator(arguments, is_emulated=False):
    """One trace, for real and simulated: at a pace that the replicas keep, and as a burst."""
    trace, live = arguments.folder / "trace.jsonl", arguments.folder / "live.json"
    rows, notes = [], []
    with two_replicas(arguments, PATIENT) as node:
        shapes = [
            (PREFIX_BLOCKS * BLOCK, blocks * BLOCK, output)
            for blocks in OWN_BLOCKS
            for output in TRACE_OUTPUT
        ]
        capacity = min(requests_per_second(calibrated(node), shapes), arguments.most_rate)
        rate = arguments.load * capacity
        count = write_trace(trace, random.Random(arguments.seed), rate, 0.65 * arguments.seconds)
        if is_emulated:
            write_emulated_costs(node, costs := arguments.folder / "emulated.json")
        else:
            [costs] = arguments.folder.rglob("*.costs.json")
        # A replay's seed gives it tokens of its own, so both find the caches cold.
        replays = [("Paced", 1, count), ("Burst", arguments.load / BURST, max(count // 3, 1))]
        for seed, (name, time_scale, requests) in enumerate(replays, arguments.seed):
            workload = ["--trace", trace, "--input-scale", BLOCK / TRACE_BLOCK, "--seed", seed]
            workload += ["--time-scale", time_scale, "--requests", requests]
            bench = ["bench", "--url", node.url, "--model", "chat", "--warm-up", 0]
            bench += ["--token-range", f"{arguments.tokens[0]}:{arguments.tokens[-1]}"]
            sim = ["sim", "route", "--replicas", 2, "--policy", "troupe"]
            sim += ["--first-token", 3600, *workload]
            real = report_of(*bench, *workload)
            slowdown = write_live_costs(node, costs, live)
            simulations = [report_of(*sim, "--calibration", each) for each in (costs, live)]
            rows += side_by_side(f"{name}, {requests} requests", real, simulations)
            notes.append(f"{name}: live steps took {slowdown:.2f} times the benchmark's time")
            notes += real["warnings"] + simulations[0]["warnings"]
    return [
        f"capacity {capacity:.2f} requests/s; paced at {arguments.load} of that, "
        f"and the burst at {BURST} times",
        *table(["", "Real", "Simulated, stored costs", "Simulated, live costs"], rows),
        *notes,
    ]


def draw_chats(draw, turns_per_second, seconds, arguments):
    """`(second, system prompt, turns)`, where a turn is a pause and a message."""

    def text(words):
        return " ".join(draw.choices(WORDS, k=words))

    def turn(number):
        pause = min(THINKING_SECONDS, seconds / 10) * draw.expovariate(1) if number else 0
        return pause, text(draw.randint(USER_WORDS // 2, USER_WORDS * 3 // 2))

    prompts = [text(SYSTEM_WORDS) for _ in range(arguments.system_prompts)]
    rate = turns_per_second * len(TURNS) / sum(TURNS)
    return [
        (second, draw.choice(prompts), [turn(number) for number in range(draw.choice(TURNS))])
        for second in poisson(draw, rate, 0, seconds)
    ]


async def converse(address, system_prompt, turns):
    """Each turn carries the answers so far, and names no session."""
    messages, answers = [{"role": "system", "content": system_prompt}], []
    for pause, text in turns:
        await asyncio.sleep(pause)
        messages.append({"role": "user", "content": text})
        answers.append(await ask(address, {"messages": messages, "max_tokens": ANSWER_TOKENS}))
        messages.append({"role": "assistant", "content": answers[-1].text})
    return answers


@contextlib.contextmanager
def behind_troupe(arguments):
    with two_replicas(arguments) as node:
        yield node.address, node.workers()


def chat_row(name, answers):
    served = [each for each in answers if each.is_served]
    assert served, faults_in(answers)
    assert all(each.usage["completion_tokens"] == ANSWER_TOKENS for each in served)
    cached = sum(each.usage["prompt_tokens_details"]["cached_tokens"] for each in served)
    waits = [each.first_token_seconds for each in answers]
    return [
        name,
        f"{len(served)} of {len(answers)}",
        *(f"{percentile(waits, percent):.2f} s" for percent in (50, 95)),
        f"{percentile([each.whole_seconds for each in answers], 95):.2f} s",
        f"{cached / sum(each.usage['prompt_tokens'] for each in served):.0%}",
    ]


def sglang(arguments):
    """The same chats through each router, on new replicas. They take turns to go first."""
    if not arguments.sglang:
        return ["skipped: --sglang names no virtual environment with sglang-router"]
    with two_replicas(arguments) as node:
        # A turn computes its message, and on average half a block that came before it.
        usual_turn = (SYSTEM_WORDS + 2 * BLOCK, USER_WORDS + BLOCK // 2 + 10, ANSWER_TOKENS)
        capacity = min(requests_per_second(calibrated(node), [usual_turn]), arguments.most_rate)

    routers = {"Troupe": behind_troupe, "sglang-router": behind_sglang}
    answers, notes = {name: [] for name in routers}, []
    for number in range(arguments.rounds):
        draw = random.Random(arguments.seed + number)
        chats = draw_chats(draw, arguments.load * capacity, 0.33 * arguments.seconds, arguments)
        for name in sorted(routers, reverse=number % 2 == 1):
            with routers[name](arguments) as (address, workers):
                idle = [each.cpu_times().user for each in workers]
                run = play([(at, partial(converse, address, *chat)) for at, *chat in chats])
                busy = [
                    each.cpu_times().user - was for each, was in zip(workers, idle, strict=True)
                ]
            answers[name] += [each for chat in run.results for each in chat]
            notes.append(f"{name}: workers ran {busy[0]:.1f} and {busy[1]:.1f} s; {run.note}")
    header = ["Router", "Turns served", "First token, p50", "p95", "Answer, p95", "Cached"]
    return [
        f"capacity {capacity:.2f} turns/s, and chats start at {arguments.load} of that",
        *table(header, [chat_row(name, each) for name, each in answers.items()]),
        *(line for each in answers.values() for line in faults_in(each)),
        *notes,
    ]
