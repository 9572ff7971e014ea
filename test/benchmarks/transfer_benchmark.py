"""Compares the UCX block mover with ucx_perftest, over shared memory and over TCP on loopback.

ucx_perftest listens on every address, so all of this runs in a network namespace of its own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

# ucx_perftest reuses one buffer. This one is too large for any of it to stay in a cache.
MESSAGE_BYTES = 256 << 20
TRANSPORTS = {"shm": "sysv,cma", "tcp": "tcp"}
# The one-sided tests run over shared memory only: on TCP they are several times slower.
# There they are a memcpy between segments that UCX has allocated and both processes have mapped.
MESSAGE_TESTS = ["tag_bw", "ucp_am_bw"]
ONE_SIDED_TESTS = {"shm": ["ucp_put_bw", "ucp_get"], "tcp": []}
PORTS = iter(range(14000, 15000))


def perftest(test, environment):
    """In GB/s, after one message that has touched every page."""
    port = str(next(PORTS))
    command = ["ucx_perftest", "-p", port]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not output(["ss", "-Hltn", f"sport = :{port}"]):
                time.sleep(0.01)
            options = f"127.0.0.1 -t {test} -s {MESSAGE_BYTES} -n 4 -w 1 -f -v".split()
            figures = output(command + options, environment).splitlines()[-1].split(",")
        finally:
            server.kill()
    return float(figures[5]) * 2**20 / 1e9


def output(command, environment=None):
    return subprocess.check_output(command, env=environment, text=True, timeout=120)


def measure(program, transport):
    environment = os.environ | {"UCX_TLS": TRANSPORTS[transport], "UCX_NET_DEVICES": "lo"}
    mover = json.loads(output([program], environment))
    assert mover["transport"] == f"ucx-{transport}", mover
    tests = MESSAGE_TESTS + ONE_SIDED_TESTS[transport]
    speeds = {test: perftest(test, environment) for test in tests}
    cold = mover["cold_gb_per_s"]
    return {
        "mover, GB/s": cold,
        "mover into untouched pages, GB/s": mover["untouched_gb_per_s"],
        **{f"ucx_perftest {test}, GB/s": speed for test, speed in speeds.items()},
        "ratio to the best test of messages": cold / max(speeds[test] for test in MESSAGE_TESTS),
        "ratio to the best test of all": cold / max(speeds.values()),
        "first block of a link, ms": mover["first_block_ms"],
        "one block, ms": mover["one_block_ms"],
        "two blocks, ms": mover["two_blocks_ms"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path("build/transfer_benchmark"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        os.execvp("unshare", [*unshare, sys.executable, *sys.argv, "--isolated"])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    for transport in TRANSPORTS:
        rounds = [measure(arguments.program, transport) for _ in range(arguments.rounds)]
        print(f"{transport}: median (least to most) of {len(rounds)} rounds")
        for name in rounds[0]:
            values = [figures[name] for figures in rounds]
            spread = f"({min(values):.2f} to {max(values):.2f})"
            print(f"  {name:36}{statistics.median(values):7.2f} {spread}", flush=True)


if __name__ == "__main__":
    main()
