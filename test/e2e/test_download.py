"""`troupe serve` with a model that it must download. test/transport/hub has the details."""

import json
import shutil

import pytest
from harness import run_troupe, tiny_model
from hub_server import Hub


@pytest.fixture
def hub():
    hub = Hub()
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def online(hub, tmp_path):
    return {
        "HF_ENDPOINT": hub.site.url,
        "HF_HUB_CACHE": tmp_path,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "HF_HUB_OFFLINE": None,
        "no_proxy": "*",
    }


def files_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def answer(server):
    body = {"model": server.name, "prompt": "Once", "max_tokens": 8, "temperature": 0}
    return server.post("/v1/completions", body).json()["choices"][0]["text"]


def test_a_model_is_downloaded_once_and_served(hub, online, serve, tiny):
    commit = hub.publish("acme/tiny", files_of(tiny_model("llama")), ref="v1")
    first = serve("acme/tiny@v1", env=online)
    assert "downloaded acme/tiny/model.safetensors" in first.log()
    hub.forget_requests()
    second = serve(f"acme/tiny@{commit}", env=online)
    assert hub.site.requests == []
    assert first.name == "tiny"
    assert answer(first) == answer(second) == answer(tiny)


@pytest.mark.parametrize(
    ("model", "message"),
    [("acme/none", "neither a folder here nor a model"), ("acme/gated", "set HF_TOKEN")],
)
def test_a_model_out_of_reach_gets_one_line(hub, online, model, message):
    hub.publish("acme/gated", files_of(tiny_model("llama")), token="hf_secret")
    result = run_troupe("serve", model, "--port", "0", env=online)
    [line] = (result.stdout + result.stderr).splitlines()
    assert result.returncode == 1
    assert message in line


@pytest.mark.skipif(shutil.which("vllm") is not None, reason="it needs a machine without vLLM")
@pytest.mark.parametrize("flags", [[], ["--runtime", "vllm"]])
def test_a_missing_engine_is_named_before_the_weights_are_downloaded(hub, online, flags):
    files = files_of(tiny_model("llama"))
    config = json.loads(files["config.json"]) | {"quantization_config": {"quant_method": "fp8"}}
    hub.publish("acme/fp8", files | {"config.json": json.dumps(config).encode()})
    result = run_troupe("serve", "acme/fp8", "--port", "0", *flags, env=online)
    assert result.returncode == 1
    assert "run `pip install vllm`" in result.stderr
    assert not list(online["HF_HUB_CACHE"].rglob("*.safetensors"))
