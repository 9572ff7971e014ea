"""Links between real nodes, as their logs tell of them."""

import contextlib
import itertools
import signal

import pytest
from cluster import Cluster, one_controller
from harness import wait_until
from peers import answer_to, connect, greeting, record, wait_until_linked


@pytest.fixture
def nodes():
    with Cluster(one_controller()) as cluster:
        for pair in itertools.combinations(cluster.start(), 2):
            wait_until_linked(*pair)
        yield cluster


def test_a_killed_node_is_lost_at_once_and_linked_again_on_its_port(nodes):
    a, b, _ = nodes
    b.kill()
    reason = a.wait_for_log(r"lost the link to node b: (.*)\n").group(1)
    assert reason in ("it closed the connection", "Connection reset by peer", "Broken pipe")
    wait_until_linked(a, b.start())
    assert "lost the link to node c" not in a.log()


def test_a_network_that_fails_is_restarted_and_links_again(nodes):
    a, b, _ = nodes
    b.change("POST", "nodes/b/restart-actor", {"path": "node/peer_network"})
    a.wait_for_log("lost the link to node b")
    b.change("PUT", "tenants/through-a-new-link", {})


def test_frozen_nodes_are_lost_but_do_not_blame_each_other_on_waking(nodes):
    a, b, c = nodes
    for node in (a, b):
        node.process.send_signal(signal.SIGSTOP)
    for node in (a, b):
        c.wait_for_log(f"lost the link to node {node.name}: it was silent for 4 s")
        c.wait_for_log(f"node {node.name} has not been heard from")
    for node in (a, b):
        node.process.send_signal(signal.SIGCONT)
    for node in (a, b):
        node.wait_for_log("lost the link to node c")
        wait_until(lambda n=node: c.log().count(f"node {n.name} is up") == 2, "it is linked again")
    assert "lost the link to node b" not in a.log()
    assert "lost the link to node a" not in b.log()


def test_strangers_are_refused_once_and_harm_no_link(nodes):
    a = nodes["a"]
    with contextlib.ExitStack() as held:
        slow = [held.enter_context(connect(a)) for _ in range(150)]
        slow[-1].sendall(greeting("d")[:10])
        for _ in range(2):
            for garbage in (b"GET / HTTP/1.1\r\n\r\n", record(b"\xc1"), greeting("d", version=2)):
                assert answer_to(connect(a), garbage) == b""
            for said, reason in (
                (greeting("d", cluster="other"), b"node d is of cluster other"),
                (greeting("d", to="b"), b"node d wanted node b and reached node a"),
                (greeting("b"), b"another process runs as node b"),
                (greeting("a"), b"another process runs as node a"),
                (greeting("\x1b[2J\n", to="b"), b"node ?[2J? wanted"),
            ):
                assert reason in answer_to(connect(a), said)
        assert [each.recv(1) for each in slow] == [b""] * len(slow)
    log = a.log()
    assert log.count("refused a caller from 127.0.0.1: ") == 8
    assert "a frame has version 2, and this release reads 1" in log
    assert "\x1b" not in log
    assert not any("lost the link" in node.log() for node in nodes)


def test_garbage_after_a_greeting_ends_only_that_link(nodes):
    a = nodes["a"]
    with connect(a) as caller:
        caller.sendall(greeting("d") + record(b"\xff" * 4 + bytes(60)))
        a.wait_for_log("lost the link to node d")
    assert a.log().count("lost the link") == 1
