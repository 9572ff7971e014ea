"""Three controllers with mixed models and tenants, under one seeded fault after another.

Node `a` is never killed, so what it holds at the end shows any leak of the whole run.
"""

import contextlib
import hashlib
import random
import time
from collections import Counter
from dataclasses import dataclass

import psutil
from classic_models import classifier
from cluster import three_controllers, tiny_endpoint
from harness import SANITIZED, freeze, tiny_model, wait_until
from namespaces import HostedCluster
from small_disk import small_disk
from soak_clients import TENANTS, Clients, questions
from soak_operator import KINDS, Operator

DISK_BYTES = 512 << 20
# A node keeps so many ended requests for `why`, and no more than this for each.
KEPT_REQUESTS = 20_000
KEPT_REQUEST_BYTES = 2500
SPARE_MEMORY_BYTES = 16 << 20
# A socket, two pipes and an event.
DESCRIPTORS_OF_A_WORKER = 4
SMALL = {"resources": {"cpus": 1, "memory": "512MiB"}}


@dataclass
class Holdings:
    """Of a node at rest."""

    descriptors: int
    processes: int
    memory_bytes: int

    @classmethod
    def of(cls, node):
        process = psutil.Process(node.process.pid)
        memory = process.memory_info()
        return cls(process.num_fds(), len(process.children()), memory.rss - memory.shared)

    def __str__(self):
        return (
            f"{self.descriptors} descriptors, {self.processes} processes, "
            f"{self.memory_bytes / 1e6:.0f} MB"
        )


@contextlib.contextmanager
def frozen(*processes):
    with contextlib.ExitStack() as thawing:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                freeze(process.pid)
                thawing.callback(thaw, process)
        yield


def thaw(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        process.resume()


class Soak:
    def __init__(self, cluster, disks, iris, seed):
        self.cluster = cluster
        self.disks = disks
        self.draw = random.Random(seed)
        self.played = Counter()
        self.settle()
        self.operator = Operator({"model": str(iris.path)} | SMALL, random.Random(seed))
        asked = questions(iris.rows[::15].tolist())
        self.clients = Clients(cluster, asked, self.operator, random.Random(seed))

    def some_node(self, names="abc"):
        return self.cluster[self.draw.choice(names)]

    def some_workers(self):
        pids = [each["pid"] for each in self.some_node().replicas() if each["pid"]]
        share = self.draw.random()
        with contextlib.suppress(psutil.NoSuchProcess):
            return [psutil.Process(pids[int(share * len(pids))])]
        return []

    def endure(self):
        """Some faults end before anyone notices, and some after the node is declared down."""
        time.sleep(self.draw.uniform(0.5, 9))

    def kill_worker(self):
        for worker in self.some_workers():
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()

    def freeze_worker(self):
        with frozen(*self.some_workers()):
            self.endure()

    def kill_node(self):
        node = self.some_node("bc")
        with self.clients.avoiding(node):
            node.kill()
            self.endure()
            node.start().wait_ready()
            self.wait_until_whole()

    def freeze_node(self):
        node = self.some_node()
        process = psutil.Process(node.process.pid)
        with self.clients.avoiding(node):
            with frozen(process, *process.children()):
                self.endure()
            self.wait_until_whole()

    def partition(self):
        node = self.some_node()
        with self.clients.avoiding(node):
            node.cut_off()
            self.endure()
            node.reconnect()
            self.wait_until_whole()

    def fill_disk(self):
        disk = self.disks[self.some_node().name]
        disk.fill()
        self.endure()
        disk.make_room()

    def wait_until_whole(self):
        for node in self.cluster:
            wait_until(lambda it=node: set(it.node_states().values()) == {"up"}, "all nodes are up")
            node.wait_for_leader()

    def play(self, seconds):
        """Every kind of fault comes once before any comes again."""
        kinds = [self.kill_worker, self.freeze_worker, self.kill_node, self.freeze_node]
        kinds += [self.partition, self.fill_disk]
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            with self.clients.working():
                for fault in self.draw.sample(kinds, len(kinds)):
                    print(f"{time.strftime('%T')} {fault.__name__}")
                    fault()
                    self.played[fault.__name__] += 1
                    time.sleep(self.draw.uniform(0, 2))
                    assert not self.clients.faults, self.clients.faults[:10]
            self.check_round()
        self.operator.ranges.clear()
        self.settle()

    def check_round(self):
        """A leak goes with its worker, so it shows only in those that outlast a round."""
        assert not self.clients.faults, self.clients.faults[:10]
        assert not self.operator.losses
        for node in self.cluster:
            wait_until(lambda it=node: self.operator.has_everything(it), "no change is lost")
            wait_until(lambda it=node: all(map(is_idle, it.replicas())), "no block is held")
            wait_until(lambda it=node: not orphans_of(it), "no process has outlived its parent")

    def settle(self):
        """Until one replica of each endpoint is on each node, and none holds a request or block."""
        self.wait_until_whole()
        a = self.cluster["a"]
        for name in ("chat", "iris"):
            a.change("POST", f"endpoints/{name}/scale", {"replicas": 3})
        for node in self.cluster:
            wait_until(
                lambda it=node: not any(each["rollout"] for each in it.list("endpoints")),
                "all rollouts have ended",
            )
            for name in ("chat", "split", "iris"):
                node.wait_for_replicas(3, name, where=is_idle)

    def holdings(self):
        """Without what each of its workers accounts for, since replicas move between nodes."""
        node = self.cluster["a"]
        workers = sum(each["node"] == "a" for each in node.list("workers"))
        held = Holdings.of(node)
        held.processes -= workers
        held.descriptors -= DESCRIPTORS_OF_A_WORKER * workers
        return held

    def kept_requests(self):
        return min(self.clients.sent_to["a"], KEPT_REQUESTS)

    def run(self, seconds):
        """Returns what node `a` held after a fifth of the time, and at the end."""
        self.play(seconds / 5)
        before = min((self.holdings() for _ in range(20)), key=lambda it: it.descriptors)
        kept_before = self.kept_requests()
        self.play(seconds * 4 / 5)
        for outcome in ("answered", "left by their clients", *map("{} acknowledged".format, KINDS)):
            assert self.clients.counts[outcome] > 0, outcome
        newly_kept = self.kept_requests() - kept_before
        most_bytes = before.memory_bytes + SPARE_MEMORY_BYTES + newly_kept * KEPT_REQUEST_BYTES

        def back_to_baseline():
            now = self.holdings()
            is_back = now.descriptors <= before.descriptors and now.processes <= before.processes
            # A sanitizer holds on to what is freed, so the size says nothing of the node.
            is_small = SANITIZED or now.memory_bytes <= most_bytes
            return now if is_back and is_small else None

        print(f"before: {before}; now: {self.holdings()}")
        return before, wait_until(back_to_baseline, f"node a holds no more than {before}")


def orphans_of(node):
    listed = node.processes()
    family = psutil.Process(node.process.pid).children(recursive=True)
    return listed - {node.process.pid, *(each.pid for each in family)}


def is_idle(replica):
    return not (replica["running"] or replica["waiting"] or replica["kv_blocks_held"])


@contextlib.contextmanager
def soaking(folder, seed):
    iris = classifier(folder)
    slow = SMALL | {"env": {"TROUPE_WORKER_FAULTS": "slow_step_ms=1"}, "scale_down_after": "5s"}
    endpoints = [
        tiny_endpoint(3, **slow),
        {"name": "split", "model": tiny_model("qwen3"), "prefill": 1, "decode": 2} | slow,
        {"name": "iris", "model": iris.path, "replicas": 3, "request_log": {"max_size": "8MiB"}}
        | SMALL,
    ]
    tenants = [
        {"name": name, "key_sha256": hashlib.sha256(f"{name}-key".encode()).hexdigest()}
        for name in TENANTS
    ]
    tenants[0]["provisioned"] = {"chat": 5}
    tenants[1]["limits"] = {"requests": 1_000_000}
    nodes = {name: fields | {"cpus": 8} for name, fields in three_controllers().items()}
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(HostedCluster(nodes, endpoints))
        cluster.tenants = tenants
        cluster.write_file()
        (cluster.folder / "state").mkdir()
        disks = {}
        for node in cluster:
            disk = small_disk(cluster.folder / "state" / node.name, DISK_BYTES)
            disks[node.name] = stack.enter_context(disk)
            network = f"--net=/run/netns/{node.namespace}"
            node.launcher = ["nsenter", network, f"--mount={disks[node.name].namespace}"]
        yield Soak(cluster.start(), disks, iris, seed)
