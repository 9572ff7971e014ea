"""Measures what docs/agents.md reports. Run it on a quiet machine, with TROUPE_TEST_DATA set.

Usage: tools/measure agents [schemas] [grammar] [speculation]
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

from agents import following, public_schemas, validate
from api import CHAT, answer, text_of
from harness import SMOLLM2, Server
from jsonschema import ValidationError

ROUNDS = 3
WITHOUT_SPECULATION = ("--env", "TROUPE_SPECULATION=off")
CODE = """def mean(values):
    total = 0
    for value in values:
        total += value
    return total / len(values)


def spread(values):
    middle = mean(values)
    squares = [(value - middle) ** 2 for value in values]
    return mean(squares) ** 0.5
"""
PROSE = (
    "The harbour was built in 1854, when the town still lived on herring. A storm took the outer "
    "wall twelve years later, and the fleet moved north for good. Today the basin holds a few "
    "dozen yachts, a ferry to the islands and a museum in the old customs house."
)
RECORDS = json.dumps(
    [{"name": name, "age": 30 + n} for n, name in enumerate(["Ann", "Bo", "Cy", "Di"])]
)
EDITS = [
    f"Rewrite this code, renaming total to result:\n\n```python\n{CODE}```",
    f"Add a comment to each function of this code:\n\n```python\n{CODE}```",
    f"Repeat this text, but change 1854 to 1845:\n\n{PROSE}",
    f"Correct the spelling in this text:\n\n{PROSE.replace('storm', 'strom')}",
    f"Repeat this JSON, with the age of Bo set to 40:\n\n{RECORDS}",
]


def asking(question, **fields):
    return {"messages": [{"role": "user", "content": question}], "temperature": 0} | fields


def seconds_per_token(server, body):
    """Between the first piece of text and the end."""
    usage = {"stream_options": {"include_usage": True}}
    with server.stream(CHAT, body | usage) as stream:
        times, events = zip(*((time.perf_counter(), event) for event in stream), strict=True)
    return (times[-1] - times[0]) / max(events[-2]["usage"]["completion_tokens"] - 1, 1)


def speed_ratio(one, other):
    """How much faster the first pair of a server and a body is, in rounds that take turns."""
    rounds = [(seconds_per_token(*one), seconds_per_token(*other)) for _ in range(ROUNDS)]
    return statistics.median(theirs / ours for ours, theirs in rounds)


def report(name, ratios):
    mean, each = statistics.geometric_mean(ratios), " ".join(f"{ratio:.2f}" for ratio in ratios)
    print(f"{name}: {mean:.2f} ({each})", flush=True)


def measure_schemas():
    schemas, waits, stopped, wrong = public_schemas(), [], 0, 0
    with Server(SMOLLM2) as server:
        for schema in schemas:
            body = following(schema, max_tokens=1, temperature=0)
            began = time.perf_counter()
            reply = server.post(CHAT, body)
            if reply.status != 200:
                print(reply.json()["error"]["message"], flush=True)
                continue
            waits.append(time.perf_counter() - began)
            (choice,) = answer(server, body | {"max_tokens": 64})["choices"]
            if choice["finish_reason"] == "stop":
                stopped += 1
                try:
                    validate(schema, text_of(choice))
                except (ValueError, ValidationError) as error:
                    wrong += 1
                    print(error)
    print(f"{len(waits)} of {len(schemas)} accepted; {stopped} stopped, {wrong} of them invalid")
    print(f"first token: median {statistics.median(waits):.2f} s, longest {max(waits):.2f} s")


def measure_grammar():
    with Server(SMOLLM2, *WITHOUT_SPECULATION) as server:
        ratios = []
        for schema in public_schemas()[::17]:
            guided = following(schema, max_tokens=48, temperature=0)
            reply = server.post(CHAT, guided)
            if reply.status == 200 and (tokens := reply.json()["usage"]["completion_tokens"]) > 8:
                free = guided | {"response_format": None, "max_tokens": tokens}
                ratios.append(speed_ratio((server, guided), (server, free)))
        report("under a cached grammar", ratios)


def measure_speculation():
    file = Path(os.environ["TROUPE_TEST_DATA"]) / "prompts" / "mt_bench_question.jsonl"
    others = [json.loads(line)["turns"][0] for line in file.read_text().splitlines()[::10]]
    with Server(SMOLLM2) as guessing, Server(SMOLLM2, *WITHOUT_SPECULATION) as plain:
        for server in (guessing, plain):
            answer(server, asking("Hello", max_tokens=2))
            time.sleep(3)  # It measures its costs in its first pause.
        for name, questions, sampling in [
            ("copy and edit", EDITS, {}),
            ("others, sampled", others, {"temperature": 0.8, "seed": 1}),
        ]:
            bodies = [asking(each, max_tokens=64, **sampling) for each in questions]
            report(name, [speed_ratio((guessing, body), (plain, body)) for body in bodies])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["schemas", "grammar", "speculation"]:
        globals()[f"measure_{part}"]()
