"""A path that each node sees differently, as separate machines do."""

import json
import shutil
import subprocess

import pytest
from cluster import Cluster
from harness import environment, tiny_model, wait_until
from hub_server import Hub
from mlflow_models import known_answers, mlflow_model
from namespaces import HostedCluster, needs_namespaces
from source_servers import (
    ask_factor,
    factor_of,
    files_in,
    loopback_only,
    scaler_files,
    write_scaler,
)

MOUNT = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
NODES = {"a": {"controller": True}, "b": {}, "c": {"http": None}}

pytestmark = needs_namespaces


class Disks:
    """Gives each node a folder of its own at `path`, and a cache of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "models"
        self.path.mkdir()

    def of(self, name):
        own = self.folder / name / "models"
        own.mkdir(parents=True, exist_ok=True)
        return own

    def blobs(self, name):
        return self.folder / name / "cache/models/blobs"

    def launch(self, node, **variables):
        if "unshare" not in node.launcher:
            mount = ["sh", "-c", MOUNT, "sh", self.of(node.name), self.path]
            node.launcher += ["unshare", "--mount", *mount]
        node.start(loopback_only(self.folder / node.name) | variables)

    def start(self, cluster, names):
        """Returns the ingresses among them, once those are ready."""
        for name in names:
            self.launch(cluster[name])
        return [cluster[name].wait_ready() for name in names if cluster[name].fields["http"]]

    def endpoint(self, replicas, **fields):
        return {"name": "scaler", "model": self.path / "scaler.onnx", "replicas": replicas} | fields


@pytest.fixture
def disks(tmp_path):
    return Disks(tmp_path)


def factors(node):
    """Of every replica, once all are ready."""
    wanted = {replica["id"] for replica in node.replicas()}
    found = {}

    def has_asked_all():
        reply = ask_factor(node, "scaler")
        assert reply.status == 200, reply.body
        found[reply.headers["x-troupe-replica"]] = reply.json()["outputs"][0]["data"][0]
        return found.keys() == wanted

    wait_until(has_asked_all, "every replica has answered")
    return set(found.values())


def events(node, kind):
    return [each["message"] for each in node.list("events") if each["kind"] == kind]


def on(name):
    return lambda replica: replica["node"] == name


def test_a_model_on_one_node_reaches_the_others_and_outlives_that_node(disks):
    write_scaler(disks.of("c"), 3, table_size=1_000_000)
    (disks.of("c") / "diary.txt").write_text("no part of the model")
    with Cluster(NODES, [disks.endpoint(3)]) as cluster:
        first, second = disks.start(cluster, "abc")
        assert {each["node"] for each in first.wait_for_replicas(3, "scaler")} == set("abc")
        assert factors(first) == factors(second) == {3}
        assert len(files_in(disks.blobs("a"))) == 2
        assert not disks.blobs("c").exists()

        write_scaler(disks.of("c"), 4)
        first.change("POST", "endpoints/scaler/restart")
        first.wait_for_replicas(3, "scaler", lambda replica: replica["revision"] > 1)
        assert factors(first) == {4}

        for node in cluster:
            node.kill()
        [first] = disks.start(cluster, "a")
        first.wait_for_replicas(3, "scaler", on("a"))
        assert factor_of(first, "scaler") == 4


def test_an_adapter_travels_with_a_base_that_is_a_folder(disks, serve):
    shutil.copytree(tiny_model("llama"), disks.of("c") / "llama")
    adapter = shutil.copytree(tiny_model("llama-lora"), disks.of("c") / "lora")
    config = json.loads((adapter / "adapter_config.json").read_text())
    config["base_model_name_or_path"] = "../llama"
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    body = {"model": "chat", "prompt": "Once", "max_tokens": 8, "temperature": 0}
    expected = serve(adapter, "--name", "chat").post("/v1/completions", body).json()
    nodes = {"a": {"controller": True, "labels": {"runs": "yes"}}, "c": {"http": None}}
    endpoint = {"name": "chat", "model": disks.path / "lora", "node_labels": {"runs": "yes"}}
    with Cluster(nodes, [endpoint]) as cluster:
        [first] = disks.start(cluster, "ac")
        assert first.post("/v1/completions", body).json()["choices"] == expected["choices"]


def test_different_files_at_one_path_are_never_served_side_by_side(disks):
    write_scaler(disks.of("b"), 2)
    write_scaler(disks.of("c"), 3)
    with Cluster(NODES, [disks.endpoint(3)]) as cluster:
        first, second = disks.start(cluster, "abc")
        refusal = ask_factor(first, "scaler")
        assert refusal.status == 503
        assert b"have different files at" in refusal.body

        (disks.of("b") / "scaler.onnx").unlink()
        first.wait_for_replicas(3, "scaler")
        assert factors(first) == {3}

        second.kill()
        write_scaler(disks.of("b"), 2)
        disks.start(cluster, "b")
        wait_until(lambda: any("different" in each for each in events(second, "model_copied")), "b")
        second.wait_for_replicas(3, "scaler")
        assert factors(second) == {3}


def test_a_worker_that_restarts_on_changed_files_gets_the_deployed_ones(disks):
    write_scaler(disks.of("c"), 3)
    with Cluster({"a": NODES["a"], "c": NODES["c"]}, [disks.endpoint(2)]) as cluster:
        [first] = disks.start(cluster, "ac")
        [replica] = filter(on("c"), first.wait_for_replicas(2, "scaler"))
        write_scaler(disks.of("c"), 4)
        wait_until(lambda: len(events(first, "model_copied")) == 2, "c has copied it back")
        first.change("POST", f"replicas/{replica['id']}/restart")
        first.wait_for_replicas(2, "scaler", lambda each: each["pid"] != replica["pid"])
        assert factors(first) == {3}


def test_a_copy_over_a_slow_link_delays_no_heartbeat_and_survives_a_cut(disks):
    write_scaler(disks.of("c"), 3, table_size=1_500_000)
    nodes = {"a": {"controller": True, "labels": {"runs": "yes"}}, "c": {"http": None}}
    with HostedCluster(nodes, [disks.endpoint(1, node_labels={"runs": "yes"})]) as cluster:
        first, origin = cluster["a"], cluster["c"]
        shape = ["tc", "-n", origin.namespace, "qdisc"]
        slowly = "add dev eth0 root tbf rate 8mbit burst 32kb latency 200ms"
        subprocess.run([*shape, *slowly.split()], check=True)

        def bytes_copied():
            return sum(each.stat().st_size for each in disks.blobs("a").glob("*.incomplete"))

        disks.start(cluster, "c")
        disks.launch(first)
        # That takes longer than a link may be silent.
        wait_until(lambda: bytes_copied() > 4_500_000, "most of it has come")
        assert events(first, "link_lost") == []
        origin.cut_off()
        wait_until(lambda: events(first, "link_lost"), "the link is lost")
        assert bytes_copied() > 4_500_000
        origin.reconnect()
        first.wait_for_replicas(1, "scaler")
        assert factor_of(first, "scaler") == 3


def test_an_mlflow_model_gets_its_environment_on_the_node_that_runs_it(disks):
    shutil.copytree(mlflow_model("forest"), disks.of("a") / "forest")
    rows, answers = known_answers("forest")
    nodes = {"a": NODES["a"], "c": {"http": None, "labels": {"runs": "yes"}}}
    endpoint = {"name": "forest", "model": disks.path / "forest", "node_labels": {"runs": "yes"}}
    with Cluster(nodes, [endpoint]) as cluster:
        # The usual cache has the environment already.
        disks.launch(cluster["c"], TROUPE_CACHE_DIR=environment()["TROUPE_CACHE_DIR"])
        [first] = disks.start(cluster, "a")
        reply = first.post("/invocations", {"dataframe_records": rows})
        assert reply.json() == {"predictions": answers}
        assert not (disks.folder / "a/cache/python").exists()


def test_a_branch_of_the_hub_that_has_moved_is_served_at_the_clusters_commit(disks):
    hub = Hub()
    hub.publish("acme/scaler", scaler_files(disks.folder / "old", 1))
    endpoint = {"name": "scaler", "model": "acme/scaler@main", "replicas": 2}
    with hub.site, hub.cdn, Cluster({"a": NODES["a"]}, [endpoint]) as cluster:
        online = {"HF_ENDPOINT": hub.site.url, "HF_HUB_OFFLINE": None}
        disks.launch(cluster["a"], HF_HOME=disks.folder / "a/hub", **online)
        first = cluster["a"].wait_ready()
        hub.publish("acme/scaler", scaler_files(disks.folder / "new", 2))
        disks.launch(cluster.add("b"), HF_HOME=disks.folder / "b/hub", **online)
        cluster["b"].wait_ready()
        first.change("POST", "nodes/a/drain")
        cluster["b"].wait_for_replicas(2, "scaler", on("b"))
        assert factors(cluster["b"]) == {1}

        first.change("POST", "nodes/a/undrain")
        first.change("POST", "endpoints/scaler/scale", {"replicas": 1})
        cluster["b"].kill()
        first.kill()
        disks.launch(first, HF_HOME=disks.folder / "empty/hub", **online)
        first.wait_ready()
        assert factors(first) == {1}
