"""A node takes a model from a peer that has it, before it asks the model's origin."""

import json

import pytest
from cluster import Cluster
from harness import tiny_model, wait_until
from hub_server import Hub, blob_hash
from source_servers import Resolver, factor_of, files_in, loopback_only, scaler_files

NAME = "acme/tiny"


@pytest.fixture
def hub():
    hub = Hub()
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def machine(tmp_path, hub, web):
    """The variables of a node with caches of its own."""
    return lambda name: (
        loopback_only(tmp_path / name)
        | {
            "HF_HOME": tmp_path / name / "hub",
            "HF_HUB_CACHE": None,
            "HF_ENDPOINT": hub.site.url,
            "HF_HUB_OFFLINE": None,
            "SSL_CERT_FILE": web.certificate,
        }
    )


@pytest.fixture
def deploy(machine):
    """Starts node a with the model, and returns its cluster."""
    clusters = []

    def deploy(model):
        clusters.append(Cluster({"a": {"controller": True}}, [{"name": "m", "model": model}]))
        clusters[0]["a"].start(machine("a")).wait_ready()
        return clusters[0]

    yield deploy
    with clusters[0]:
        pass


def drain_a(cluster):
    wait_until(lambda: cluster["a"].node_states().get("b") == "up", "b is up")
    cluster["a"].change("POST", "nodes/a/drain")


def take_over(cluster, variables):
    """Starts node b, and moves the replica there."""
    node = cluster.add("b").start(variables).wait_ready()
    drain_a(cluster)
    node.wait_for_replicas(1, "m", lambda replica: replica["node"] == "b")
    return node


def complete(node):
    body = {"model": "m", "prompt": "Once", "max_tokens": 8, "temperature": 0}
    return node.post("/v1/completions", body).json()["choices"][0]["text"]


def copies(node):
    return [each["message"] for each in node.list("events") if each["kind"] == "model_copied"]


def test_a_model_of_the_hub_and_its_base_come_from_a_peer(hub, machine, deploy):
    hub.publish(NAME, files_in(tiny_model("llama")))
    adapter = files_in(tiny_model("llama-lora"))
    config = json.loads(adapter["adapter_config.json"]) | {"base_model_name_or_path": NAME}
    commit = hub.publish(
        "acme/lora", adapter | {"adapter_config.json": json.dumps(config).encode()}
    )
    cluster = deploy("acme/lora")
    expected = complete(cluster["a"])
    hub.forget_requests()
    node = take_over(cluster, machine("b"))
    assert complete(node) == expected
    assert "node b has copied acme/lora from node a" in wait_until(lambda: copies(node), "a copy")
    Resolver(machine("b")).files(f"acme/lora@{commit}")
    assert hub.site.requests == hub.cdn.requests == []


def test_a_file_that_the_hubs_cache_has_is_not_copied(hub, machine, deploy):
    files = files_in(tiny_model("llama"))
    hub.publish(NAME, files)
    Resolver(machine("b")).files(NAME)
    hub.publish(NAME, files | {"config.json": files["config.json"] + b" "})
    cluster = deploy(NAME)
    hub.forget_requests()
    log = take_over(cluster, machine("b")).log()
    assert "downloaded acme/tiny/config.json" in log
    assert "model.safetensors" not in log
    assert hub.site.requests == []


@pytest.mark.parametrize("fault", ["damaged", "gone"])
def test_the_hub_stands_in_for_a_peer_that_fails(hub, machine, deploy, tmp_path, fault):
    files = files_in(tiny_model("llama"))
    hub.publish(NAME, files)
    cluster = deploy(NAME)
    expected = complete(cluster["a"])
    weights = files["model.safetensors"]
    [blob] = tmp_path.glob(f"a/hub/hub/*/blobs/{blob_hash('model.safetensors', weights)}")
    blob.unlink()
    if fault == "damaged":
        blob.write_bytes(weights[::-1])
    hub.forget_requests()
    node = take_over(cluster, machine("b"))
    assert complete(node) == expected
    assert len(hub.cdn.requests) == 1
    assert "its origin is asked instead" in node.log()


def test_an_address_comes_from_a_peer_but_for_the_files_that_the_node_has(
    web, machine, deploy, tmp_path
):
    address = f"{web.url}/scaler.onnx"
    web.files = scaler_files(tmp_path / "scaler", 3, table_size=100_000)
    Resolver(machine("b")).files(address)
    # Another graph for the same table: a field that names its producer.
    web.files["scaler.onnx"] += b"\x12\x03new"
    cluster = deploy(address)
    web.requests.clear()
    node = take_over(cluster, machine("b"))
    assert factor_of(node, "m") == 3
    assert web.requests == []
    assert wait_until(lambda: copies(node), "a copy") == [
        f"node b has copied {address} from node a"
    ]
    tables = list(tmp_path.glob("b/cache/models/folders/*/scaler.data"))
    assert len(tables) == 2
    assert tables[0].samefile(tables[1])


def test_the_server_stands_in_for_a_peer_that_fails_but_only_with_the_same_version(
    web, machine, deploy, tmp_path
):
    deployed = web.files = scaler_files(tmp_path / "scaler", 3, table_size=100_000)
    cluster = deploy(f"{web.url}/scaler.onnx")
    [table] = tmp_path.glob("a/cache/models/folders/*/scaler.data")
    table.unlink()
    web.files = scaler_files(tmp_path / "scaler", 4, table_size=100_000)
    node = cluster.add("b", http=None).start(machine("b"))
    drain_a(cluster)

    def errors():
        return " ".join(str(each["last_error"]) for each in cluster["a"].replicas())

    wait_until(lambda: "no longer means the deployed version" in errors(), "b refuses it")
    assert "cannot copy" in errors()
    web.files = deployed
    cluster["a"].wait_for_replicas(1, "m", lambda replica: replica["node"] == node.name)
    assert factor_of(cluster["a"], "m") == 3
