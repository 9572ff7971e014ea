"""Drives the model resolver, as a program of its own, against a hub on loopback."""

import contextlib
import fcntl
import json
import os
import pty
import random
import socket
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hub_server import Hub, Site, blob_hash
from onnx import TensorProto, helper

RESOLVER = Path(__file__).resolve().parents[3] / "build" / "resolve_model"
NAME = "acme/small"
WEIGHTS = random.Random(1).randbytes(300_000)
TEXT_FILES = {
    "config.json": b'{"model_type": "llama"}',
    "generation_config.json": b'{"eos_token_id": 2}',
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
}
MODEL = TEXT_FILES | {"model.safetensors": WEIGHTS}
WEIGHTS_HASH = blob_hash("model.safetensors", WEIGHTS)


class User:
    """Someone with an empty home folder, whose only hub is the test's."""

    def __init__(self, home, endpoint):
        self.home = home
        self.cache = home / ".cache/huggingface/hub"
        self.repository = self.cache / "models--acme--small"
        self.partial = self.repository / "blobs" / f"{WEIGHTS_HASH}.incomplete"
        self.environment = {"HOME": str(home), "HF_ENDPOINT": endpoint}

    def start(self, model=NAME, stderr=subprocess.PIPE, **variables):
        return subprocess.Popen(
            [RESOLVER, model],
            env=self.environment | {name: str(value) for name, value in variables.items()},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )

    def resolve(self, model=NAME, **variables):
        """Returns the model's folder. `self.adapter` and `self.log` have the rest."""
        process = self.start(model, **variables)
        output, self.log = process.communicate(timeout=60)
        assert process.returncode == 0, self.log
        folder, *adapter = map(Path, output.splitlines())
        self.adapter = adapter[0] if adapter else None
        return folder

    def refusal(self, model=NAME, **variables):
        """Returns the one line that is not progress."""
        process = self.start(model, **variables)
        output, log = process.communicate(timeout=60)
        assert (process.returncode, output) == (1, "")
        progress = ("download", "retrying", "verifying", "waiting")
        [line] = [line for line in log.splitlines() if not line.startswith(progress)]
        return line

    def run_python_client(self, call, **variables):
        """In a process of its own, since the library reads its settings on import."""
        program = f"import huggingface_hub; print(huggingface_hub.{call})"
        # It would otherwise report to the real hub's telemetry.
        environment = self.environment | {"HF_HUB_DISABLE_TELEMETRY": "1"} | variables
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, env=environment, text=True).strip()


@pytest.fixture
def hub():
    hub = Hub()
    hub.publish(NAME, MODEL | {"pytorch_model.bin": b"pickle", "README.md": b"# Small"})
    with hub.site, hub.cdn:
        yield hub


@pytest.fixture
def user(hub, tmp_path):
    return User(tmp_path, hub.site.url)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def ranges_asked(hub):
    return [each.headers.get("Range") for each in hub.cdn.requests if each.method == "GET"]


def hang_up_after(count):
    def fault(http, content):
        http.reply(200, content[:count], length=len(content))
        http.close_connection = True

    return fault


def send_damaged(http, content):
    http.reply(200, content[::-1])


def adapter_of(base, **fields):
    config = json.dumps({"base_model_name_or_path": base, **fields}).encode()
    return {"adapter_config.json": config, "adapter_model.safetensors": b"low rank"}


def sharded(shards, names):
    index = {"weight_map": {f"tensor.{number}": name for number, name in enumerate(names)}}
    return TEXT_FILES | shards | {"model.safetensors.index.json": json.dumps(index).encode()}


def test_only_the_files_that_serving_needs_are_downloaded(user):
    assert contents(user.resolve()) == MODEL
    assert "downloaded acme/small/model.safetensors (300.0 kB)" in user.log
    assert "\r" not in user.log


def test_a_cached_model_costs_no_request(hub, user):
    folder = user.resolve()
    hub.forget_requests()
    assert user.resolve() == folder
    assert (hub.site.requests, user.log) == ([], "")


def test_huggingface_hub_uses_what_troupe_downloaded(hub, user):
    folder = user.resolve()
    offline = f"hf_hub_download('{NAME}', 'model.safetensors', local_files_only=True)"
    assert user.run_python_client(offline) == str(folder / "model.safetensors")
    assert user.run_python_client("scan_cache_dir().warnings") == "[]"
    hub.forget_requests()
    assert user.run_python_client(f"snapshot_download('{NAME}')") == str(folder)
    fetched = {each.path.rsplit("/", 1)[1] for each in hub.downloads() if "/resolve/" in each.path}
    assert fetched == {"pytorch_model.bin", "README.md"}


def test_troupe_uses_what_huggingface_hub_downloaded(hub, user):
    folder = user.run_python_client(f"snapshot_download('{NAME}')")
    hub.forget_requests()
    assert user.resolve() == Path(folder)
    assert hub.site.requests == []


def forget_absent_files(user):
    """Older clients leave no record of what a repository lacks."""
    (user.repository / ".no_exist").rename(user.home / "forgotten")


def test_a_cache_with_all_that_matters_needs_no_record_of_absent_files(hub, user):
    folder = user.resolve()
    forget_absent_files(user)
    hub.forget_requests()
    assert user.resolve() == folder
    assert hub.site.requests == []


@pytest.mark.parametrize("lacking", ["chat_template.jinja", "generation_config.json"])
def test_a_cached_model_is_completed_if_the_hub_answers(hub, user, closed_port, lacking):
    files = MODEL | {"tokenizer_config.json": b"{}", "chat_template.jinja": b"{{ messages }}"}
    hub.publish(NAME, files)
    folder = user.resolve()
    (folder / lacking).unlink()
    assert user.resolve(HF_ENDPOINT=closed_port) == folder
    assert user.log.startswith("using the cached acme/small: cannot fetch")
    assert contents(user.resolve()) == files


@pytest.mark.parametrize(
    ("variable", "value", "cache"),
    [
        ("HF_HOME", "elsewhere", "elsewhere/hub"),
        ("HF_HOME", "~/with tilde", "with tilde/hub"),
        ("HF_HOME", "", ".cache/huggingface/hub"),
        ("HF_HUB_CACHE", "models", "models"),
        ("XDG_CACHE_HOME", "caches", "caches/huggingface/hub"),
    ],
)
def test_the_cache_is_where_the_environment_says(user, variable, value, cache):
    assert user.resolve(**{variable: value}).parents[2] == user.home / cache


def test_offline_sends_nothing(hub, user):
    assert "unset HF_HUB_OFFLINE" in user.refusal(HF_HUB_OFFLINE=1)
    assert hub.site.requests == []
    folder = user.resolve(HF_HUB_OFFLINE=0)
    hub.forget_requests()
    assert user.resolve(f"{NAME}@main", HF_HUB_OFFLINE="True") == folder
    assert hub.site.requests == []


def test_a_gated_model_takes_a_token_which_only_the_hub_sees(hub, user):
    hub.publish("acme/gated", MODEL, token="hf_secret")
    assert "acme/gated is gated" in user.refusal("acme/gated")
    line = user.refusal("acme/gated", HF_TOKEN="hf_wrong")
    assert "the present token has no access" in line
    assert "hf_wrong" not in line
    assert contents(user.resolve("acme/gated", HF_TOKEN="hf_secret")) == MODEL
    assert [each.headers.get("Authorization") for each in hub.cdn.requests] == [None]


def test_the_token_of_a_login_is_used(hub, user):
    hub.publish("acme/gated", MODEL, token="hf_secret")
    (user.home / "token").write_text("hf_secret\n")
    assert contents(user.resolve("acme/gated", HF_HOME=user.home)) == MODEL


def test_a_proxy_is_used_unless_the_host_is_exempt(hub, user, closed_port):
    with Site(
        lambda http: (hub.answer if "acme" in http.path else hub.answer_as_cdn)(http)
    ) as proxy:
        assert contents(user.resolve(HF_ENDPOINT=closed_port, http_proxy=proxy.url)) == MODEL
        assert proxy.requests[0].path.startswith(f"{closed_port}/{NAME}/")
        assert hub.site.requests == hub.cdn.requests == []
        proxy.requests.clear()
        user.resolve(HF_HOME="other", http_proxy=proxy.url, NO_PROXY="127.0.0.1,localhost")
        assert proxy.requests == []


def test_a_proxy_may_be_named_in_capitals(hub, user, closed_port):
    with Site(hub.answer) as proxy:
        user.resolve(HF_ENDPOINT=closed_port, HTTP_PROXY=proxy.url, NO_PROXY="localhost")
        assert proxy.requests[0].path.startswith(f"{closed_port}/{NAME}/")


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_when_named(hub, user, variable):
    pem = user.home / "hub.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with Site(hub.answer, tls) as secure:
        assert "set SSL_CERT_FILE" in user.refusal(HF_ENDPOINT=secure.url)
        assert contents(user.resolve(HF_ENDPOINT=secure.url, **{variable: pem})) == MODEL


def test_a_broken_connection_resumes_where_it_broke(hub, user):
    hub.cdn_faults = [hang_up_after(100_000), lambda http, _: http.reply(503)]
    assert contents(user.resolve()) == MODEL
    assert ranges_asked(hub) == [None, "bytes=100000-", "bytes=100000-"]
    assert "retrying" in user.log


def test_a_server_that_ignores_ranges_is_read_from_the_start(hub, user):
    hub.cdn_faults = [hang_up_after(100_000), lambda http, content: http.reply(200, content)]
    assert contents(user.resolve()) == MODEL
    assert len(ranges_asked(hub)) == 2


def test_a_killed_download_shows_progress_and_is_resumed(hub, user):
    released = threading.Event()

    def stall(http, content):
        hang_up_after(150_000)(http, content)
        released.wait(60)

    hub.cdn_faults = [stall]
    screen, terminal = pty.openpty()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, screen)
        cleanup.callback(released.set)
        process = cleanup.enter_context(user.start(stderr=terminal))
        cleanup.callback(process.kill)
        os.close(terminal)
        shown = b""
        while b"\rdownloading model.safetensors: 50% of 300.0 kB" not in shown:
            shown += os.read(screen, 4096)
    assert "wholly cached" in user.refusal(HF_HUB_OFFLINE=1)
    assert contents(user.resolve()) == MODEL
    assert ranges_asked(hub) == [None, "bytes=150000-"]


@pytest.mark.parametrize("size", [1000, len(WEIGHTS), len(WEIGHTS) + 1])
def test_a_damaged_partial_file_is_downloaded_afresh(user, size):
    user.partial.parent.mkdir(parents=True)
    user.partial.write_bytes(bytes(size))
    assert contents(user.resolve()) == MODEL


def test_damaged_bytes_never_enter_the_cache(hub, user):
    hub.cdn_faults = [send_damaged] * 2
    assert "model.safetensors arrived damaged" in user.refusal()
    assert list(user.repository.glob(f"blobs/{WEIGHTS_HASH}*")) == []
    hub.cdn_faults = [send_damaged]
    assert contents(user.resolve()) == MODEL


def test_a_file_that_stays_truncated_is_refused_and_kept_for_later(hub, user):
    hub.cdn_faults = [lambda http, content: http.reply(200, content[:1000])] * 6
    assert "sent only 1000 of the 300000 bytes of model.safetensors" in user.refusal()
    assert user.partial.stat().st_size == 1000


def test_a_file_longer_than_announced_is_refused(hub, user):
    hub.cdn_faults = [lambda http, content: http.reply(200, content + b"more")]
    assert "more than the 300000 bytes" in user.refusal()


def test_a_model_too_large_for_the_disk_is_refused_before_any_download(hub, user):
    def exaggerate(http):
        if not http.path.endswith("/model.safetensors"):
            return hub.answer(http)
        commit = hub.repositories[NAME].refs["main"]
        headers = {"X-Repo-Commit": commit, "ETag": WEIGHTS_HASH}
        return http.reply(200, headers=headers, length=10**18)

    hub.site.answer = exaggerate
    assert "the download needs 1000000000.00 GB" in user.refusal()
    assert hub.downloads() == []


def test_a_second_downloader_waits_for_the_first(hub, user):
    lock = user.cache / ".locks/models--acme--small" / f"{WEIGHTS_HASH}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        process = user.start()
        assert any("waiting for another process" in line for line in process.stderr)
        user.partial.with_suffix("").write_bytes(WEIGHTS)
    folder, _ = process.communicate(timeout=60)
    assert contents(Path(folder.strip())) == MODEL
    assert hub.cdn.requests == []


def test_every_shard_is_downloaded(hub, user):
    shards = {"model-1-of-2.safetensors": b"one", "model-2-of-2.safetensors": b"two"}
    files = sharded(shards, [*shards, *shards])
    hub.publish(NAME, files | {"consolidated.safetensors": b"unwanted"})
    folder = user.resolve()
    assert contents(folder) == files
    (folder / "model-2-of-2.safetensors").resolve().unlink()
    assert contents(user.resolve()) == files


def test_a_revision_is_a_branch_a_tag_or_a_commit(hub, user):
    newer = MODEL | {"model.safetensors": b"newer"}
    commit = hub.publish(NAME, newer, ref="refs/pr/1")
    assert contents(user.resolve(f"{NAME}@refs/pr/1")) == newer
    assert contents(user.resolve()) == MODEL
    hub.forget_requests()
    assert contents(user.resolve(f"{NAME}@{commit}")) == newer
    assert hub.site.requests == []


def test_only_a_named_branch_is_updated(hub, user, closed_port):
    user.resolve()
    newer = MODEL | {"model.safetensors": b"newer"}
    hub.publish(NAME, newer)
    assert contents(user.resolve()) == MODEL
    assert contents(user.resolve(f"{NAME}@main", HF_ENDPOINT=closed_port)) == MODEL
    hub.cdn_faults = [send_damaged] * 2
    assert "damaged" in user.refusal(f"{NAME}@main")
    assert contents(user.resolve()) == MODEL
    assert contents(user.resolve(f"{NAME}@main")) == newer
    assert contents(user.resolve()) == newer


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


def test_a_wrong_endpoint_gets_one_line(user, closed_port):
    assert "check the network" in user.refusal(HF_ENDPOINT=closed_port)
    assert "HF_ENDPOINT is 'mirror'" in user.refusal(HF_ENDPOINT="mirror")
    with Site(lambda http: http.reply(200, b"<html>Please log in")) as portal:
        assert "lead to a Hugging Face hub" in user.refusal(HF_ENDPOINT=portal.url)


def test_a_cache_that_cannot_be_written_gets_one_line(user):
    (user.home / "file").touch()
    assert "HF_HOME moves the cache" in user.refusal(HF_HOME="file")
