"""Endpoints with separate prefill and decode replicas."""

import psutil
import pytest
from cluster import Cluster, tiny_endpoint, toml_table
from harness import tiny_model, wait_until
from operator_client import Operator
from test_cluster_faults import frozen, load_on, pids, slow_endpoint
from test_shell_scripts import output, shell
from transfers import wait_for_roles

SHORT = {"prompt": "the", "max_tokens": 4}


def split_endpoint(prefill, decode):
    return slow_endpoint(None, prefill=prefill, decode=decode)


def role_changes(server):
    return [event["message"] for event in Operator(server).get("events?kind=role_changed")]


def served_by(server):
    reply = server.post("/v1/completions", SHORT)
    assert reply.status == 200, reply.body
    return reply.headers["x-troupe-replica"]


@pytest.fixture(scope="module")
def split_node():
    """Tests leave it as they found it."""
    with Cluster({"a": {"controller": True}}, [split_endpoint(1, 1)]) as cluster:
        yield cluster.start()["a"]


@pytest.fixture
def pair():
    """A node of the test's own, with one prefill and one decode replica."""
    with Cluster({"a": {"controller": True}}, [split_endpoint(1, 1)]) as cluster:
        yield cluster.start()["a"]


def test_serve_is_ready_once_both_roles_are(serve):
    server = serve(tiny_model("llama"), "--prefill", "1:4", "--decode", "2")
    assert [(each["id"], each["role"], each["state"]) for each in server.replicas()] == [
        ("llama-0", "decode", "ready"),
        ("llama-1", "decode", "ready"),
        ("llama-2", "prefill", "ready"),
    ]
    assert "  llama-2: prefill, " in server.log()
    assert role_changes(server) == []
    assert served_by(server) in ("llama-0", "llama-1")


def test_decoders_serve_without_a_prefill_replica(serve):
    server = serve(tiny_model("llama"), "--prefill", "0:2", "--decode", "1")
    assert [each["role"] for each in server.replicas()] == ["decode"]
    assert served_by(server) == "llama-0"


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "words"),
    [
        ("PUT", "x", {"model": "m", "prefill": 1}, 400, "prefill: decode is missing"),
        ("PUT", "x", {"model": "m", "prefill": 1, "decode": 0}, 400, "decode: a maximum of '0'"),
        ("POST", "chat/scale", {"replicas": 3, "decode": 2}, 400, "replicas is given too"),
        ("POST", "chat/scale", {"prefill": -1}, 400, "prefill: '-1'"),
        ("POST", "chat/scale", {"decode": {"min": 3, "max": 2}}, 400, "decode: min (3) is above"),
        ("POST", "chat/scale", {"prefill": None}, 400, "'replicas' is required"),
        ("POST", "chat/scale", {"replicas": 3}, 409, "has prefill 1 and decode 1"),
    ],
)
def test_the_api_refuses_wrong_counts(split_node, method, route, body, status, words):
    refusal = Operator(split_node).refusal(status, method, f"endpoints/{route}", body)
    assert words in refusal["message"]


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("scale chat 3", 1, "say which of the two to scale"),
        ("scale chat 3 --prefill 1", 2, "not both"),
        ("scale chat --decode 0", 2, "decode: a maximum of '0'"),
        ("scale chat --prefill 2:1", 2, "prefill: '1'"),
        ("deploy m --prefill 1", 2, "decode is missing"),
        ("deploy m --name chat --replicas 2 --decode 1", 2, "replicas is given too"),
    ],
)
def test_the_shell_refuses_wrong_counts(split_node, command, code, words):
    result = shell(split_node, command)
    assert result.returncode == code
    assert words in result.stderr


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        ("--decode 2:3", ["decode: 1 → 2:3"]),
        ("--set prefill.max=4", ["prefill: 1 → 1:4"]),
        ("--replicas 2", ["decode: 1 → (not set)", "prefill: 1 → (not set)", "(not set) → 2"]),
        ("--set replicas=2", ["decode: 1 → (not set)", "prefill: 1 → (not set)", "(not set) → 2"]),
    ],
)
def test_deploy_shows_how_the_counts_differ(split_node, flags, lines):
    command = f"deploy {tiny_model('llama')} --name chat --dry-run {flags}"
    title, *fields, _ = output(split_node, command).splitlines()
    assert ("will be replaced" in title) == ("replicas" in flags)
    assert all(field.endswith(line) for field, line in zip(fields, lines, strict=True))


def test_scaling_a_role_restarts_nothing(pair):
    before = pids(wait_for_roles(pair, decode=1, prefill=1))
    said = output(pair, "scale chat --prefill 2; scale chat --decode 2:5; wait chat")
    assert "from prefill 2 and decode 1 to prefill 2 and decode 2:5" in said
    assert before.items() < pids(wait_for_roles(pair, decode=2, prefill=2)).items()
    output(pair, "scale chat --prefill 0 --decode 1")
    assert pids(wait_for_roles(pair, decode=1)).items() < before.items()
    assert role_changes(pair) == []


def test_an_endpoint_is_split_and_joined_under_load(tmp_path):
    file = tmp_path / "split.toml"
    file.write_text(toml_table("[[endpoints]]", split_endpoint(1, {"min": 2, "max": 3})))
    with Cluster({"a": {"controller": True}, "b": {}}, [slow_endpoint(2)]) as cluster:
        a, b = cluster.start()
        with load_on(a, b) as load:
            difference = output(b, f"apply {file}")
            assert "decode: (not set) → 2:3" in difference
            assert "replicas: 2 → (not set)" in difference
            wait_for_roles(a, decode=2, prefill=1)
            load.wait_for_each_client()
            assert "nothing to change" in output(b, f"apply {file}")
            output(b, f"deploy {tiny_model('llama')} --name chat --replicas 2")
            wait_for_roles(a, both=2)
            load.wait_for_each_client()


def test_a_split_survives_a_restart_and_a_restore(pair, tmp_path):
    output(pair, f"scale chat --decode 2; backup {tmp_path / 'backup'}")
    pair.kill()
    pair.start().wait_ready().wait_for_leader()
    wait_for_roles(pair, decode=2, prefill=1)
    assert "decode" in output(pair, "show chat")
    pair.change("PUT", "endpoints/chat", tiny_endpoint(model=str(tiny_model("llama"))))
    wait_for_roles(pair, both=1)
    output(pair, f"restore {tmp_path / 'backup'}")
    wait_for_roles(pair, decode=2, prefill=1)


def test_a_prefill_replica_stands_in_for_a_decoder_that_dies(pair):
    decoder, prefiller = wait_for_roles(pair, decode=1, prefill=1)
    with load_on(pair) as load:
        psutil.Process(decoder["pid"]).kill()
        wait_until(lambda: len(role_changes(pair)) == 2, "the role has changed, and changed back")
        load.wait_for_each_client()
    there, back = role_changes(pair)
    assert "chat-1 decodes too" in there
    # A first restart has no pause, so the failure may be over by the time that it is seen.
    assert there.endswith(("chat-0 on node a has failed", "chat-0 on node a is starting"))
    assert "chat-1 goes back to prefill only" in back
    assert wait_for_roles(pair, decode=1, prefill=1)[1]["pid"] == prefiller["pid"]


def test_a_prefill_replica_stands_in_for_a_decoder_that_freezes(pair):
    decoder, prefiller = wait_for_roles(pair, decode=1, prefill=1)
    with frozen(psutil.Process(decoder["pid"])):
        served_by(pair)
        wait_until(lambda: len(role_changes(pair)) == 2, "the role has changed, and changed back")
    assert wait_for_roles(pair, decode=1, prefill=1)[1]["pid"] == prefiller["pid"]


def test_a_rollout_replaces_both_roles_and_changes_none(pair):
    with load_on(pair) as load:
        pair.change("POST", "endpoints/chat/restart")
        pair.wait_for_replicas(2, where=lambda replica: replica["revision"] > 1)
        load.wait_for_each_client()
    wait_for_roles(pair, decode=1, prefill=1)
    assert role_changes(pair) == []


def test_roles_change_and_go_back_without_a_leader():
    nodes = {"a": {"controller": True, "cpus": 1}, "b": {"cpus": 1}, "c": {"cpus": 1}}
    with Cluster(nodes, [split_endpoint(2, 1)]) as cluster:
        a, b, _ = cluster.start()
        decoder, *prefillers = wait_for_roles(b, decode=1, prefill=2)
        assert [each["node"] for each in (decoder, *prefillers)] == ["a", "b", "c"]
        assert role_changes(a) == []
        with frozen(psutil.Process(a.process.pid)):
            assert pids(wait_for_roles(b, both=2)) == pids(prefillers)
            assert served_by(b) in pids(prefillers)
        assert pids(prefillers).items() < pids(wait_for_roles(b, decode=1, prefill=2)).items()
