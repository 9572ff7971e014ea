"""What `troupe check` makes of a file."""

import hashlib
import re
from pathlib import Path

import pytest
from harness import run_troupe

ROOT = Path(__file__).resolve().parents[2]
NODE = """[[nodes]]
name = "a"
address = "127.0.0.1:7400"
http = "127.0.0.1:8000"
controller = true
"""
# With these, the next line is line 8.
ENDPOINT = NODE + '[[endpoints]]\nmodel = "owner/model"\n'
TENANT = NODE + '[[tenants]]\nname = "search"\n'
HASH = hashlib.sha256(b"secret").hexdigest()
KEYED = TENANT + f'key_sha256 = "{HASH}"\n'
SELLER = KEYED + 'provisioned = { chat = 250 }\n[[endpoints]]\nmodel = "owner/chat"\n'


def node(name, address, more=""):
    return f'[[nodes]]\nname = "{name}"\naddress = "{address}"\n{more}\n'


def controller(name, address):
    return node(name, address, "controller = true")


@pytest.fixture
def check(tmp_path):
    def run(content, env=None):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / "c.toml").write_bytes(data)
        return run_troupe("check", "c.toml", cwd=tmp_path, env=env)

    return run


@pytest.mark.parametrize("name", ["one-machine.toml", "three-machines.toml"])
def test_the_examples_are_valid(name):
    result = run_troupe("check", ROOT / "config" / name)
    assert result.returncode == 0, result.stderr
    assert "3 nodes" in result.stdout


def test_the_manual_starts_with_a_valid_file(check):
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/config.md").read_text(), re.DOTALL)
    assert "endpoint chat: 2 replicas" in check(example[1]).stdout


MISTAKES = [
    ("", "c.toml: nodes: there is no node"),
    (NODE.replace("controller", "controler"), ":5: nodes.controler: .*mean 'controller'"),
    (NODE.replace("address", "adress"), ":3: nodes.adress: .*mean 'address'"),
    (NODE.replace("[[nodes]]", "[[node]]"), ":1: node: .*mean 'nodes'"),
    (NODE.replace("[[nodes]]", "[nodes]"), r":1: nodes: .*\[\[nodes\]\]"),
    (NODE.replace('name = "a"\n', ""), ":1: nodes.name: it is missing"),
    (NODE.replace("true", '"true"'), ":5: nodes.controller: .*without quotes"),
    (NODE.replace("true", "false"), ":5: nodes.controller: no node is a controller"),
    (NODE.replace("true", "True"), ":5: controller: not valid TOML.*lower case"),
    (NODE.replace('"a"', "\u201ca\u201d"), ":2: name: .*curly quotes"),
    (NODE.replace('"a"', '"../a"'), ":2: nodes.name: '../a' cannot be a name"),
    (NODE.replace(":7400", ""), ":3: nodes.address: .*HOST:PORT"),
    (NODE.replace(":7400", ":74000"), ":3: nodes.address: the port '74000'"),
    (NODE.replace("127.0.0.1:7400", "0.0.0.0:7400"), ":3: nodes.address: .*listen"),
    (NODE.replace("127.0.0.1:8000", "http://localhost:8000"), ":4: nodes.http: .*URL"),
    (NODE.replace("127.0.0.1:8000", "localhost:7400"), ":4: nodes.http: .*taken.*line 3"),
    (NODE.replace("127.0.0.1:8000", "0.0.0.0:8000"), ":4: nodes.http: .*needs keys"),
    (NODE.replace("127.0.0.1:7400", "127.example.com:7400"), ":3: nodes.address: .*mutual TLS"),
    (NODE + 'listen = "[::]:7400"', ":6: nodes.listen: .*mutual TLS"),
    (f"```toml\n{NODE}```", ":1: not valid TOML.*backticks"),
    (NODE + 'name = "b"', ":6: name: not valid TOML.*each key once"),
    (NODE + "insecure = true", r":6: nodes.insecure: .*under \[cluster\]"),
    (NODE + "colour = 1", ":6: nodes.colour: unknown key; the keys here are name, address"),
    (NODE + '"a\\n\\u001b" = 1', r":6: nodes.a\?\?: unknown key"),
    (NODE + "memory = 16", ":6: nodes.memory: '16' .*4GiB"),
    (NODE + "gpus = [1, 1]", ":6: nodes.gpus: GPU 1 is listed twice"),
    (NODE + "gpus = 'all'", ":6: nodes.gpus: it is a string"),
    *(
        (NODE + f"transfer_ports = {ports}", ':6: nodes.transfer_ports: .*write it as "7500-7599"')
        for ports in ('"0-9"', '"1-65536"', '"7500-"', '"7500..7599"', "[1, 2, 3]", "{ from = 1 }")
    ),
    (NODE + "transfer_ports = [7500, 7.5]", ":6: nodes.transfer_ports: .*not a range of ports"),
    (NODE + "transfer_ports = 7500-7599", ":6: transfer_ports: not valid TOML.*quotes"),
    (NODE + 'transfer_ports = "7599-7500"', ':6: nodes.transfer_ports: .*as in "7500-7599"'),
    (NODE + 'transfer_ports = "7900-8000"', ":6: nodes.transfer_ports: .*8000.*http.*line 4"),
    (
        NODE + "transfer_ports = [7410, 7419]\n" + node("b", "127.0.0.1:7410"),
        ":6: nodes.transfer_ports: .*taken by the address of node 'b'",
    ),
    (NODE + node("A", "127.0.0.1:7410"), ":7: nodes.name: 'a' is taken by line 2"),
    (NODE + node("b", "127.0.0.1:7400"), ":8: nodes.address: .*node 'a'"),
    (NODE + controller("b", "127.0.0.1:7410"), ":9: nodes.controller: 2 nodes .*1, 3 or 5"),
    (
        NODE + controller("b", "127.0.0.1:7402") + controller("c", "127.0.0.1:7420"),
        ":8: nodes.address: .*taken by the etcd of node 'a'",
    ),
    (NODE + '[cluster]\ndefault_endpoint = "x"', ":7: cluster.default_endpoint: .*no endpoint"),
    (NODE + '[cluster]\nhttps = { key = "k" }', ":7: cluster.https.certificate: it is missing"),
    (NODE + '[cluster]\netcd_urls = ["http://192.0.2.9:2379"]', ":7: cluster.etcd_urls: .*TLS"),
    (ENDPOINT + "replicas = { min = 0 }", ":8: endpoints.replicas: .*such as 0:1"),
    (ENDPOINT + "replicas = 2\nconcurrency = 8", ":9: endpoints.concurrency: replicas is given"),
    (ENDPOINT + "concurrency_target = 0", ":8: endpoints.concurrency_target: .*from 1"),
    (ENDPOINT + 'scale_down_after = "soon"', ":8: endpoints.scale_down_after: 'soon'"),
    (ENDPOINT + "traffic = 101", ":8: endpoints.traffic: .*0 to 100"),
    (NODE + "[cluster]\nmachines = { command = [] }", ":7: cluster.machines.command: it is empty"),
    (ENDPOINT + "replicas = { min = 3, max = 2 }", ":8: endpoints.replicas: min .*above max"),
    (ENDPOINT + "prefill = 1", ":8: endpoints.prefill: decode is missing.*add decode = 1"),
    (ENDPOINT + "decode = 2", ":8: endpoints.decode: prefill is missing.*add prefill = 1"),
    (ENDPOINT + "prefill = 1\ndecoder = 2", ":9: endpoints.decoder: .*mean 'decode'"),
    (ENDPOINT + "prefill = 1\ndecode = 0", ":9: endpoints.decode: .*'0' would serve nothing"),
    (ENDPOINT + "prefill = true\ndecode = 1", ":8: endpoints.prefill: .*number or a range"),
    (ENDPOINT + "prefill = { max = 0 }\ndecode = 1", ":8: endpoints.prefill: min .*above max"),
    (
        ENDPOINT + "replicas = 3\nprefill = 1\ndecode = 2",
        ":9: endpoints.prefill: replicas is given",
    ),
    (ENDPOINT + "min_replicas = 2", ":8: endpoints.min_replicas: .*mean 'replicas'"),
    (ENDPOINT + "max-context = 99", ":8: endpoints.max-context: .*mean 'max_context'"),
    (ENDPOINT + "resources = { gpus = 1.5 }", ":8: endpoints.resources.gpus: .*whole number"),
    (ENDPOINT + '[[endpoints]]\nmodel = "other/model"', ":8: endpoints.name: 'model' is taken"),
    (ENDPOINT + "tensor_parallel = 0", ":8: endpoints.tensor_parallel: .*from 1 to 128"),
    (
        ENDPOINT + "tensor_parallel = 2\nresources.gpus = 4",
        ":8: endpoints.tensor_parallel: it is 2, but",
    ),
    (
        ENDPOINT + "tensor_parallel = 2\nruntime = 'onnx'",
        ":8: endpoints.tensor_parallel: it is for runtime troupe",
    ),
    (ENDPOINT + "device = 'cuda'\nresources.gpus = 0", ":8: endpoints.device: it is cuda, but"),
    (ENDPOINT + 'runtime = "onyx"', ":8: endpoints.runtime: .*mean 'onnx'"),
    (ENDPOINT + 'runtime = "onnx"\nkv_blocks = 8', ":9: endpoints.kv_blocks: .*runtime is onnx"),
    (ENDPOINT + 'runtime = "remote"', ":6: endpoints.url: it is missing"),
    (TENANT, ":6: tenants: it has no key"),
    (TENANT + 'key_sha256 = "hunter2"', ":8: tenants.key_sha256: .*sha256sum"),
    (TENANT + 'key_env = "sk-hunter2"', ":8: tenants.key_env: .*environment variable"),
    (TENANT + 'key = "hunter2"', ":8: tenants.key: .*mean 'key_env'"),
    (TENANT + f'key_env = "K"\nkey_sha256 = "{HASH}"', ":8: tenants.key_env: .*one of the two"),
    (TENANT + 'key_env = "K"\nprovisioned = { a = 1 }', ":9: tenants.provisioned.a: .*no endpoint"),
    *(
        (KEYED + line, f":9: tenants.{error}")
        for line, error in [
            ('endpoints = "chat"', "endpoints: .*must be a list"),
            ('endpoints = ["*"]', "endpoints: .*without brackets"),
            ("limits = { request = 5 }", "limits.request: .*mean 'requests'"),
            ("limits = { requests = 0 }", "limits.requests: .*leave the key out"),
            ("limits = { tokens = 1.5 }", "limits.tokens: .*not a whole number"),
            ("limits = { model_units = nan }", "limits.model_units: 'nan' is not a number"),
            ('provisioned = { a = "5" }', "provisioned.a: .*without quotes"),
            ("provisioned = { a = -1 }", "provisioned.a: '-1' is not a number from 0"),
            ("provisioned = { Qwen2.5 = 1 }", "provisioned.Qwen2: .*put quotes around"),
        ]
    ),
    (
        SELLER + "replicas = '1:2'",
        ":9: .* 250 model units .* 2 replicas gives 200; raise that to 3",
    ),
    (SELLER + "prefill = 4\ndecode = 2", ":9: .*maximum of 2 decode replicas"),
    (SELLER + "replicas = 3.5", ":12: endpoints.replicas"),
    (
        SELLER.replace("true", "true\ncpus = 4") + "replicas = 3\nresources.cpus = 2",
        ":10: .*cpus come to 4, which gives 200",
    ),
    (SELLER.replace("prov", "endpoints = []\nprov") + "replicas = 3", ":10: .*may not use"),
    (ENDPOINT + 'targets.first_token = "soon"', ":8: endpoints.targets.first_token: .*not a time"),
    (ENDPOINT + "targets.tokens_per_second = 0", ":8: endpoints.targets.tokens_per_second: '0'"),
    ((NODE + 'rack = "Zürich"').encode("latin-1"), ":6: .*save the file as UTF-8"),
    (NODE.encode("utf-16")[:-1], "c.toml: .*save it as UTF-8"),
]


@pytest.mark.parametrize(("content", "error"), MISTAKES, ids=[error for _, error in MISTAKES])
def test_one_mistake_makes_one_error(check, content, error):
    result = check(content)
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("c.toml:")
    assert re.search(error, line), line
    assert "hunter2" not in line


def test_terms_are_shown_and_doubtful_ones_warned_of(check):
    terms = 'endpoints = ["chat", "later"]\nlimits = { tokens = 1e6, model_units = 50 }\nprov'
    result = check(SELLER.replace("prov", terms) + "replicas = '1:3'")
    assert result.returncode == 0
    assert "no endpoint 'later'" in result.stderr
    assert "50 is below the 250 provisioned" in result.stderr
    assert "tenant search: may use chat, later; is limited to 1000000 tokens" in result.stdout


def test_all_errors_come_at_once_and_in_order(check):
    result = check(ENDPOINT + 'quantize = "int4"\ndevice = 1\n' + node("a", "127.0.0.1:8000"))
    assert re.findall(r"c\.toml:(\d+)", result.stderr) == ["8", "9", "11", "12"]


@pytest.mark.parametrize(
    "content",
    [
        NODE + node("b", "127.0.0.1:7401"),
        NODE + node("b", "127.0.0.2:7400") + node("c", "[::1]:7400"),
        NODE + controller("b", "127.0.0.1:7401") + '[cluster]\netcd_urls = ["http://[::1]:2379/"]',
        NODE.replace("127.0.0.1", "192.0.2.1") + "[cluster]\ninsecure = true",
    ],
)
def test_valid_layouts(check, content):
    result = check(content)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    "ports",
    ['"7500-7599"', '"7500 - 7599"', '"7500:7599"', "[7500, 7599]", "{ min = 7500, max = 7599 }"],
)
def test_nodes_may_share_transfer_ports_in_any_form(check, ports):
    line = f"transfer_ports = {ports}\n"
    result = check(NODE + line + node("b", "127.0.0.1:7410", line))
    assert result.stdout.count("transfers on 7500-7599") == 2, result.stderr


@pytest.mark.parametrize(
    ("counts", "summary"),
    [
        ("prefill = 1\ndecode = 2", "1 prefill and 2 decode replicas"),
        ('prefill = "0:2"\ndecode = { max = 4 }', "0 prefill and 1 decode replica of"),
        ("prefill.min = 2\n[endpoints.decode]\nmin = 3", "2 prefill and 3 decode replicas"),
    ],
)
def test_roles_are_counted_like_replicas(check, counts, summary):
    assert summary in check(ENDPOINT + counts).stdout


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_load_as_editors_save_them(check, encoding, line_end):
    text = NODE + 'rack = "Zürich 🏔"\n'
    assert "rack Zürich 🏔\n" in check(text.replace("\n", line_end).encode(encoding)).stdout
    assert ":7: " in check((text + "x = 1").replace("\n", line_end).encode(encoding)).stderr


@pytest.mark.parametrize(("name", "why"), [("absent", "No such file"), (".", "Is a directory")])
def test_what_is_no_file_is_refused(tmp_path, name, why):
    result = run_troupe("check", tmp_path / name)
    assert result.returncode == 2
    assert why in result.stderr


def test_paths_start_at_the_file(tmp_path):
    (tmp_path / "models/tiny").mkdir(parents=True)
    models = ["models/tiny", "./absent", "owner/name@refs/pr/1", "~/mine"]
    file = tmp_path / "c.toml"
    file.write_text(NODE + "".join(f'[[endpoints]]\nmodel = "{each}"\n' for each in models))
    result = run_troupe("check", file, cwd="/", env={"HOME": "/home/someone"})
    assert f"state in {tmp_path}/state," in result.stdout
    assert re.findall(r"replica of (.*)", result.stdout) == [
        f"{tmp_path}/models/tiny",
        f"{tmp_path}/absent",
        "owner/name@refs/pr/1",
        "/home/someone/mine",
    ]
    assert f"{tmp_path}/absent is not on this machine" in result.stderr


def test_a_key_variable_is_hashed_or_warned_of(check):
    text = TENANT + f'key_env = "K"\n[[tenants]]\nname = "ads"\nkey_sha256 = "{HASH.upper()}"'
    unset = check(text, {"K": None})
    assert unset.returncode == 0
    assert unset.stderr.startswith("warning: c.toml:8: tenants.key_env: K is not set")
    assert "tenant 'search' has the same key" in check(text, {"K": "secret"}).stderr
