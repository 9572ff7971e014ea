"""Which files of a repository are fetched for a model, and which models are refused."""

import json

import pytest
from hub_server import Hub
from hub_user import MODEL, NAME, TEXT_FILES, WEIGHTS, User, contents, sharded
from onnx import TensorProto, helper


@pytest.fixture
def hub():
    hub = Hub()
    hub.publish(NAME, MODEL)
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def user(hub, tmp_path):
    return User(tmp_path, hub.site.url)


def adapter_of(base, **fields):
    config = json.dumps({"base_model_name_or_path": base, **fields}).encode()
    return {"adapter_config.json": config, "adapter_model.safetensors": b"low rank"}


def test_every_shard_is_downloaded(hub, user):
    shards = {"model-1-of-2.safetensors": b"one", "model-2-of-2.safetensors": b"two"}
    files = sharded(shards, [*shards, *shards])
    hub.publish(NAME, files | {"consolidated.safetensors": b"unwanted"})
    folder = user.resolve()
    assert contents(folder) == files
    (folder / "model-2-of-2.safetensors").resolve().unlink()
    assert contents(user.resolve()) == files


def test_an_adapter_brings_its_base_at_its_revision(hub, user):
    older = MODEL | {"model.safetensors": b"older"}
    hub.publish(NAME, older, ref="v1")
    adapter = adapter_of(NAME, revision="v1")
    hub.publish("acme/lora", adapter)
    assert contents(user.resolve("acme/lora")) == older
    assert contents(user.adapter) == adapter
    hub.forget_requests()
    user.resolve("acme/lora")
    assert hub.site.requests == []


@pytest.mark.parametrize("base", [NAME, "../base"])
def test_a_local_adapter_has_its_base_on_the_hub_or_beside_it(user, base):
    for folder, files in {"lora": adapter_of(base), "base": MODEL}.items():
        (user.home / folder).mkdir()
        for name, content in files.items():
            (user.home / folder / name).write_bytes(content)
    assert contents(user.resolve("lora")) == MODEL
    assert user.adapter == user.home / "lora"


PORT = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])
GRAPH = helper.make_model(helper.make_graph([], "same", [PORT], [PORT])).SerializeToString()
ENCODER = {
    "config.json": b'{"architectures": ["BertModel"]}',
    "modules.json": b'[{"path": ""}, {"path": "1_Pooling"}]',
    "1_Pooling/config.json": b"{}",
    "tokenizer.json": b"{}",
}
GGUF = {"small-Q4_K_M.gguf": b"four", "small-Q8_0.gguf": b"eight", "README.md": b"# Small"}
MLFLOW = {
    "MLmodel": b"flavors: {python_function: {loader_module: mlflow.sklearn}}",
    "data/model.pkl": b"pickle",
}


@pytest.mark.parametrize(
    ("files", "choice", "needed"),
    [
        (ENCODER | {"onnx/model.onnx": GRAPH}, "", [*ENCODER, "onnx/model.onnx"]),
        (ENCODER, "", [*ENCODER, "model.safetensors"]),
        (ENCODER | {"onnx/int8.onnx": GRAPH}, ":onnx/int8.onnx", [*ENCODER, "onnx/int8.onnx"]),
        ({"iris.onnx": GRAPH}, "", ["iris.onnx"]),
        (GGUF, "", ["small-Q4_K_M.gguf"]),
        (GGUF, ":q8_0", ["small-Q8_0.gguf"]),
        (MLFLOW, "", [*MLFLOW, "model.safetensors"]),
    ],
)
def test_each_runtime_gets_only_its_own_files_and_only_once(hub, user, files, choice, needed):
    commit = hub.publish(NAME, files | {"model.safetensors": WEIGHTS})
    path = user.resolve(NAME + choice)
    snapshot = user.repository / "snapshots" / commit
    found = {str(each.relative_to(snapshot)) for each in snapshot.rglob("*") if each.is_file()}
    assert found == set(needed)
    hub.forget_requests()
    assert user.resolve(NAME + choice) == path
    assert hub.site.requests == []
    assert user.run_python_client("scan_cache_dir().warnings") == "[]"


def test_an_encoder_is_not_served_from_a_cache_that_may_lack_its_pooling(hub, user):
    hub.publish(NAME, ENCODER | {"model.onnx": GRAPH})
    pooling = user.resolve().parent / "1_Pooling/config.json"
    pooling.unlink()
    assert "wholly cached" in user.refusal(HF_HUB_OFFLINE=1)
    user.resolve()
    assert pooling.exists()


def test_a_quantization_that_a_repository_lacks_gets_the_list(hub, user):
    hub.publish(NAME, GGUF)
    assert "it has small-Q4_K_M.gguf, small-Q8_0.gguf" in user.refusal(f"{NAME}:Q2_K")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("acme/none", "acme/none is neither a folder here nor a model on 127.0.0.1"),
        (f"{NAME}@v9", "acme/small has no revision 'v9'"),
        (f"{NAME}@", "'' is not a revision"),
        (f"{NAME}@../../x", "'../../x' is not a revision"),
        ("./models/typo", "'./models/typo' is neither a folder"),
        ("two\nlines", "'two lines' is neither a folder"),
        (".", "has no config.json or adapter_config.json"),
    ],
)
def test_a_wrong_name_gets_one_line(user, model, message):
    assert message in user.refusal(model)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TEXT_FILES | {"pytorch_model.bin": b"pickle"}, "convert its weights to safetensors"),
        ({"model.pkl": b"pickle"}, "acme/odd has no config.json or adapter_config.json"),
        (sharded({}, ["lost.safetensors"]), "lacks the shard lost.safetensors"),
        (sharded({}, ["../../out.safetensors"]), "not a safetensors file inside"),
        (sharded({}, []), "is not JSON with a weight_map"),
        (adapter_of("acme/none"), "the base of the adapter acme/odd: acme/none is neither"),
        (adapter_of("/home/trainer/base"), "'/home/trainer/base' is not a Hugging Face id"),
        (adapter_of("acme/odd"), "is an adapter too"),
    ],
)
def test_a_repository_that_cannot_be_served_gets_one_line(hub, user, files, message):
    hub.publish("acme/odd", files)
    assert message in user.refusal("acme/odd")
