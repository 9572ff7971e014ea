"""What the measurements share."""

import contextlib
import io
import os
import statistics
import sys
from collections import Counter
from pathlib import Path

from harness import wait_until
from operator_client import Operator


@contextlib.contextmanager
def logs_only_on_failure():
    """The harness prints its servers' logs when they end."""
    with contextlib.redirect_stdout(io.StringIO()) as log:
        try:
            yield
        except Exception:
            sys.stderr.write(log.getvalue()[-20000:])
            raise


def say(line):
    """Past `logs_only_on_failure`."""
    os.write(1, f"{line}\n".encode())


def calibrated(server):
    """The endpoint's entry in `capacity`, once no replica is still timing itself."""

    def measured():
        [entry] = Operator(server).get("capacity")
        is_done = entry["calibrated"] and all(each["measured"] for each in entry["replicas"])
        return entry if is_done else None

    return wait_until(measured, "the replicas have measured their costs")


def thread_seconds(pid):
    """By the thread's id and name. The scheduler counts in nanoseconds, unlike `times`."""
    seconds = Counter()
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name = (task / "comm").read_text().strip()
            seconds[task.name, name] = int((task / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def with_spread(values, form=".2f"):
    """The median and the range."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def in_turns(rounds, trials):
    """Each name's results. The order turns, which cancels a drift in the machine's speed."""
    results = {name: [] for name in trials}
    names = list(trials)
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(trials[name](number))
    return results


def ratios(ours, theirs):
    return [one / other for one, other in zip(ours, theirs, strict=True)]
