"""`troupe shell` as scripts use it, against real nodes."""

import json
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from cluster import Cluster, free_ports, tiny_endpoint, toml_table
from harness import (
    ADMIN_TOKEN,
    BUILD,
    TROUPE,
    bearer,
    environment,
    run_troupe,
    tiny_model,
    wait_until,
)


def shell(node, command, *flags, **options):
    return run_troupe("shell", "--url", node.url, *flags, "-c", command, input="", **options)


def output(node, command, *flags, **options):
    result = shell(node, command, *flags, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def value(node, command):
    return json.loads(output(node, command, "--json"))


def names(node, what):
    return [entry["name"] for entry in node.list(what)]


@pytest.fixture(scope="module")
def cluster():
    """Tests leave it as they found it."""
    with Cluster({"a": {"controller": True}, "b": {"rack": "東京"}}, [tiny_endpoint()]) as running:
        running.start()["b"].wait_for_replicas(1)
        yield running


@pytest.fixture
def node(cluster):
    """Not the leader."""
    return cluster["b"]


@pytest.fixture
def lone_node():
    with Cluster({"a": {"controller": True}}) as running:
        yield running.start()["a"].wait_for_leader()


def test_lists_are_tables_or_the_json_of_the_api(node):
    [replica] = node.wait_for_replicas(1)
    header, row = (line.split() for line in output(node, "replicas chat").splitlines())
    cells = dict(zip(header, row, strict=True))
    assert (cells["REPLICA"], cells["PID"]) == (replica["id"], str(replica["pid"]))
    assert re.search(r"^a +up +leader ", output(node, "nodes"), re.MULTILINE)
    assert re.search(r"^chat +ready +1/1 ", output(node, "endpoints"), re.MULTILINE)
    assert re.search(r"^leader +a in term ", output(node, "status"), re.MULTILINE)
    assert str(replica["pid"]) in output(node, f"workers --node {replica['node']}")
    assert "\x1b" not in output(node, "top")
    for what in ["nodes", "workers", "tree", "tenants", "tokens"]:
        assert value(node, what) == node.list(what)
    assert value(node, "top").keys() == {"cluster", "nodes", "endpoints", "replicas", "events"}


def test_the_tree_has_each_actor_under_its_parent(node):
    title, *rows = output(node, "tree b").splitlines()
    paths, ancestors = [], []
    for row in rows:
        stems, name = re.match(r"([│ ]*)[├└]─ (\S+)", row).groups()
        ancestors[len(stems) // 3 :] = [name]
        paths.append("/".join(ancestors))
    assert title == "b"
    assert sorted(paths) == sorted(
        each["path"] for each in node.list("tree") if each["node"] == "b"
    )


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("ndoes", 2, "did you mean 'nodes'?"),
        ("nodes; tpo", 2, "did you mean 'top'?"),
        ("token", 2, "token add, token delete"),
        ("drain a --froce", 2, "did you mean '--force'?"),
        ("drain a --force=no", 2, "--force takes no value"),
        ("drain a --timeout soon", 2, "--timeout"),
        ("events --limit", 2, "--limit needs a value"),
        ("scale chat", 2, "REPLICAS is missing; usage: scale ENDPOINT REPLICAS"),
        ("scale chat -1", 2, "replicas: "),
        ("scale chat 3:2", 2, "replicas"),
        ("delete chat chat", 2, "one word too many"),
        ("delete ''", 2, "ENDPOINT is empty"),
        ("delete 'chat", 2, "not closed"),
        ("deploy model --set replicsa=2", 2, "replicas"),
        ("token add ops boss", 2, "role"),
        ("apply missing.toml", 2, "missing.toml"),
        ("restore missing", 2, "does not exist"),
        ("delete chta", 1, "there is no endpoint 'chta'; did you mean 'chat'?"),
        ("delete ../nodes/b", 1, "there is no endpoint"),
        ("restart b ingres", 1, "did you mean 'ingress'?"),
        ("chat nobody hello", 1, "nobody"),
        ("forget b", 1, "down"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(node, command, code, message):
    version = node.list("cluster")["version"]
    result = shell(node, command)
    assert (result.returncode, result.stdout) == (code, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert node.list("cluster")["version"] == version


def test_the_manual_and_the_help_have_the_same_commands_and_flags():
    overview = run_troupe("shell", "-c", "help").stdout
    commands = re.findall(r"^  ([a-z]+(?: [a-z]+)?) ", overview, re.MULTILINE)
    manual = (BUILD.parent / "docs" / "shell.md").read_text()
    assert {"nodes", "drain", "token add"} <= set(commands)
    assert [name for name in commands if f"`{name}" not in manual] == []
    pages = run_troupe("shell", "-c", ";".join(f"help {name}" for name in commands)).stdout
    pages += run_troupe("shell", "--help").stdout
    assert [flag for flag in re.findall(r"--[a-z-]+", pages) if flag not in manual] == []


def test_piped_lines_run_until_the_first_failure(node):
    script = "\ufeff# as saved on Windows\r\n\r\nstatus # ours\r\n'show' \"chat\"\nshow x\nstatus"
    result = run_troupe("shell", "--json", input=script, env={"TROUPE_URL": node.url + "/v1/"})
    assert result.returncode == 1
    assert [json.loads(line)["name"] for line in result.stdout.splitlines()] == ["test", "chat"]


def test_output_that_cannot_be_written_is_a_failure(node):
    with Path("/dev/full").open("wb") as full:
        arguments = [TROUPE, "shell", "--url", node.url, "-c", "nodes"]
        assert subprocess.call(arguments, env=environment(), stdout=full) == 1


def test_an_endpoints_life(node):
    model = tiny_model("llama").resolve()
    created = output(
        node,
        "deploy llama --name life --max-context 64 --set env.PIN=4711; wait life",
        cwd=model.parent,
    )
    assert created.startswith("+ endpoint life\n")
    assert f"    env.PIN: <hidden>\n    max_context: 64\n    model: {model}\n" in created
    assert created.endswith("life is ready\n")
    assert "4711" not in output(node, "show life")

    output(node, "scale life 2:3; wait life")
    first, second = (each["pid"] for each in value(node, "replicas life"))
    changed = output(node, f"deploy {model} --name life --set max_context=; wait life")
    assert "(its workers will be replaced)\n    max_context: 64 → (not set)\n" in changed
    settings = value(node, "show life")
    assert (settings["replicas"], settings["env"]) == ({"min": 2, "max": 3}, {"PIN": "4711"})

    before = node.wait_for_replicas(2, "life", lambda each: each["pid"] not in (first, second))
    output(node, f"restart {before[0]['id']}")
    after = node.wait_for_replicas(2, "life", lambda each: each["pid"] != before[0]["pid"])
    assert before[1]["pid"] in [each["pid"] for each in after]
    output(node, "restart life; wait life")
    assert all(each["revision"] > before[0]["revision"] for each in value(node, "replicas life"))

    output(node, "delete life")
    assert names(node, "endpoints") == ["chat"]
    node.wait_for_replicas(0, "life")


def test_waiting_says_what_is_in_the_way(node):
    output(node, f"deploy {tiny_model('llama')} --name picky --set node_labels.disk=ssd")
    result = shell(node, "wait picky --timeout 1")
    _, row, reason = output(node, "replicas picky").splitlines()
    output(node, "delete picky")
    assert row.split()[:2] == ["picky-0", "pending"]
    assert reason.startswith("    ")
    assert reason.strip() in result.stderr
    node.wait_for_replicas(0, "picky")
    assert result.returncode == 1
    assert "after 1 s, picky is unavailable, with 0 of 1 ready" in result.stderr


def test_restarting_an_actor_shows_in_the_tree(node):
    output(node, "restart a router_shard")
    wait_until(
        lambda: re.search(r"router_shard +1 restart", output(node, "tree a")), "it is counted"
    )


def test_a_drain_reports_its_steps_and_spares_the_last_replica(node):
    [replica] = node.wait_for_replicas(1)
    source = replica["node"]
    target = "b" if source == "a" else "a"
    drained = shell(node, f"drain {source}")
    assert drained.stdout.endswith(f"node {source} is drained\n")
    assert [each["node"] for each in node.replicas()] == [target]

    refused = shell(node, f"drain {target}")
    assert refused.returncode == 1
    assert "chat" in refused.stderr
    output(node, f"drain {target} --force")
    assert node.list("workers") == []
    assert "chat is ready" in output(node, "undrain a; undrain b; wait chat")


def test_apply_shows_the_difference_and_deletes_only_when_told(lone_node, tmp_path):
    file = tmp_path / "my endpoints.toml"
    output(lone_node, f"deploy {tiny_model('llama')} --name old; tenant add kept")
    file.write_text(toml_table("[[endpoints]]", tiny_endpoint(name="new")))

    preview = output(lone_node, f"apply '{file}' --prune --dry-run").splitlines()
    assert sorted(line for line in preview if line[0] in "+-~") == [
        "+ endpoint new",
        "- endpoint old",
    ]
    assert names(lone_node, "endpoints") == ["old"]
    output(lone_node, f"apply '{file}'")
    assert names(lone_node, "endpoints") == ["new", "old"]
    assert value(lone_node, f"apply '{file}'")["changes"] == []
    output(lone_node, f"apply '{file}' --prune")
    assert (names(lone_node, "endpoints"), names(lone_node, "tenants")) == (["new"], ["kept"])

    file.write_text('[[endpoints]]\nname = "x"\nmodel = "m"\nreplicsa = 1\ndevice = 3\n')
    refused = shell(lone_node, f"apply '{file}'")
    assert refused.returncode == 2
    assert re.findall(r"toml:(\d):", refused.stderr) == ["4", "5"]


def test_restore_goes_back_to_a_backup(lone_node, tmp_path):
    file = tmp_path / "backup"
    output(lone_node, f"tenant add first; backup {file}; tenant delete first; tenant add second")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "- tenant second" in output(lone_node, f"restore {file} --dry-run")
    assert names(lone_node, "tenants") == ["second"]
    assert "+ tenant first" in output(lone_node, f"restore {file}")
    assert names(lone_node, "tenants") == ["first"]


def test_secrets_are_printed_alone_and_work_until_revoked(lone_node):
    def status_with(key):
        return lone_node.get("/v1/models", bearer(key)).status

    key = output(lone_node, "tenant add search").strip()
    assert (status_with(key), status_with("another")) == (200, 401)
    assert shell(lone_node, "tenant add search").returncode == 1
    assert "TROUPE_API_KEY" in shell(lone_node, "chat any hello").stderr
    output(lone_node, "tenant rekey search --key-env KEY", env={"KEY": "another"})
    assert (status_with(key), status_with("another")) == (401, 200)

    reader = {"TROUPE_ADMIN_TOKEN": output(lone_node, "token add viewer read").strip()}
    assert "viewer (role read)" in output(lone_node, "status", env=reader)
    assert shell(lone_node, "tenant delete search", env=reader).returncode == 1
    output(lone_node, "token delete viewer")
    assert "refuses the token" in shell(lone_node, "status", env=reader).stderr


def test_following_events_outlasts_a_restart_of_the_node(lone_node, tmp_path):
    log = tmp_path / "events"

    def tenants_seen():
        events = [json.loads(line) for line in log.read_text().split("\n")[:-1]]
        return [each["subject"] for each in events if each["subject"].startswith("tenant-")]

    output(lone_node, "tenant add tenant-1")
    arguments = [TROUPE, "shell", "--url", lone_node.url, "--json", "-c", "events -f"]
    with log.open("wb") as file:
        follower = subprocess.Popen(arguments, env=environment(), stdout=file)
    try:
        wait_until(tenants_seen, "the past is shown")
        output(lone_node, "tenant add tenant-2")
        wait_until(lambda: "tenant-2" in tenants_seen(), "the present is shown")
        lone_node.kill()
        lone_node.start().wait_ready().change("PUT", "tenants/tenant-3", {})
        wait_until(lambda: "tenant-3" in tenants_seen(), "it has found its place again")
        follower.send_signal(signal.SIGINT)
        assert follower.wait() == 0
    finally:
        follower.kill()
    assert tenants_seen() == ["tenant-1", "tenant-2", "tenant-3"]
    assert [each["subject"] for each in value(lone_node, "events --subject tenant-3")] == [
        "tenant-3"
    ]


def test_chat_sends_the_turns_so_far(node):
    def answer(*turns):
        roles = ["system", "user", "assistant", "user"]
        messages = [
            {"role": role, "content": text} for role, text in zip(roles, turns, strict=False)
        ]
        body = {"model": "chat", "messages": messages, "max_tokens": 6, "temperature": 0}
        return node.post("/v1/chat/completions", body).json()

    script = (
        "chat chat --system Hm --max-tokens 6 --temperature 0\nHi\nMore\n/clear\nHi\n/exit\nstatus"
    )
    result = run_troupe("shell", "--url", node.url, "--json", input=script)
    first, second, third, status = map(json.loads, result.stdout.splitlines())
    expected = answer("Hm", "Hi", first["content"], "More")
    assert first["content"] == answer("Hm", "Hi")["choices"][0]["message"]["content"]
    assert second["content"] == expected["choices"][0]["message"]["content"]
    assert second["usage"]["prompt_tokens"] == expected["usage"]["prompt_tokens"]
    assert (third["content"], status["name"]) == (first["content"], "test")


def test_it_finds_the_token_and_the_port_for_models_by_itself():
    admin = f"127.0.0.1:{free_ports()}"
    nodes = {"a": {"controller": True, "admin_http": admin}}
    with Cluster(nodes, [tiny_endpoint()], env={"TROUPE_ADMIN_TOKEN": None}) as cluster:
        cluster.start()
        command = "wait chat; chat chat --max-tokens 2 --json hello"
        result = run_troupe("shell", "--url", admin, "-c", command, env=cluster.env)
        assert json.loads(result.stdout.splitlines()[1])["replica"].startswith("chat-")
    gone = run_troupe("shell", "--url", admin, "-c", "nodes")
    assert gone.returncode == 1
    assert f"no answer from http://{admin}" in gone.stderr
    assert ADMIN_TOKEN not in gone.stderr


def test_https_with_a_private_authority_needs_its_certificate(tmp_path):
    files = {"certificate": tmp_path / "ingress.pem", "key": tmp_path / "ingress.key"}
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=a"
    request += " -addext subjectAltName=IP:127.0.0.1 -out ingress.pem -keyout ingress.key"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    with Cluster({"a": {"controller": True}}, https=files) as cluster:
        node = cluster["a"].start()
        node.url = node.url.replace("http:", "https:")
        trusting = ["status", "--ca", files["certificate"]]
        wait_until(lambda: shell(node, *trusting).returncode == 0, "it answers")
        assert output(node, "nodes", env={"SSL_CERT_FILE": files["certificate"]})
        refused = shell(node, "status")
        assert refused.returncode == 1
        assert "--ca" in refused.stderr
