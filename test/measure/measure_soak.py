"""Soaks three nodes in faults, and fails if any client is the worse for it. It needs root."""

import argparse
import tempfile
import time
from pathlib import Path

from measuring import logs_only_on_failure, say
from soak import soaking

LEAST_ANSWERS_A_MINUTE = 1000


def listing(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common())


def main():
    parser = argparse.ArgumentParser(prog="tools/measure soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument(
        "--seed", type=int, default=1, help="of the faults' order, places and times"
    )
    arguments = parser.parse_args()
    began = time.monotonic()
    with (
        logs_only_on_failure(),
        tempfile.TemporaryDirectory() as folder,
        soaking(Path(folder), arguments.seed) as soak,
    ):
        before, after = soak.run(60 * arguments.minutes)
    say(f"Faults in {(time.monotonic() - began) / 60:.0f} minutes: {listing(soak.played)}")
    say(f"Requests: {listing(soak.clients.counts)}")
    say(f"Node a held {before} after a fifth of the time, and {after} at the end")
    least = LEAST_ANSWERS_A_MINUTE * arguments.minutes
    assert soak.clients.counts["answered"] >= least, f"fewer than {least:,.0f} answers prove little"


if __name__ == "__main__":
    main()
