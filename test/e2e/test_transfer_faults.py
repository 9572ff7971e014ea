"""Kills, freezes and cancels either side of a transfer at each of its stages.

A worker stops itself when a transfer reaches the stage that a token of its prompt stands for. Most
cases wait for a lease or a health check, so each series has its own server and all run at once.
"""

import operator
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from api import COMPLETIONS
from harness import Server, has_ended, tiny_model, wait_until
from operator_client import Operator
from transfers import (
    SHARED_MEMORY,
    TCP,
    Meter,
    content,
    is_stopped,
    kv_entry,
    link_errors,
    long_completion,
    read_content,
    resume,
    thawing,
    tokens,
    wait_for_roles,
    wait_until_released,
    worker_env,
)

RELEASE_SECONDS = 10
# Two chunks, so that some blocks are on their way while others are yet to be computed.
PROMPT_TOKENS = 1200

# Each stage, and the side that reaches it.
STAGES = {
    "asking": "receiver",
    "accepting": "sender",
    "sending": "sender",
    "receiving": "receiver",
    "received": "receiver",
    "sealing": "sender",
    "sealed": "receiver",
}
TOKEN_OF = {stage: token for token, stage in enumerate(STAGES, 1)}
# Where the other side still waits for this one, and so has a lease that can run out.
AWAITED_AT = {
    "sender": ["asking", "accepting", "sending", "receiving", "received", "sealing"],
    "receiver": ["accepting", "sending", "receiving", "received"],
}
SERIES = {
    (transport, fault, side): AWAITED_AT[side] if fault == "thaw" else list(STAGES)
    for transport in (SHARED_MEMORY, TCP)
    for fault, side in [
        *((fault, side) for fault in ("kill", "freeze", "thaw") for side in AWAITED_AT),
        ("cancel", "receiver"),
    ]
}


def holdings(process):
    """Its descriptors, and its segments of shared memory."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    return process.num_fds(), maps.count("/SYSV") + maps.count("/dev/shm/")


def makers_of_segments():
    """The ids of the processes that made this machine's segments of System V shared memory."""
    header, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
    return {int(row[header.index("cpid")]) for row in rows}


class Pair:
    """A prefill and a decode replica, of which the one on `side` suffers every fault."""

    def __init__(self, server, single, transport, side):
        self.server = server
        self.single = single
        self.transport = transport
        self.side = side
        self.other_side = "sender" if side == "receiver" else "receiver"
        self.pids = set()
        self.wait_for_workers()
        self.survivor = self.workers[self.other_side]
        self.first_holdings = holdings(self.survivor)

    def wait_for_workers(self):
        """Until both are ready, and the router has sent blocks from one to the other again."""

        def splits():
            replicas = wait_for_roles(self.server, decode=1, prefill=1)
            self.replicas = dict(zip(["receiver", "sender"], replicas, strict=True))
            meter = Meter(self.server)
            body = long_completion(max_tokens=2)
            assert content(self.server, body) == content(self.single, body)
            return meter.bytes().keys() == {self.transport}

        wait_until(splits, "prompts are split")
        wait_until_released(self.server)
        self.workers = {side: psutil.Process(each["pid"]) for side, each in self.replicas.items()}
        self.pids |= {worker.pid for worker in self.workers.values()}

    def play(self, fault, stage):
        body = long_completion(prompt=[TOKEN_OF[stage], *tokens(PROMPT_TOKENS, stage)], n=2)
        # Banned, since a sequence that is resumed has its output among its transfer's tokens.
        body["logit_bias"] = {str(token): -100 for token in TOKEN_OF.values()}
        expected = content(self.single, body)[0]
        self.earlier = {each["id"] for side in self.replicas for each in self.transfers_of(side)}
        # Left running, the request that is cancelled would outlast the time for its release.
        sent = body | {"max_tokens": 2800} if fault == "cancel" else body
        connection = self.server.send("POST", COMPLETIONS, sent)
        self.stopped = self.workers[STAGES[stage]]
        wait_until(lambda: is_stopped(self.stopped), f"a worker has stopped at {stage}")

        self.victim = self.workers[self.side]
        getattr(self, fault)(connection)
        with thawing(self.server, but=self.victim if fault == "freeze" else None):
            if fault != "cancel":
                assert read_content(connection)[0] == expected
            answered = time.monotonic()
            wait_until_released(self.server)
            assert time.monotonic() - answered < RELEASE_SECONDS
            if fault == "cancel":
                assert link_errors(self.server) == []
            # What is cached now would show a block that was half written, or written late.
            assert content(self.server, body)[0] == expected
            if fault in ("kill", "freeze"):
                wait_until(lambda: has_ended(self.victim), "the worker has ended")
            elif fault == "thaw" and not has_ended(self.victim):
                # Routers would avoid this pair of workers for half a minute.
                replica = self.replicas[self.side]["id"]
                Operator(self.server).do("POST", f"replicas/{replica}/restart")
                wait_until(lambda: has_ended(self.victim), "the worker has ended")
            # A stream that was moving back as it ended can still stop a worker, until a later
            # transfer has followed it.
            self.wait_for_workers()
        assert self.workers[self.other_side] == self.survivor
        wait_until(
            lambda: all(map(operator.le, holdings(self.survivor), self.first_holdings)),
            f"the survivor has no more descriptors and segments than {self.first_holdings}",
        )

    def kill(self, _):
        self.victim.kill()
        resume(self.stopped)

    def freeze(self, _):
        """For good: its node has to replace it."""
        self.victim.suspend()
        wait_until(lambda: is_stopped(self.victim), "the worker is frozen")
        if self.stopped != self.victim:
            resume(self.stopped)

    def thaw(self, connection):
        """It wakes when the other side has given up, and goes on where it was."""
        self.freeze(connection)
        with thawing(self.server, but=self.victim):
            self.wait_for_end(self.other_side, "failed")
        resume(self.victim)

    def cancel(self, connection):
        connection.close()
        if self.stopped is not self.victim:
            self.wait_for_end("receiver", "cancelled")
        resume(self.stopped)

    def transfers_of(self, side):
        return kv_entry(self.server, self.replicas[side]["id"])["transfers"]

    def wait_for_end(self, side, state):
        def has_ended_so():
            transfers = self.transfers_of(side)
            return any(t["state"] == state and t["id"] not in self.earlier for t in transfers)

        wait_until(has_ended_so, f"the {side}'s transfer is {state}")


def play_series(single, transport, fault, side):
    stops = {f"stop_{stage}_on": token for stage, token in TOKEN_OF.items()}
    flags = ("--prefill", 1, "--decode", 1, "--kv-blocks", 128)
    files = set(Path("/dev/shm").glob("ucx*"))
    with Server(tiny_model("llama"), *flags, env=worker_env(transport, **stops)) as server:
        pair = Pair(server, single, transport, side)
        for stage in SERIES[transport, fault, side]:
            try:
                pair.play(fault, stage)
            except Exception as error:
                error.add_note(f"at {stage}: {Operator(server).get('kv')}\n{server.log()}")
                raise
        assert Operator(server).get("events?kind=replica_hung") == []
    wait_until(lambda: not pair.pids & makers_of_segments(), "their shared memory is gone")
    assert set(Path("/dev/shm").glob("ucx*")) <= files


@pytest.fixture(scope="module")
def series(request, tiny):
    """Plays all that pytest has selected."""
    chosen = [
        tuple(test.callspec.params.values())
        for test in request.session.items
        if getattr(test, "function", None) is test_a_fault_at_each_stage
    ]
    with ThreadPoolExecutor(len(chosen)) as threads:
        return {key: threads.submit(play_series, tiny, *key) for key in chosen}


@pytest.mark.parametrize(("transport", "fault", "side"), SERIES)
def test_a_fault_at_each_stage(series, transport, fault, side):
    series[transport, fault, side].result()
