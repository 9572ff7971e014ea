"""Measures routing, guarantees and overload on real replicas: see docs/routing.md.

Two replicas serve SmolLM2, with one thread and one core each, and calibrate anew for each run of
this script. Arrivals are seeded, and do not wait for answers. Loads are multiples of capacity,
which is what the endpoint's model units buy of the part's requests.
"""

import argparse
import math
import random
import tempfile
from pathlib import Path

from harness import SMOLLM2, tiny_model
from measuring import logs_only_on_failure
from routing_pressure import flood, overload
from routing_rivals import emulated, sglang, simulator

PARTS = {each.__name__: each for each in (simulator, emulated, sglang, flood, overload)}


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    add("--seconds", type=float, default=165, help="about how long the load of each part lasts")
    add("--seed", type=int, default=1, help="of arrivals, lengths and prompts")
    add("--load", type=float, default=0.6, help="simulator and sglang: the share of capacity")
    add("--sglang", type=Path, metavar="VENV", help="a virtual environment with sglang-router")
    add("--rounds", type=int, default=1, help="sglang: runs of --seconds, with their turns pooled")
    add("--system-prompts", type=int, default=8, help="sglang: how many the chats share")
    add(
        "--first-token",
        type=float,
        default=3,
        metavar="SECONDS",
        help="flood and overload: the endpoint's target. 0 has it derived, which makes queues "
        "that take several times --seconds to settle",
    )
    add("--tiny", action="store_true", help="use a tiny random model, to try the script")
    arguments = parser.parse_args()
    if arguments.sglang and not (arguments.sglang / "bin/python").exists():
        parser.error(f"--sglang: there is no {arguments.sglang / 'bin/python'}")

    arguments.model = tiny_model("llama") if arguments.tiny else SMOLLM2
    arguments.tokens = range(32, 127) if arguments.tiny else range(1000, 40000)
    # A tiny model takes more requests than this script can send.
    arguments.most_rate = 10 if arguments.tiny else math.inf
    arguments.draw = random.Random(arguments.seed)
    return arguments


def main():
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="troupe-measure-") as folder:
        arguments.folder = Path(folder)
        # Stored costs may be from a time when the machine was busy.
        arguments.env = {"TROUPE_CACHE_DIR": arguments.folder / "cache"}
        for name in arguments.only:
            with logs_only_on_failure():
                lines = PARTS[name](arguments)
            print(f"{name}:", *lines, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
