"""The store under real nodes: SQLite, the controllers' own etcd, and an existing one."""

import contextlib
import shutil
import socket
import sqlite3
import ssl
import subprocess
import urllib.request

import psutil
import pytest
from cluster import Cluster, free_ports, one_controller, three_controllers, tiny_endpoint
from harness import BUILD, PATIENCE, TROUPE, has_ended, run_troupe, wait_until


def state_of(node):
    return node.cluster.folder / "state" / node.name


def add_tenant(node, name):
    node.change("PUT", f"tenants/{name}", {"key": f"the-key-of-tenant-{name}"})


def stored_tenants(node):
    """A change comes first, since the answer could otherwise be what the node remembers."""
    add_tenant(node, "probe")
    node.change("DELETE", "tenants/probe")
    return {tenant["name"] for tenant in node.list("tenants")}


def kill_all(cluster):
    for node in cluster:
        node.kill()


def events(node, kind):
    return [each["message"] for each in node.list(f"events?kind={kind}&node={node.name}")]


def wait_for_events(node, kind):
    wait_until(lambda: node.status_of("/health") == 200, f"node {node.name} answers")
    wait_until(lambda: node.admin("GET", "events").status == 200, f"node {node.name} has started")
    return wait_until(lambda: events(node, kind), f"node {node.name} records {kind}")


def tree_entry(node, path):
    found = (
        each for each in node.list("tree") if (each["node"], each["path"]) == (node.name, path)
    )
    return next(found, {})


def etcd_of(node, restarts=0):
    wanted = {"state": "running", "restarts": restarts}
    wait_until(
        lambda: wanted.items() <= tree_entry(node, "node/etcd_keeper/etcd").items(),
        f"the etcd of node {node.name} runs after {restarts} restarts",
    )
    children = psutil.Process(node.process.pid).children()
    return next(child for child in children if child.name() == "etcd")


def test_one_controller_keeps_its_changes_and_serves_on_without_a_usable_store():
    with Cluster({"a": {"controller": True}}, [tiny_endpoint()]) as cluster:
        node = cluster.start()["a"]
        add_tenant(node, "kept")
        node.kill()
        file = state_of(node) / "store.sqlite"
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 8")
        before = file.read_bytes()

        node.start().wait_ready()
        node.wait_for_replicas(1)
        assert "has format 8" in wait_for_events(node, "store_unavailable")[0]
        assert node.admin("DELETE", "tenants/kept").status == 503
        assert file.read_bytes() == before

        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 1")
        assert stored_tenants(node) == {"kept"}
        assert len(events(node, "store_unavailable")) == 1
        assert tree_entry(node, "node/control/store_keeper")["restarts"] == 0


def test_three_controllers_start_in_any_order_and_survive_the_death_of_all():
    # Nothing in a node's environment may divert or configure its etcd.
    env = {"ETCD_NAME": "other", "http_proxy": "http://127.0.0.1:1", "no_proxy": None}
    with Cluster(three_controllers(), env=env) as cluster:
        a, b, c = cluster
        assert "no quorum" in wait_for_events(c.start(), "store_unavailable")[0]
        cluster.start("b")
        add_tenant(b, "first")
        cluster.start("a")
        members = [etcd_of(node) for node in cluster]
        listening = {each.laddr for each in members[0].net_connections() if each.status == "LISTEN"}
        assert listening == {("127.0.0.1", a.port + 1), ("127.0.0.1", a.port + 2)}

        add_tenant(a, "last")
        kill_all(cluster)
        assert all(map(has_ended, members))
        cluster.start()
        assert stored_tenants(c) == {"first", "last"}


def test_etcd_is_restarted_when_it_dies_or_freezes_and_replaced_when_its_disk_is_lost():
    with Cluster(three_controllers()) as cluster:
        leader = cluster.start()["a"].wait_for_leader()
        victim, other = (node for node in cluster if node is not leader)
        etcd_of(victim).kill()
        etcd_of(victim, restarts=1)
        assert "SIGKILL" in wait_for_events(victim, "etcd_failed")[-1]

        etcd_of(leader).suspend()
        add_tenant(leader, "kept")
        etcd_of(leader, restarts=1)
        assert "answered none" in wait_for_events(leader, "etcd_failed")[-1]

        victim.kill()
        shutil.rmtree(state_of(victim))
        cluster.start(victim.name)
        etcd_of(victim)
        # The quorum now needs the new member.
        other.kill()
        assert stored_tenants(victim) == {"kept"}


@pytest.mark.parametrize("order", [("ab", "c"), ("bc", "a")])
def test_one_controller_grows_to_three_and_loses_nothing(order):
    with Cluster(one_controller()) as cluster:
        add_tenant(cluster.start("a")["a"], "kept")
        kill_all(cluster)
        for node in cluster:
            node.fields["controller"] = True
        cluster.write_file()

        for names in order:
            cluster.start(*names)
            cluster["b"].wait_for_leader()
        wait_for_events(cluster["a"], "store_imported")
        assert stored_tenants(cluster["c"]) == {"kept"}
        assert not (state_of(cluster["a"]) / "store.sqlite").exists()


def test_one_controller_grows_to_three_while_it_still_leads():
    with Cluster(one_controller()) as cluster:
        a, b, c = cluster.start()
        add_tenant(a, "kept")
        for node in cluster:
            node.fields["controller"] = True
        cluster.write_file()
        for node in (b, c):
            node.kill()
            node.start()
        wait_until(lambda: a.list("events?kind=leader_waiting"), "the new leader waits")
        assert stored_tenants(a) == {"kept"}
        assert a.list("cluster")["term"] == 1

        a.kill()
        b.wait_for_leader(other_than="a")
        wait_for_events(a.start(), "store_imported")
        assert stored_tenants(c) == {"kept"}


def test_a_lone_controller_that_has_lost_its_disk_goes_on_from_what_the_nodes_remember():
    with Cluster({"a": {"controller": True}, "b": {}}) as cluster:
        a, b = cluster.start()
        add_tenant(b, "kept")
        a.kill()
        shutil.rmtree(state_of(a))
        wait_for_events(a.start(), "state_recalled")
        assert stored_tenants(a) == {"kept"}


def test_other_controllers_than_the_members_are_refused_until_their_etcd_is_removed():
    with Cluster(three_controllers()) as cluster:
        a, b, c = cluster.start()
        add_tenant(a, "kept")
        backup = a.admin("GET", "backup").body
        for node in cluster:
            etcd_of(node)

        c.kill()
        c.fields["controller"] = False
        d = cluster.add("d", controller=True)
        refusal = "are not the members of their etcd"
        assert refusal in wait_for_events(d.start(), "etcd_failed")[0]
        kill_all(cluster)
        assert refusal in wait_for_events(a.start(), "etcd_failed")[0]
        a.kill()

        b.fields["controller"] = d.fields["controller"] = False
        cluster.write_file()
        assert "no longer calls for" in wait_for_events(a.start(), "store_unavailable")[0]
        shutil.rmtree(state_of(a) / "etcd")
        assert stored_tenants(a) == {"kept"}

        a.kill()
        shutil.rmtree(state_of(a))
        assert stored_tenants(a.start().wait_ready()) == set()
        a.change("POST", "restore", backup)
        assert stored_tenants(a) == {"kept"}


def test_etcd_wants_a_certificate_when_links_do():
    with Cluster(three_controllers(), tls_dir="tls") as cluster:
        assert run_troupe("certs", "--config", cluster.file).returncode == 0
        a = cluster.start("a", "b")["a"]
        add_tenant(a, "kept")

        tls = cluster.folder / "tls"
        context = ssl.create_default_context(cafile=tls / "ca.pem")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        urls = [f"https://127.0.0.1:{a.port + offset}/version" for offset in (1, 2)]
        for url in urls:
            with pytest.raises(OSError, match=r"certificate|reset|Broken pipe|EOF"):
                opener.open(url, timeout=PATIENCE)
        context.load_cert_chain(tls / "c.pem", tls / "c.key")
        for url in urls:
            with opener.open(url, timeout=PATIENCE) as reply:
                assert b"etcdserver" in reply.read()


@pytest.fixture
def existing_etcd(tmp_path):
    port = free_ports()
    url = f"http://127.0.0.1:{port}"
    command = [
        shutil.which("etcd", path=BUILD) or "etcd",
        f"--data-dir={tmp_path}/etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls=http://127.0.0.1:{port + 1}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        yield url, f"http://127.0.0.1:{port + 2}"
        process.kill()


def test_an_existing_etcd_is_used_and_a_leader_that_stops_resigns(existing_etcd):
    live, dead = existing_etcd
    with Cluster(three_controllers(), etcd_urls=[dead, live]) as cluster:
        node = cluster.start("a")["a"]
        add_tenant(node, "kept")
        assert not psutil.Process(node.process.pid).children()
        node.process.terminate()
        assert node.wait_exit() == 0

        # The key /troupe/test/leader.
        question = b'{"key": "L3Ryb3VwZS90ZXN0L2xlYWRlcg=="}'
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def has_leader():
            with opener.open(f"{live}/v3/kv/range", question, PATIENCE) as reply:
                return b'"kvs"' in reply.read()

        assert not has_leader()
        assert stored_tenants(cluster.start("b")["b"]) == {"kept"}
        assert has_leader()


def test_what_etcd_dies_of_is_reported_and_it_is_started_again():
    with Cluster(three_controllers()) as cluster:
        node = cluster["a"]
        with socket.create_server(("127.0.0.1", node.port + 1)):
            assert "address already in use" in wait_for_events(node.start(), "etcd_failed")[0]
        path = "node/etcd_keeper/etcd"
        wait_until(lambda: tree_entry(node, path).get("state") == "running", "etcd runs")


def test_a_missing_etcd_is_named(tmp_path):
    with Cluster(three_controllers(), env={"PATH": tmp_path}) as cluster:
        node = cluster["a"]
        # Runs a copy in place of the binary, since etcd lies beside that.
        node.launcher = ["/bin/sh", "-c", 'shift; exec "$0" "$@"', shutil.copy(TROUPE, tmp_path)]
        message = wait_for_events(node.start(), "etcd_failed")[0]
        assert f"`etcd`, and it is neither in {tmp_path} nor on PATH" in message
