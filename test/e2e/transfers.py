"""What the tests of KV transfers share: prompts worth moving, and evidence that blocks moved."""

import contextlib
import json
import random
import re
import threading
import uuid
from collections import Counter

import psutil
from api import BLOCK_TOKENS, COMPLETIONS, by_choice, chunks, completion, path_for, text_of
from cluster import tiny_endpoint
from harness import wait_until
from namespaces import HostedCluster
from operator_client import Operator

SHARED_MEMORY = "ucx-shm"
TCP = "ucx-tcp"
# With fewer uncached tokens, a prompt stays on its decoder.
LEAST_SPLIT_TOKENS = 128
TRANSFER_PORTS = range(7500, 7510)
SPLIT = ("--prefill", 1, "--decode", 2)


def worker_env(transport=SHARED_MEMORY, **faults):
    """A tiny model computes about as fast as blocks move, so by default each step is slowed."""
    settings = {"slow_step_ms": 4} | faults
    env = {"TROUPE_WORKER_FAULTS": ",".join(f"{name}={each}" for name, each in settings.items())}
    return env | ({"UCX_TLS": "tcp"} if transport == TCP else {})


def uncached(body):
    """No replica has seen this request's prompt, until it is sent."""
    return body | {"cache_salt": uuid.uuid4().hex}


def tokens(count, seed=0):
    return random.Random(f"{count} {seed}").choices(range(32, 127), k=count)


def long_completion(count=300, **fields):
    return uncached(completion(prompt=tokens(count), logprobs=2) | fields)


def blocks_to_fetch(prompt_tokens):
    """The receiver always computes the last token."""
    return -(-(prompt_tokens - 1) // BLOCK_TOKENS)


def joined(events):
    """A stream's content, however it was cut into events."""
    choices = []
    for parts in by_choice(events):
        logprobs = {}
        for part in parts:
            for name, entries in (part.get("logprobs") or {}).items():
                logprobs.setdefault(name, []).extend(entries or [])
        choices.append(("".join(map(text_of, parts)), logprobs, parts[-1]["finish_reason"]))
    return choices, [event["usage"] for event in events if event.get("usage")]


def content(server, body):
    """All of an answer but its id and time."""
    if body.get("stream"):
        return joined(chunks(server, body | {"stream_options": {"include_usage": True}}))
    return read_content(server.send("POST", path_for(body), body))


def read_content(connection):
    with contextlib.closing(connection):
        response = connection.getresponse()
        reply = json.load(response)
    assert response.status == 200, reply
    return reply["choices"], reply["usage"]


def choices_at_once(server, bodies):
    connections = [server.send("POST", path_for(body), body) for body in bodies]
    return [read_content(connection)[0] for connection in connections]


class Meter:
    """What an ingress has counted at /metrics since the meter was made. Zeros are left out."""

    def __init__(self, ingress):
        self._ingress = ingress
        self._start = self._read()

    def bytes(self):
        """By transport."""
        return self._growth("troupe_kv_transfer_bytes_total")

    def transfers(self):
        """By keys such as `prefill done`."""
        return self._growth("troupe_kv_transfers_total")

    def _growth(self, metric):
        growth = self._read() - self._start
        return {labels: count for (name, labels), count in growth.items() if name == metric}

    def _read(self):
        counts = Counter()
        text = self._ingress.get("/metrics").body.decode()
        for name, pairs, count in re.findall(r"(?m)^(troupe_kv_\w+)\{(.*)\} (\S+)$", text):
            labels = sorted(re.findall(r'(\w+)="(.*?)"', pairs), reverse=True)
            counts[name, " ".join(value for _, value in labels)] = int(float(count))
        return counts


def block_bytes(ingress):
    return ingress.replicas()[0]["kv_block_bytes"]


def kv_entry(ingress, replica):
    """Empty while the replica has no worker."""
    entries = Operator(ingress).get("kv")
    return next((each for each in entries if each["replica"] == replica), {})


def links_of(ingress, replica):
    return {link["peer"]: link for link in kv_entry(ingress, replica).get("links", [])}


def link_errors(ingress):
    entries = Operator(ingress).get("kv")
    return [link["error"] for entry in entries for link in entry["links"] if link["error"]]


def wait_for_roles(ingress, **counts):
    """Returns the replicas, sorted by role, once there are just these and all are ready."""
    wanted = sorted((role, "ready") for role, count in counts.items() for _ in range(count))

    def settled():
        replicas = sorted(ingress.replicas(), key=lambda each: each["role"])
        return replicas if [(each["role"], each["state"]) for each in replicas] == wanted else None

    return wait_until(settled, f"the roles are {counts}")


def let_routers_time(ingress):
    """Has each replica that takes requests compute a prompt too short to split.

    Until then routers guess its speed from its size and cores, which makes a tiny model seem too
    quick to need help. Returns the ingress.
    """
    steps = {each["id"]: each["steps"] for each in ingress.replicas() if each["role"] != "prefill"}
    untimed = set(steps)

    def have_all_computed():
        reply = ingress.post(COMPLETIONS, long_completion(BLOCK_TOKENS + 1, max_tokens=1))
        untimed.discard(reply.headers["x-troupe-replica"])
        return not untimed

    def have_all_reported():
        return all(each["steps"] > steps.get(each["id"], -1) for each in ingress.replicas())

    wait_until(have_all_computed, "each replica has computed a prompt")
    wait_until(have_all_reported, "each replica has reported its speed")
    wait_until_released(ingress)
    return ingress


def wait_until_released(ingress):
    """Until nothing holds a block, and no transfer is under way."""

    def is_released():
        return not any(
            each["running"] or each["waiting"] or each["kv_blocks_held"]
            for each in ingress.replicas()
        ) and all(
            transfer["state"] in ("done", "failed", "cancelled")
            for entry in Operator(ingress).get("kv")
            for transfer in entry["transfers"]
        )

    wait_until(is_released, "all blocks are released")


@contextlib.contextmanager
def three_hosts(**settings):
    """Yields a cluster with one prefill and two decode replicas, each in a network namespace."""
    # One core each puts each replica on a node of its own.
    site = {"cpus": 1, "rack": "r1", "transfer_ports": [TRANSFER_PORTS[0], TRANSFER_PORTS[-1]]}
    nodes = {"a": site | {"controller": True}, "b": site, "c": site}
    endpoint = tiny_endpoint(None, prefill=1, decode=2, env=worker_env(TCP), **settings)
    with HostedCluster(nodes, [endpoint]) as cluster:
        replicas = wait_for_roles(cluster.start()["a"], decode=2, prefill=1)
        assert sorted(each["node"] for each in replicas) == ["a", "b", "c"]
        let_routers_time(cluster["a"])
        yield cluster


def is_stopped(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_STOPPED
    return False


def resume(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        process.resume()


@contextlib.contextmanager
def thawing(server, but=None):
    """Wakes the workers that `stop_STAGE_on` stops again, in later transfers of the same prompt."""
    done = threading.Event()

    def thaw():
        while True:
            for pid in {each["pid"] for each in server.replicas()} - {None, but and but.pid}:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if is_stopped(worker := psutil.Process(pid)):
                        worker.resume()
            if done.wait(0.05):
                return

    thread = threading.Thread(target=thaw)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
