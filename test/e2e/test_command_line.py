"""What the command line accepts, and the one line and exit code of what it does not."""

import json
import math
import os
import re
import shutil
import socket
import struct
from pathlib import Path

import psutil
import pytest
from harness import run_troupe, tiny_model

FAILED = 1
WRONG_USAGE = 2


def assert_refused(result, exit_code, *words):
    assert result.returncode == exit_code, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("troupe: ")
    for word in words:
        assert str(word) in line


def try_to_serve(model, *flags, **options):
    return run_troupe("serve", model, "--port", 0, *flags, **options)


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(tiny_model("llama"), tmp_path / "model")


@pytest.mark.parametrize(
    ("command", "word"),
    [([], "serve"), (["serve"], "--replicas"), (["bench"], "--url"), (["shell"], "--json")],
)
def test_every_command_has_help(command, word):
    result = run_troupe(*command, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert word in result.stdout


def test_version_names_the_build():
    result = run_troupe("--version")
    assert result.returncode == 0
    assert re.fullmatch(r"troupe \d+\.\d+\.\d+ \(.+\)\n", result.stdout)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", ["serve"]),
        ("sevre", ["'sevre' is not a command"]),
        ("serve", ["MODEL"]),
        ("serve m other", ["other"]),
        ("serve m --replica 2", ["--replica"]),
        ("serve m --port", ["--port"]),
        ("serve m --port 65536", ["--port", "65536", "65535"]),
        ("serve m --replicas 0", ["--replicas", "'0'", "such as 0:1"]),
        ("serve m --replicas two", ["--replicas", "'two'"]),
        ("serve m --max-context=-1", ["--max-context", "'-1'"]),
        ("serve m --quantize int4", ["--quantize", "'int4'", "int8"]),
        ("serve m --device tpu", ["--device", "'tpu'", "cpu"]),
        ("serve m --name a/b", ["--name", "'a/b'"]),
        ("serve m --runtime onyx", ["--runtime: ", "'onnx'"]),
        ("serve m --runtime vllm --kv-blocks 8", ["--kv-blocks: ", "the runtime is vllm"]),
        ("serve m --runtime command", ["--command: ", "missing"]),
        ("serve m --url http://127.0.0.1:1", ["--url: ", "runtime remote"]),
        ("serve m --runtime remote --url http://127.0.0.1:1 --key-env UNSET", ["UNSET is not set"]),
        ("serve m --probe-body {}", ["--probe-body: ", "--probe is missing"]),
        ("serve m --independent-rows yes", ["--independent-rows: ", "'yes'", "true"]),
        ("serve m --device tpu", ["--device: ", "'tpu'", "auto, cpu or cuda"]),
        ("serve m --tensor-parallel 0", ["--tensor-parallel: ", "1 to 128"]),
        ("serve m --gpus 1.5", ["--gpus: ", "whole number", "share of one"]),
        ("serve m --gpus 1 --device cpu", ["--device: ", "resources.gpus is 1"]),
        ("serve m --env NAME", ["--env: ", "NAME=VALUE"]),
        ("serve m --replicas 4:2", ["--replicas", "'2'", "from 4"]),
        ("node --name a", ["--config", "troupe node --help"]),
        ("check", ["FILE"]),
        ("serve m --prefill 1", ["--prefill: ", "add --decode 1"]),
        ("serve m --decode 1:2", ["--decode: ", "add --prefill 1"]),
        ("serve m --replicas 2 --prefill 1 --decode 1", ["--prefill: ", "--replicas is given"]),
        ("serve m --prefill many --decode 1", ["--prefill: ", "'many'", "0 to 256"]),
        ("serve m --prefill 1 --decode 3:2", ["--decode: ", "from 3"]),
    ],
)
def test_wrong_usage(arguments, words):
    assert_refused(run_troupe(*arguments.split()), WRONG_USAGE, *words)


def test_model_flags_reach_the_replica(serve):
    flags = "--name chat --max-context 100 --kv-blocks 7 --quantize int8 --device cpu"
    server = serve(tiny_model("llama"), *flags.split())
    (replica,) = server.replicas()
    assert (replica["id"], replica["max_context"], replica["kv_blocks"]) == ("chat-0", 100, 7)
    assert "int8" in replica["numerics_id"]
    for name in ("chat", str(tiny_model("llama"))):
        request = {"model": name, "prompt": "a", "max_tokens": 1}
        assert server.post("/v1/completions", request).json()["model"] == "chat"


def test_a_folder_may_be_relative_and_oddly_named(serve, model, tmp_path):
    folder = model.rename(tmp_path / "my modèle; $HOME")
    server = serve(".", cwd=folder, env={"TROUPE_CACHE_DIR": tmp_path})
    assert server.name == "my-mod-le-HOME"


def test_threads_follow_the_affinity(serve):
    core = min(os.sched_getaffinity(0))
    server = serve(tiny_model("llama"), preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert server.replicas()[0]["threads"] == 1


def test_no_socket_takes_the_place_of_a_closed_standard_stream(serve):
    server = serve(tiny_model("llama"), preexec_fn=lambda: (os.close(0), os.close(2)))
    for stream in (0, 2):
        assert Path(f"/proc/{server.process.pid}/fd/{stream}").readlink() == Path(os.devnull)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        result = try_to_serve(tiny_model("llama"), "--port", port)
    assert_refused(result, FAILED, f"127.0.0.1:{port}", "in use")


def test_a_missing_model(tmp_path):
    assert_refused(try_to_serve(tmp_path / "nothing"), FAILED, tmp_path / "nothing")
    assert_refused(try_to_serve("nobody/nothing"), FAILED, "nobody/nothing")


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_missing_or_truncated_file(model, file):
    path = model / file
    variables = {"TROUPE_CACHE_DIR": model.parent}
    os.truncate(path, path.stat().st_size // 2)
    assert_refused(try_to_serve(model, env=variables), FAILED, file)
    path.unlink()
    assert_refused(try_to_serve(model, env=variables), FAILED, path.suffix)


def write_sparse_llama(folder, least_bytes):
    """Its weights are a hole in the file, which takes no disk."""
    config = json.loads((folder / "config.json").read_text())
    hidden, inner = 8192, 32768
    layer = {
        "input_layernorm": [hidden],
        "post_attention_layernorm": [hidden],
        **{f"self_attn.{name}_proj": [hidden, hidden] for name in "qkvo"},
        "mlp.gate_proj": [inner, hidden],
        "mlp.up_proj": [inner, hidden],
        "mlp.down_proj": [hidden, inner],
    }
    layers = least_bytes // (2 * sum(map(math.prod, layer.values()))) + 1
    shapes = {"embed_tokens": [config["vocab_size"], hidden], "norm": [hidden]}
    for index in range(layers):
        shapes |= {f"layers.{index}.{name}": shape for name, shape in layer.items()}

    tensors, end = {}, 0
    for name, shape in shapes.items():
        span = [end, end := end + 2 * math.prod(shape)]
        tensors[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": span}
    header = json.dumps(tensors).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(folder / "model.safetensors", 8 + len(header) + end)
    config |= {
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": 64,
        "num_key_value_heads": 64,
    }
    (folder / "config.json").write_text(json.dumps(config))


def test_a_model_larger_than_memory(model):
    write_sparse_llama(model, psutil.virtual_memory().total)
    result = try_to_serve(model)
    assert_refused(result, FAILED, "not enough memory")
    needed, available = re.search(r"need (\d+) MiB.* (\d+) MiB are", result.stderr).groups()
    assert int(needed) > int(available) > 0


def test_a_context_larger_than_the_models():
    result = try_to_serve(tiny_model("llama"), "--max-context", 5000, "--replicas", 2)
    assert_refused(result, FAILED, 5000, 4096)


def test_only_a_node_starts_a_worker():
    assert_refused(run_troupe("worker"), FAILED, "troupe serve")
