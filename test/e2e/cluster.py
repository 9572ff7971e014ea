"""Runs several real `troupe node` processes from one config file."""

import contextlib
import json
import random
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
from harness import (
    ADMIN_TOKEN,
    TROUPE,
    Server,
    bearer,
    environment,
    has_ended,
    tiny_model,
    wait_until,
)

# Below the ports that the kernel gives to outgoing connections.
PORTS = range(20000, 32000, 4)


def free_ports():
    """Four in a row: a node's address, the two of its etcd, and HTTP."""
    while True:
        first = random.choice(PORTS)
        with contextlib.ExitStack() as held, contextlib.suppress(OSError):
            for port in range(first, first + 4):
                held.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


def toml(value):
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {toml(each)}" for key, each in value.items())
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


def toml_table(header, fields):
    lines = [f"{key} = {toml(value)}" for key, value in fields.items() if value is not None]
    return "\n".join([header, *lines, "", ""])


def tiny_endpoint(replicas=1, **fields):
    return {"name": "chat", "model": tiny_model("llama"), "replicas": replicas} | fields


class Node(Server):
    """One entry of the file. It can be started, ended and started again."""

    def __init__(self, cluster, name, fields):
        self.cluster = cluster
        self.name = name
        self.port = free_ports()
        while any(node.port == self.port for node in cluster.nodes.values()):
            self.port = free_ports()
        self.address = ("127.0.0.1", self.port + 3)
        self.url = f"http://127.0.0.1:{self.port + 3}"
        self.fields = {
            "name": name,
            "address": f"127.0.0.1:{self.port}",
            "http": f"127.0.0.1:{self.port + 3}",
        } | fields
        # What its command line starts with.
        self.launcher = []
        self.process = None
        self._log = cluster.folder / f"{name}.log"
        self._log.touch()

    def start(self, env=None):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [
                    *self.launcher,
                    self.cluster.program,
                    "node",
                    "--config",
                    self.cluster.file,
                    "--name",
                    self.name,
                ],
                env=environment(self.cluster.env | (env or {})),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def status_of(self, path):
        """`None` if the port does not answer."""
        assert self.is_running(), f"node {self.name} has ended: {self.log()}"
        with contextlib.suppress(ConnectionError):
            return self.get(path).status
        return None

    def wait_ready(self):
        wait_until(lambda: self.status_of("/ready") == 200, f"node {self.name} is ready")
        return self

    def kill(self):
        """With `kill -9`, and waits until its children have followed."""
        if self.is_running():
            children = psutil.Process(self.process.pid).children()
            self.process.kill()
            self.process.wait()
            wait_until(lambda: all(map(has_ended, children)), "its children end")

    def admin(self, method, path, body=None, headers=None):
        return self.request(
            method, f"/admin/v1/{path}", body, bearer(ADMIN_TOKEN) | (headers or {})
        )

    def list(self, what):
        reply = self.admin("GET", what)
        assert reply.status == 200, reply.body
        return reply.json()

    def change(self, method, path, body=None):
        """Asks again for as long as there is no leader."""

        def accepted():
            reply = self.admin(method, path, body)
            return None if reply.status == 503 else reply

        reply = wait_until(accepted, f"{method} {path} is accepted")
        assert reply.status < 300, reply.body
        return reply

    def node_states(self):
        return {node["name"]: node["state"] for node in self.list("nodes")}

    def wait_for_leader(self, other_than=None):
        def leader():
            names = [node["name"] for node in self.list("nodes") if node["leader"]]
            return self.cluster[names[0]] if names and names != [other_than] else None

        return wait_until(leader, f"node {self.name} knows a leader")

    def wait_for_replicas(self, count, endpoint="chat", where=lambda replica: True):
        """Returns the endpoint's replicas once there are just that many, and all are ready."""

        def settled():
            found = [each for each in self.replicas() if each["endpoint"] == endpoint]
            good = [each for each in found if each["state"] == "ready" and where(each)]
            return [found] if len(found) == len(good) == count else None

        return wait_until(settled, f"{endpoint} has {count} ready replicas")[0]


class Cluster:
    """`Cluster({"a": {"controller": True}, "b": {}}, [tiny_endpoint(2)])`, as a context manager.

    Each node is an ingress unless its `http` is `None`. `settings` go under [cluster]. Nothing runs
    until `start`.
    """

    node_type = Node
    program = TROUPE

    def __init__(self, nodes, endpoints=(), tenants=(), env=None, **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="troupe-test-")
        self.folder = Path(self._folder.name)
        self.file = self.folder / "cluster.toml"
        self.settings = {"name": "test", "state_dir": "state"} | settings
        self.endpoints = list(endpoints)
        self.tenants = list(tenants)
        self.env = {"XDG_STATE_HOME": self.folder / "user"} | (env or {})
        self.nodes = {}
        for name, fields in nodes.items():
            self.add(name, **fields)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self:
            node.kill()
            print(f"--- node {node.name}\n{node.log()}")  # pytest shows it if the test has failed.
        self._folder.cleanup()

    def __getitem__(self, name):
        return self.nodes[name]

    def __iter__(self):
        return iter(self.nodes.values())

    def add(self, name, **fields):
        self.nodes[name] = self.node_type(self, name, fields)
        self.write_file()
        return self.nodes[name]

    def write_file(self):
        """Call it after changing `settings`, `endpoints`, `tenants` or a node's `fields`."""
        tables = [("[cluster]", self.settings)]
        tables += [("[[nodes]]", node.fields) for node in self]
        tables += [("[[endpoints]]", endpoint) for endpoint in self.endpoints]
        tables += [("[[tenants]]", tenant) for tenant in self.tenants]
        self.file.write_text("".join(toml_table(*table) for table in tables), encoding="utf-8")

    def start(self, *names):
        """Starts these nodes, or all, and waits until the ingresses among them are ready."""
        nodes = [self[name].start() for name in names or self.nodes]
        for node in nodes:
            if node.fields["http"]:
                node.wait_ready()
        return self


def one_controller():
    return {"a": {"controller": True}, "b": {}, "c": {}}


def three_controllers():
    return {name: {"controller": True} for name in "abc"}
