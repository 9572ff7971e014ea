"""Tenants' keys and terms, prices and sold capacity, through the real shell."""

import hashlib
import json
import re

import pytest
from cluster import Cluster, tiny_endpoint, toml_table
from harness import bearer, run_troupe, wait_until

FILE_KEY = "the-key-in-the-file"
TENANT = {"name": "search", "key_sha256": hashlib.sha256(FILE_KEY.encode()).hexdigest()}


class Shell:
    def __init__(self, node):
        self.node = node

    def run(self, command, *flags):
        return run_troupe("shell", "--url", self.node.url, *flags, "-c", command, input="")

    def __call__(self, command, *flags):
        result = self.run(command, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def value(self, command):
        return json.loads(self(command, "--json"))

    def refusal(self, command, code=1):
        result = self.run(command)
        assert result.returncode == code, result.stdout + result.stderr
        return result.stderr

    def capacity(self):
        return self.value("capacity chat")[0]

    def accepts(self, *keys):
        return [self.node.get("/v1/models", bearer(key)).status == 200 for key in keys]


@pytest.fixture(scope="module")
def cluster():
    nodes = {"a": {"controller": True, "cpus": 1}, "b": {"cpus": 1}}
    endpoint = tiny_endpoint({"min": 1, "max": 3}, resources={"cpus": 1})
    with Cluster(nodes, [endpoint], [TENANT]) as running:
        node = running.start()["b"]
        wait_until(lambda: node.list("capacity")[0]["calibrated"], "the endpoint has prices")
        assert node.list("cluster")["version"] == node.list("endpoints")[0]["version"] == 1
        yield running


@pytest.fixture
def shell(cluster, tmp_path):
    """At the node that does not lead. Each test's changes are undone by a restore."""
    session = Shell(cluster["b"])
    session.node.wait_for_replicas(1)
    session(f"backup {tmp_path}/before")
    yield session
    session(f"restore {tmp_path}/before")


def test_keys_are_added_rotated_and_revoked(shell, cluster):
    first = shell("key add search ci")
    second = shell("key rotate search ci --grace 10m")
    assert shell.accepts(FILE_KEY, first, second) == [True, True, True]
    assert re.search(r"^ci +rotated +20\S+ \S+\nci +current", shell("keys search"), re.MULTILINE)
    shell("key revoke search ci --only-rotated")
    third = shell("key rotate search --grace 0")
    assert shell(f"apply {cluster.file} --prune") == "nothing to change"
    assert shell.accepts(FILE_KEY, first, second, third) == [False, False, True, True]

    fourth = shell("key rotate search ci --grace 1s")
    wait_until(lambda: shell.accepts(second) == [False], "the grace ends")
    shell("key revoke search default")
    assert shell.accepts(third, fourth) == [False, True]
    assert "not a time" in shell.refusal("key rotate search ci --grace soon", 2)
    assert "no key 'cj', only ci" in shell.refusal("key revoke search cj")

    shown = shell("tenants; keys search; events --limit 100", "--json")
    stored = shell.node.admin("GET", "backup").body
    for key in (first, second, third, fourth):
        assert key not in shown
        assert key.encode() not in stored
        assert hashlib.sha256(key.encode()).hexdigest() not in shown


def test_terms_outlast_what_does_not_mention_them(shell, cluster, tmp_path):
    [replica] = shell.node.wait_for_replicas(1)
    shell("tenant set search --endpoints chat,later --requests 600 --provision chat=12.5")
    shell("tenant set search --tokens 1000; tenant set search --model-units 50 --requests none")
    assert shell.accepts(FILE_KEY) == [True]
    assert re.search(r"search +1 +chat, later \(missing\) +1000 +50 +chat=12.5", shell("tenants"))
    before = shell.value("tenants")
    shell(f"tenant rekey search; apply {cluster.file} --prune")
    assert shell.value("tenants") == before

    file = tmp_path / "terms.toml"
    endpoint = cluster.endpoints[0] | {"targets": {"first_token": "1500ms"}}
    file.write_text(
        toml_table("[[endpoints]]", endpoint)
        + toml_table("[[tenants]]", TENANT | {"limits": {}, "endpoints": "*"})
    )
    difference = shell(f"apply {file} --dry-run")
    assert "targets.first_token: (not set) → 1.5s" in difference
    assert "limits.tokens: 1000 → (not set)" in difference
    assert "replaced" not in difference
    assert shell.value("tenants") == before
    shell(f"apply {file}")
    assert shell.value("tenants") == [before[0] | {"limits": {}, "endpoints": "*"}]
    details = shell("capacity chat")
    assert re.search(r"first token +1.5 s \(stated\)\nthen .* \(derived\)", details)
    assert shell.node.wait_for_replicas(1)[0]["pid"] == replica["pid"]


def test_sold_units_start_replicas_and_cannot_be_taken_away(shell):
    capacity = shell.capacity()
    assert (capacity["have"], capacity["sold"], capacity["replica_floor"]) == (100, 0, 1)
    assert capacity["input_tokens_per_second"] > capacity["output_tokens_per_second"] > 0
    assert "the hardware gives" in shell.refusal("tenant set search --provision chat=5000")

    key = shell("tenant add ads --provision chat=100")
    shell("tenant set search --provision chat=1; wait chat")
    assert shell.accepts(key) == [True]
    assert shell.capacity()["provisioned"] == {"ads": 100, "search": 1}
    assert {replica["node"] for replica in shell.node.replicas()} == {"a", "b"}
    assert "101 model units a minute sold (ads 100, search 1)" in shell.refusal("delete chat")


def test_prices_change_only_by_recalibration(shell, cluster, tmp_path):
    prices = shell.capacity()["prices"]
    shell("restart chat; wait chat")
    cluster["a"].kill()
    cluster["a"].start().wait_ready().change("PUT", "tenants/after-the-election", {})
    assert Shell(cluster["a"]).capacity()["prices"] == prices

    token = shell("token add pager operate")
    route = "/admin/v1/endpoints/chat/recalibrate"
    assert shell.node.request("POST", route, {}, bearer(token)).status == 403
    wait_until(
        lambda: any(each["measured"] for each in shell.capacity()["replicas"]), "it is timed"
    )
    assert "no measured replica 'chat-9'" in shell.refusal("recalibrate chat --replica chat-9")
    shell("recalibrate chat --rescale")
    event = wait_until(lambda: shell.value("events --kind endpoint_recalibrated"), "it is recorded")
    assert event[-1]["by"] == "admin"
    assert re.search("Before, .* Now, ", event[-1]["message"])
    shell(f"restore {tmp_path}/before")
    assert shell.capacity()["prices"] == prices
