"""Gives each node of a cluster a network namespace of its own, so that it can be cut off."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from cluster import Cluster, Node
from harness import run_troupe

CLONE_NEWNET = 0x40000000


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True)


def can_make_namespaces():
    name = f"troupe-{uuid.uuid4().hex[:8]}"
    if not shutil.which("ip"):
        return False
    try:
        ip(f"netns add {name}")
    except subprocess.CalledProcessError:
        return False
    ip(f"netns delete {name}")
    return True


needs_namespaces = pytest.mark.skipif(
    not can_make_namespaces(), reason="network namespaces need root and iproute2"
)


@contextlib.contextmanager
def inside(namespace):
    """Sockets that this thread opens meanwhile stay in that namespace."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter(file):
        if libc.setns(file.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    own, other = Path("/proc/thread-self/ns/net"), Path("/run/netns", namespace)
    with own.open() as home, other.open() as away:
        enter(away)
        try:
            yield
        finally:
            enter(home)


class HostedNode(Node):
    """Its clients are on its own host, so they reach it whatever happens to the network."""

    def __init__(self, cluster, name, fields):
        self.host = f"10.77.0.{len(cluster.nodes) + 1}"
        super().__init__(cluster, name, {"address": f"{self.host}:7400"} | fields)
        self.namespace = cluster.make_namespace(name)
        self.launcher = ["ip", "netns", "exec", self.namespace]
        ip(f"-n {cluster.switch} link add to-{name} type veth peer eth0 netns {self.namespace}")
        ip(f"-n {self.namespace} address add {self.host}/24 dev eth0")
        ip(f"-n {self.namespace} link set eth0 up")
        self.reconnect()

    def cut_off(self):
        """Its packets vanish, and neither side is told."""
        ip(f"-n {self.cluster.switch} link set to-{self.name} nomaster")

    def reconnect(self):
        ip(f"-n {self.cluster.switch} link set to-{self.name} master bridge0 up")

    def drop_packets_to(self, ports):
        """As a firewall does: those that it sends to these TCP ports vanish."""
        for port in ports:
            ip(f"-n {self.namespace} rule add ipproto tcp dport {port} table 1")
        ip(f"-n {self.namespace} route add default dev lo table 1")

    def listeners_of(self, pid):
        """The host and port of each TCP socket on which that process listens."""
        command = ["ss", "--net", self.namespace, "-Hltnp"]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        own = [line.split()[3] for line in lines.splitlines() if f"pid={pid}," in line]
        return [(host, int(port)) for host, port in (each.rsplit(":", 1) for each in own)]

    def processes(self):
        """The id of every process on its host."""
        command = ["ip", "netns", "pids", self.namespace]
        listed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return set(map(int, listed.split()))

    def send(self, *arguments, **options):
        with inside(self.namespace):
            return super().send(*arguments, **options)


class HostedCluster(Cluster):
    """Its nodes are joined by a bridge, and so speak mutual TLS."""

    node_type = HostedNode

    def __init__(self, nodes, endpoints):
        self._prefix = f"troupe-{uuid.uuid4().hex[:8]}"
        self._namespaces = contextlib.ExitStack()
        self.switch = self.make_namespace("switch")
        ip(f"-n {self.switch} link add bridge0 up type bridge")
        super().__init__(nodes, endpoints, tls_dir="certs")
        made = run_troupe("certs", "--config", self.file)
        assert made.returncode == 0, made.stderr

    def __exit__(self, *details):
        with self._namespaces:
            super().__exit__(*details)

    def make_namespace(self, name):
        namespace = f"{self._prefix}-{name}"
        ip(f"netns add {namespace}")
        self._namespaces.callback(ip, f"netns delete {namespace}")
        ip(f"-n {namespace} link set lo up")
        return namespace
