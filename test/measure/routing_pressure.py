"""The parts of measure_routing.py with more load than there is room for."""

import asyncio
import math
import random
import time
from functools import partial

import psutil
from harness import wait_until
from measuring import calibrated
from operator_client import Operator
from routing_load import ask, faults_in, percentile, play, poisson, table
from routing_servers import requests_per_second, two_replicas

# Short, so that two cores give a percentile enough samples.
INPUT_TOKENS = range(32, 97)
OUTPUT_TOKENS = range(8, 25)
KEYS = {"steady": "the-key-of-the-steady-tenant", "flooder": "the-key-of-the-flooding-tenant"}
FLOOD = 10
# The share of capacity that is sold, and the share of that which its buyer uses.
SOLD, USED = 0.5, 0.6
LOADS = [0.6, 0.8, 1, 1.25, 5]
# One refused request in this many is sent again. All of them would change the load.
RETRIED = 10


def stated_targets(arguments):
    return {"first_token": f"{arguments.first_token}s"} if arguments.first_token else None


def capacity_of(node, arguments):
    shapes = [(0, tokens, output) for tokens in INPUT_TOKENS for output in OUTPUT_TOKENS]
    return min(requests_per_second(calibrated(node), shapes), arguments.most_rate)


def completions(seed, rate, start, end, arguments):
    """`(second, body)`. The seed sets times and lengths, and no two prompts share a prefix."""
    draw = random.Random(f"{arguments.seed} {seed}")
    return [
        (
            second,
            {
                "prompt": arguments.draw.choices(arguments.tokens, k=draw.choice(INPUT_TOKENS)),
                "max_tokens": draw.choice(OUTPUT_TOKENS),
            },
        )
        for second in poisson(draw, rate, start, end)
    ]


def describe_targets(targets):
    return (
        f"targets {targets['first_token_seconds']:.1f} s and "
        f"{targets['tokens_per_second']:.1f} tokens/s"
    )


def per_second(answers, start, end):
    return sum(each.share_within(start, end) for each in answers) / (end - start)


def flood(arguments):
    """A provisioned tenant's latency alone, and while another sends ten times the capacity."""
    lead_in, span = 0.06 * arguments.seconds, 0.42 * arguments.seconds
    with two_replicas(arguments, stated_targets(arguments), KEYS) as node:
        capacity, entry = capacity_of(node, arguments), calibrated(node)
        units = math.floor(SOLD * entry["have"])
        node.change("PUT", "tenants/steady", {"provisioned": {"chat": units}})
        wait_until(lambda: Operator(node).get("capacity")[0]["sold"] == units, "the sale shows")

        def jobs(tenant, rate, start, end):
            return [
                (second, partial(ask, node.address, body, KEYS[tenant]))
                for second, body in completions(tenant, rate, start, end, arguments)
            ]

        rate = SOLD * USED * capacity
        alone = play(jobs("steady", rate, 0, span)).results
        own = psutil.Process(node.process.pid)
        idle = sum(own.cpu_times()[:2])
        run = play(
            jobs("steady", rate, lead_in, lead_in + span)
            + jobs("flooder", FLOOD * capacity, 0, 1.5 * lead_in + span)
        )
        node_share = (sum(own.cpu_times()[:2]) - idle) / (time.monotonic() - run.began)
    flooded, flooder = run.results[: len(alone)], run.results[len(alone) :]

    rows = []
    for name, measure in [("First token", "first_token_seconds"), ("Answer", "whole_seconds")]:
        for percent in (50, 95):
            calm, rough = (
                percentile([getattr(each, measure) for each in answers], percent)
                for answers in (alone, flooded)
            )
            ratio = f"{rough / calm:.2f}"
            rows.append([f"{name}, p{percent}", f"{calm:.2f} s", f"{rough:.2f} s", ratio])
    refused = [sum(each.status == 429 for each in answers) for answers in (alone, flooded)]
    rows.append([f"Refused, of {len(alone)}", *refused, ""])

    window = (run.began + lead_in, run.began + lead_in + span)
    served = [each for each in flooder if each.is_served]
    got = per_second(served, *window)
    good = per_second([each for each in served if each.meets(entry["targets"])], *window)
    return [
        f"capacity {capacity:.2f} requests/s; {describe_targets(entry['targets'])}",
        f"the tenant has {units} of {entry['have']:.0f} units a minute, and sends {rate:.2f}/s",
        *table(["", "Alone", "Flooded", "Ratio"], rows),
        f"the flooder sent {FLOOD * capacity:.1f}/s and got {got:.2f}/s, which is "
        f"{got / capacity:.0%} of capacity; {good:.2f}/s within the targets",
        *faults_in(alone + run.results),
        f"the node took {node_share:.1%} of a core; {run.note}",
    ]


async def ask_and_retry(address, body, is_retried, deadline):
    """The answer, and that to a retry unless it would come more than `deadline` seconds later."""
    answer = await ask(address, body)
    if answer.status != 429 or not is_retried:
        return answer, None
    wait = int(answer.headers["retry-after"])
    if wait > deadline:
        return answer, None
    await asyncio.sleep(wait)
    return answer, await ask(address, body)


def overload_row(results, targets, start, end):
    """The goodput of a window, and what else is to be said of the requests sent in it."""
    everything = [each for pair in results for each in pair if each]
    goodput = per_second([each for each in everything if each.meets(targets)], start, end)
    pairs = [(answer, retry) for answer, retry in results if start <= answer.sent < end]
    served = [answer for answer, _ in pairs if answer.is_served]
    refused = [answer for answer, _ in pairs if answer.status == 429]
    retries = [retry for _, retry in pairs if retry]
    delays = [1e3 * (each.ended - each.sent) for each in refused]
    waits = [int(each.headers["retry-after"]) for each in refused]
    return goodput, [
        f"{len(pairs) / (end - start):.2f}",
        f"{goodput:.2f}",
        f"{len(served)} of {len(pairs)}",
        sum(each.meets(targets) for each in served),
        f"{percentile([each.first_token_seconds for each in served], 95):.2f} s",
        f"{percentile(delays, 50):.0f}, {percentile(delays, 95):.0f} ms" if refused else "",
        f"{percentile(waits, 50)} s" if refused else "",
        f"{sum(each.is_served for each in retries)} of {len(retries)}" if retries else "",
    ]


def overload(arguments):
    """Goodput as the load rises in steps. The first third of each step is not counted."""
    step = arguments.seconds / (len(LOADS) + 0.5)
    # The last load goes on for a while, so that no counted request ends on an idle server.
    end = (len(LOADS) + 1 / 3) * step
    with two_replicas(arguments, stated_targets(arguments)) as node:
        capacity, targets = capacity_of(node, arguments), calibrated(node)["targets"]
        requests = []
        for number, load in enumerate(LOADS):
            until = end if load == LOADS[-1] else (number + 1) * step
            requests += completions(load, load * capacity, number * step, until, arguments)
        run = play(
            [
                (at, partial(ask_and_retry, node.address, body, number % RETRIED == 0, end - at))
                for number, (at, body) in enumerate(requests)
            ]
        )

    goodputs, rows = [], []
    for number, load in enumerate(LOADS):
        start = run.began + number * step
        goodput, row = overload_row(run.results, targets, start + step / 3, start + step)
        goodputs.append(goodput)
        rows.append([f"{load} times", *row])
    header = ["Load", "Sent/s", "Goodput/s", "Served", "In targets", "First token, p95"]
    header += ["Refusal p50, p95", "Retry-After, p50", "Retries served"]
    return [
        f"capacity {capacity:.2f} requests/s; {describe_targets(targets)}",
        *table(header, rows),
        f"goodput at {LOADS[-1]} times is {goodputs[-1] / (max(goodputs) or 1):.0%} of its peak",
        *faults_in([each for pair in run.results for each in pair if each]),
        run.note,
    ]
