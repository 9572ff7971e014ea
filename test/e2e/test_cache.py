"""Troupe's own cache: its limit, a full disk, and writers that are killed."""

import resource
import shutil

import pytest
from cluster import Cluster
from harness import run_troupe, tiny_model, wait_until
from hub_server import Hub, reply_in_range
from mlflow_models import mlflow_model
from small_disk import small_disk
from source_servers import Resolver, etag_of, factor_of, files_in, scaler_files, tar_of

MIB = 1 << 20


@pytest.fixture
def publish(web, tmp_path):
    """Returns the address of a model with that factor and size."""

    def publish(factor, mebibytes=2):
        files = scaler_files(tmp_path / "scaler", factor, table_size=mebibytes * MIB // 4)
        web.files |= {f"{factor}/{name}": content for name, content in files.items()}
        return f"{web.url}/{factor}/scaler.onnx"

    return publish


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 32 * MIB) as disk:
        yield disk


@pytest.fixture
def on_disk(disk, variables):
    """A resolver whose caches are both on the small disk."""
    places = {"TROUPE_CACHE_DIR": disk.path / "cache", "HF_HUB_CACHE": disk.path / "hub"}
    return Resolver(variables | places, preexec_fn=disk.enter)


def factors_in(cache):
    """Of the models whose table is there."""
    found = set()
    for blob in cache.glob("models/blobs/*"):
        try:
            if not blob.suffix and blob.stat().st_size >= MIB:
                found.add(memoryview(blob.read_bytes()).cast("f")[0])
        except FileNotFoundError:
            continue
    return found


def complete(server):
    body = {"model": server.name, "prompt": "Once", "max_tokens": 8, "temperature": 0}
    return server.post("/v1/completions", body).json()["choices"][0]["text"]


def test_a_bad_limit_gets_one_line(tmp_path):
    bad = {"TROUPE_CACHE_LIMIT": "plenty"}
    cluster = Cluster({"a": {"controller": True}})
    with cluster:
        node = run_troupe("node", "--config", cluster.file, "--name", "a", env=cluster.env | bad)
    for result in (node, run_troupe("serve", tiny_model("llama"), "--port", 0, env=bad)):
        assert result.returncode == 2
        assert "TROUPE_CACHE_LIMIT: 'plenty' is not a size" in result.stderr.splitlines()[-1]


def test_the_least_recently_used_model_goes_first(variables, publish, tmp_path):
    resolver = Resolver(variables | {"TROUPE_CACHE_LIMIT": "5MiB"})
    addresses = {factor: publish(factor) for factor in (1, 2, 3)}
    for factor in (1, 2, 1, 3):
        resolver.files(addresses[factor])
    assert factors_in(tmp_path / "cache") == {1, 3}
    assert "evicted" in resolver.log


def test_what_a_server_uses_outlasts_the_limit(variables, publish, serve, tmp_path):
    variables |= {"TROUPE_CACHE_LIMIT": "1MiB"}
    scaler = serve(publish(1), env=variables)
    llm = serve(tiny_model("llama"), env=variables)
    resolver = Resolver(variables)
    resolver.files(publish(2))
    assert "all in use, although TROUPE_CACHE_LIMIT is 1 MiB" in resolver.log
    assert factors_in(tmp_path / "cache") == {1, 2}
    assert list(tmp_path.glob("cache/weights/*.packed"))
    scaler.workers()[0].kill()
    scaler.wait_for_replica(state="ready", restarts=1)
    assert factor_of(scaler) == 1

    for server in (scaler, llm):
        workers = server.workers()
        server.process.terminate()
        server.wait_exit()
        assert not any(worker.is_running() for worker in workers)
    resolver.files(publish(3))
    assert factors_in(tmp_path / "cache") == {3}
    assert not list(tmp_path.glob("cache/weights/*.packed"))


def test_an_endpoint_without_a_worker_keeps_its_files_until_it_is_deleted(
    variables, publish, web, tmp_path
):
    variables |= {"TROUPE_CACHE_LIMIT": "1MiB"}
    cache = tmp_path / "cache"
    endpoints = [
        {"name": "scaler", "model": publish(1)},
        {"name": "chat", "model": tiny_model("llama")},
    ]
    with Cluster({"a": {"controller": True}}, endpoints, env=variables) as cluster:
        node = cluster.start()["a"]
        node.change("POST", "nodes/a/drain", {"force": True})
        wait_until(lambda: not any(each["pid"] for each in node.replicas()), "no worker is left")
        # The node cannot look the new revision's address up, and must go by its notes.
        web.answer = lambda http: (
            http.reply(503, headers={"Retry-After": 50})
            if http.path.startswith("/1/")
            else web.send_file(http)
        )
        for each in endpoints:
            nowhere = {"model": str(each["model"]), "node_labels": {"of": "no node"}}
            node.change("PUT", f"endpoints/{each['name']}", nowhere)
        node.change("POST", "nodes/a/undrain")
        node.kill()
        web.requests.clear()
        node.start()
        wait_until(lambda: web.requests, "the node asks for its model")
        Resolver(variables).files(publish(2))
        assert not any(each["pid"] for each in node.replicas())
        assert 1 in factors_in(cache)
        assert list(cache.glob("weights/*.packed"))

        node.kill()
        web.answer = web.send_file
        node.start()
        for each in endpoints:
            wait_until(lambda: node.status_of("/health"), "the node listens")
            node.change("DELETE", f"endpoints/{each['name']}")
        wait_until(lambda: not factors_in(cache), "the cache is within its limit")


def test_a_model_beyond_the_limit_is_resumed_after_a_failure(variables, publish, web):
    def break_off(http, content):
        if len(content) < MIB:
            web.faults.append(break_off)
            return reply_in_range(http, content, etag_of(content))
        web.faults.append(lambda http, _: http.reply(403))
        return reply_in_range(http, content, etag_of(content), cut_after=2 * MIB)

    endpoint = {"name": "scaler", "model": publish(1, 3)}
    web.faults = [break_off]
    variables |= {"TROUPE_CACHE_LIMIT": "1MiB"}
    with Cluster({"a": {"controller": True}}, [endpoint], env=variables) as cluster:
        node = cluster.start()["a"]
        node.wait_for_replicas(1, "scaler")
        assert factor_of(node, "scaler") == 1
    assert web.ranges_downloaded() == [None, None, *[f"bytes={2 * MIB}-"] * 2]


def test_a_packing_that_dies_in_mid_write_is_cleared_and_done_again(serve, tiny, tmp_path):
    def die_at_a_small_size():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    cache = {"TROUPE_CACHE_DIR": tmp_path}
    model = tiny_model("llama")
    died = run_troupe("serve", model, "--port", 0, env=cache, preexec_fn=die_at_a_small_size)
    assert died.returncode == 1
    assert [file.stat().st_size for file in tmp_path.glob("weights/*.partial")] == [4096]
    serve(tiny_model("qwen3"), env=cache)
    assert not list(tmp_path.glob("weights/*-*.partial"))
    assert complete(serve(model, env=cache)) == complete(tiny)


def test_by_default_the_cache_takes_no_more_than_it_leaves(disk, on_disk, publish):
    for factor in range(1, 6):
        on_disk.files(publish(factor, 5))
    assert factors_in(disk.view / "cache") == {3, 4, 5}


def test_a_full_disk_evicts_and_then_says_what_to_do(disk, on_disk, publish):
    on_disk.variables["TROUPE_CACHE_LIMIT"] = "1GiB"
    for factor in (1, 2):
        on_disk.files(publish(factor, 4))
    disk.fill(spare=MIB)
    on_disk.files(publish(3, 4))
    assert factors_in(disk.view / "cache") == {2, 3}

    line = on_disk.refusal(publish(4, 12)).splitlines()[-1]
    assert "the download needs 12.6 MB" in line
    assert "set TROUPE_CACHE_DIR to a larger disk" in line
    assert factors_in(disk.view / "cache") == {2, 3}
    disk.make_room()
    on_disk.files(publish(4, 12))
    assert factors_in(disk.view / "cache") == {2, 3, 4}


@pytest.mark.parametrize("mebibytes", [3, 9], ids=["one stream", "chunks"])
@pytest.mark.parametrize("can_evict", [False, True])
def test_a_disk_that_fills_during_a_download_leaves_nothing_corrupt(
    disk, on_disk, publish, web, mebibytes, can_evict
):
    def fill_the_disk(http, content):
        if len(content) < MIB:
            web.faults.append(fill_the_disk)
        else:
            disk.fill(spare=MIB)
        reply_in_range(http, content, etag_of(content))

    on_disk.variables["TROUPE_CACHE_LIMIT"] = "1GiB"
    if can_evict:
        on_disk.files(publish(1, 10))
    address = publish(2, mebibytes)
    web.faults = [fill_the_disk]
    if not can_evict:
        line = on_disk.refusal(address).splitlines()[-1]
        assert "make room, or set TROUPE_CACHE_DIR to a larger disk" in line
        assert factors_in(disk.view / "cache") == set()
        disk.make_room()
    assert on_disk.run(address).returncode == 0, on_disk.log
    assert factors_in(disk.view / "cache") == {2}
    [table] = disk.view.glob("cache/models/folders/*/scaler.data")
    assert (table.read_bytes() == web.files["2/scaler.data"]) is True


def test_an_archive_that_does_not_fit_leaves_nothing(disk, on_disk, tmp_path):
    files = scaler_files(tmp_path / "scaler", 1, table_size=MIB)
    (tmp_path / "model.tgz").write_bytes(tar_of(files))
    disk.fill(spare=MIB)
    assert "set TROUPE_CACHE_DIR to a larger disk" in on_disk.refusal(tmp_path / "model.tgz")
    assert list(disk.view.glob("cache/models/folders/*")) == []
    disk.make_room()
    assert on_disk.run(tmp_path / "model.tgz").returncode == 0, on_disk.log


def test_an_environment_that_does_not_fit_leaves_nothing(disk, on_disk, publish):
    on_disk.files(publish(1, 4))
    variables = on_disk.variables | {"no_proxy": None}
    model = mlflow_model("forest")
    result = run_troupe("serve", model, "--port", 0, env=variables, preexec_fn=disk.enter)
    assert result.returncode == 1
    assert "is full, and nothing more can be evicted" in result.stderr.splitlines()[-1]
    assert factors_in(disk.view / "cache") == set()
    assert {each.suffix for each in disk.view.glob("cache/python/*")} == {".lock"}


def test_the_hubs_cache_is_never_evicted_but_gets_room_from_ours(disk, on_disk, publish):
    hub = Hub()
    llama = files_in(tiny_model("llama"))
    for name, byte in (("one", b"1"), ("two", b"2")):
        hub.publish(f"acme/{name}", llama | {"model.safetensors": byte * 6 * MIB})
    on_disk.variables |= {"HF_ENDPOINT": hub.site.url, "HF_HUB_OFFLINE": None}
    on_disk.files(publish(1, 8))
    disk.fill(spare=MIB)
    with hub.site, hub.cdn:
        assert on_disk.run("acme/one").returncode == 0, on_disk.log
        assert factors_in(disk.view / "cache") == set()
        assert "set HF_HOME to a larger disk" in on_disk.refusal("acme/two")
    assert "the download needs" in on_disk.refusal(publish(2, 8))
    assert on_disk.run("acme/one", HF_HUB_OFFLINE=1).returncode == 0, on_disk.log


@pytest.mark.parametrize("can_evict", [False, True])
def test_an_llm_is_served_from_a_full_disk(disk, on_disk, publish, serve, tiny, can_evict):
    on_disk.variables["TROUPE_CACHE_LIMIT"] = "1GiB"
    if can_evict:
        on_disk.files(publish(1, 8))
    disk.fill()
    assert shutil.disk_usage(disk.view).free == 0
    server = serve(tiny_model("llama"), env=on_disk.variables, preexec_fn=disk.enter)
    assert complete(server) == complete(tiny)
    assert ("will not share their weights" in server.log()) != can_evict
    assert len(list(disk.view.glob("cache/weights/*.packed"))) == can_evict
    assert list(disk.view.glob("cache/weights/*-*.partial")) == []
