"""Carries out the order in each row, such as `raise some words`, and answers with the results."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

LEAKED = []


def fail(words):
    raise ValueError(words)


def chatter(words):
    print(words)
    print(words, file=sys.stderr)
    os.write(1, b"\xff" * 200_000 + b"\n")


def fork_and_return(_):
    """The copy goes back to whoever called the model, as if it were the original."""
    if child := os.fork():
        os.waitpid(child, 0)
    return "original" if child else "copy"


def pool(_):
    with multiprocessing.get_context("fork").Pool(2) as workers:
        return sum(workers.map(abs, [-1, -2, -3]))


def linger(_):
    """Leaves a copy running, which holds whatever files it has inherited."""
    if child := os.fork():
        return child
    while True:
        signal.pause()


def spin(_):
    while True:
        pass


def leak(megabytes):
    LEAKED.append(b"x" * (int(megabytes) << 20))


def crash_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGSEGV)
    return "survived"


def threads(_):
    import joblib
    import sklearn.ensemble  # noqa: F401 (it loads OpenMP and OpenBLAS)
    from threadpoolctl import threadpool_info

    pools = {pool["internal_api"]: pool["num_threads"] for pool in threadpool_info()}
    return {**pools, "joblib": joblib.effective_n_jobs(-1)}


ORDERS = {
    "rest": lambda _: "rested",
    "say": lambda words: words,
    "pid": lambda _: os.getpid(),
    "raise": fail,
    "quit": sys.exit,
    "exit": lambda code: os._exit(int(code)),
    "crash-once": crash_once,
    "print": chatter,
    "stdin": lambda _: sys.stdin.read(),
    "fork": fork_and_return,
    "pool": pool,
    "linger": linger,
    "run": lambda _: subprocess.check_output(["ls", "/proc/self/fd"], close_fds=False).decode(),
    "hang": lambda _: threading.Event().wait(),
    "spin": spin,
    "leak": leak,
    "variables": lambda _: dict(os.environ),
    "read": lambda path: Path(path).read_text(),
    "cores": lambda _: sorted(os.sched_getaffinity(0)),
    "threads": threads,
}


class Unruly(PythonModel):
    def predict(self, context, model_input, params=None):
        orders = (order.partition(" ") for order in model_input["order"])
        return [ORDERS[verb](rest) for verb, _, rest in orders]


set_model(Unruly())
