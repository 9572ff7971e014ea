"""Limits, guarantees, the ledger and `why`, on two real ingresses."""

import contextlib
import hashlib
import json
import math
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from api import COMPLETIONS, completion
from cluster import Cluster, tiny_endpoint
from harness import bearer, run_troupe, wait_until
from operator_client import Operator

TENANTS = {
    "narrow": {"endpoints": ["chat"]},
    "few": {"limits": {"requests": 2}},
    "clumsy": {"limits": {"requests": 2}},
    "spread": {"limits": {"requests": 12}},
    "lopsided": {"limits": {"requests": 12}},
    "wordy": {"limits": {"tokens": 300}},
    "frugal": {"limits": {"model_units": 0.001}},
    "sold": {"provisioned": {"chat": 50}},
    "barely": {"provisioned": {"chat": 0.001}},
    "billed": {},
    "leaver": {},
    "traced": {},
    "unlucky": {},
    "survivor": {"limits": {"requests": 4}},
}


@pytest.fixture(scope="module")
def cluster():
    """Each test has tenants of its own."""
    tenants = [
        {"name": name, "key_sha256": hashlib.sha256(f"{name}-key".encode()).hexdigest()} | terms
        for name, terms in TENANTS.items()
    ]
    endpoints = [
        tiny_endpoint(targets={"first_token": "100s", "tokens_per_second": 0.1}),
        tiny_endpoint(name="other", env={"TROUPE_WORKER_FAULTS": "slow_step_ms=5"}),
    ]
    nodes = {"a": {"controller": True}, "b": {"labels": {"role": "door"}}}
    for endpoint in endpoints:
        endpoint["node_labels"] = nodes["a"]["labels"] = {"role": "work"}
    with Cluster(nodes, endpoints, tenants) as running:
        for node in running.start():
            wait_until(lambda node=node: is_calibrated(node), "chat is calibrated")
        yield running


def is_calibrated(node):
    return any(each["endpoint"] == "chat" and each["calibrated"] for each in node.list("capacity"))


def key_of(tenant):
    return bearer(f"{tenant}-key")


def ask(node, tenant, headers=None, **fields):
    body = completion(**{"model": "chat"} | fields)
    return node.post(COMPLETIONS, body, key_of(tenant) | (headers or {}))


def usage(node, tenant):
    return node.list(f"usage?tenant={tenant}")["total"]


def why(node, reply):
    return node.list(f"requests/{reply.headers['x-request-id']}")


def shell(node, command):
    return run_troupe("shell", "--url", node.url, "-c", command, input="")


def limit_message(reply):
    error = reply.json()["error"]
    assert (reply.status, error["code"]) == (429, "rate_limit_exceeded")
    milliseconds = int(reply.headers["retry-after-ms"])
    assert int(reply.headers["retry-after"]) == math.ceil(milliseconds / 1000) > 0
    return error["message"]


def admitted_of(node, tenant):
    """Sends until the limit itself is in the way, and not just this ingress's lease."""
    admitted = 0

    def is_at_limit():
        nonlocal admitted
        reply = ask(node, tenant, max_tokens=1)
        admitted += reply.status == 200
        return reply.status != 200 and "none is left" in limit_message(reply)

    wait_until(is_at_limit, f"{tenant} is at its limit")
    return admitted


def most_admitted(tenant, since):
    """A burst, the rate for that time, and one request for the other ingress."""
    limit = TENANTS[tenant]["limits"]["requests"]
    return limit * (1 + (time.monotonic() - since) / 60) + 1


def test_a_tenant_sees_and_uses_only_its_endpoints(cluster):
    node, key = cluster["b"], key_of("narrow")
    assert [each["id"] for each in node.get("/v1/models", key).json()["data"]] == ["chat"]
    assert len(node.get("/v1/models", key_of("billed")).json()["data"]) == 2
    for refused in (
        ask(node, "narrow", model="other"),
        node.get("/v1/models/other", key),
        node.post("/tokenize", {"model": "other", "prompt": "a"}, key),
        node.post("/detokenize", {"model": "other", "tokens": [5]}, key),
    ):
        assert (refused.status, refused.json()["error"]["code"]) == (403, "forbidden")
    unknown = ask(node, "narrow", model="nope")
    assert unknown.status == 404
    assert b"'chat'" in unknown.body
    assert b"other" not in unknown.body
    # Both endpoints have this model, and it has only one of them.
    for model in (None, str(cluster.endpoints[0]["model"])):
        assert ask(node, "narrow", model=model).json()["model"] == "chat"


def test_a_limit_is_named_and_comes_before_tokenizing(cluster):
    node = cluster["a"]
    with node.stream(COMPLETIONS, completion(model="chat"), key_of("few")) as stream:
        assert stream.headers["x-ratelimit-limit-requests"] == "2"
        assert stream.headers["x-ratelimit-remaining-requests"] == "1"
        assert re.fullmatch(r"[\d.]+s", stream.headers["x-ratelimit-reset-requests"])
        assert list(stream)[-1] == "[DONE]"
    admitted_of(node, "few")
    too_long = ask(node, "few", prompt="x" * 5000)
    assert "limit of 2 requests a minute" in limit_message(too_long)
    assert too_long.headers["x-ratelimit-remaining-requests"] == "0"
    assert node.post("/tokenize", {"model": "chat", "prompt": "a"}, key_of("few")).status == 429
    record = why(cluster["b"], too_long)
    assert (record["outcome"], record["charged"]["input_tokens"]) == ("limited", 0)
    assert "2 requests" in record["detail"]
    assert usage(node, "few")["availability"] == 1


def test_tokens_and_units_are_owed_after_a_request_larger_than_the_limit(cluster):
    a, b = cluster
    assert ask(a, "wordy", prompt=[5] * 3000).status == 200
    refused = ask(a, "wordy")
    assert "limit of 300 tokens a minute" in limit_message(refused)
    assert int(refused.headers["retry-after"]) > 60
    assert ask(b, "frugal", prompt=[6] * 3000).status == 200
    assert "model units a minute" in limit_message(ask(b, "frugal"))


def test_a_burst_through_two_ingresses_stays_within_one_limit(cluster):
    began = time.monotonic()
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda node: ask(node, "spread"), [*cluster] * 30))
    served = sum(reply.status == 200 for reply in replies)
    assert usage(cluster["a"], "spread")["limited"] == len(replies) - served
    served += sum(admitted_of(node, "spread") for node in cluster)
    assert served <= most_admitted("spread", began)


def test_one_ingress_of_two_has_the_whole_limit(cluster):
    began = time.monotonic()
    served = admitted_of(cluster["b"], "lopsided")
    assert served >= 12
    assert served + admitted_of(cluster["a"], "lopsided") <= most_admitted("lopsided", began)


def test_requests_are_guaranteed_up_to_the_provisioned_rate(cluster):
    a, b = cluster
    for node in (a, b, a, b):
        assert why(a, ask(node, "sold"))["class"] == "guaranteed"
    assert why(a, ask(a, "sold", model="other"))["class"] == "best_effort"
    assert why(a, ask(a, "barely", prompt=[6] * 3000))["class"] == "guaranteed"
    assert why(a, ask(a, "barely"))["class"] == "best_effort"
    wait_until(lambda: why(b, ask(b, "barely"))["class"] == "best_effort", "b knows of the debt")
    row = b.list("usage?tenant=sold&endpoint=chat")["total"]
    assert row["guaranteed_requests"] == 4
    assert row["guaranteed_units"] == pytest.approx(row["model_units"])


def test_the_ledger_has_what_the_replies_said_from_either_ingress(cluster):
    a, b = cluster
    replies = [ask(node, "billed", prompt=[7] * 200, n=2) for node in (a, b, b)]
    assert ask(a, "billed", n=0).status == 400
    said = [reply.json()["usage"] for reply in replies]
    total = usage(a, "billed")
    assert total == pytest.approx(usage(b, "billed"))
    assert (total["requests"], total["completed"], total["invalid"]) == (4, 3, 1)
    assert (total["met_targets"], total["availability"]) == (3, 1)
    assert total["input_tokens"] == sum(each["prompt_tokens"] for each in said)
    assert total["output_tokens"] == sum(each["completion_tokens"] for each in said)
    cached = sum(each["prompt_tokens_details"]["cached_tokens"] for each in said)
    assert total["cached_tokens"] == cached > 0
    charges = [why(a, reply)["charged"]["model_units"] for reply in replies]
    assert total["model_units"] == pytest.approx(sum(charges))
    assert charges[0] > charges[1] > 0

    rows = b.list("usage?tenant=billed&group_by=minute&since=1h")["rows"]
    assert all(re.fullmatch(r"20.*:00Z", row["time"]) and "tenant" not in row for row in rows)
    assert sum(row["requests"] for row in rows) == 4
    assert b.list("usage?until=1h")["rows"] == []
    assert "2026-03-14" in Operator(a).refusal(400, "GET", "usage?since=noon")["message"]
    table = shell(b, "usage billed --endpoint chat").stdout
    assert re.fullmatch(r"TENANT .*\nbilled +chat +3 +0 +0 +0 +600 .* 100.00%\n", table)

    metrics = b.get("/metrics").body.decode()
    labels = 'class="best_effort",endpoint="chat"'
    for series in (
        f'troupe_requests_total{{{labels},outcome="completed"}}',
        f'troupe_target_requests_total{{{labels},result="met"}}',
        f'troupe_model_units_total{{{labels},phase="decode"}}',
    ):
        assert float(re.search(re.escape(series) + r" (\S+)", metrics)[1]) > 0
    assert "billed" not in metrics


def test_a_stream_that_is_left_is_charged_for_what_it_used(cluster):
    node = cluster["b"]
    body = completion(model="other", prompt=[5] * 10, max_tokens=4000)
    with node.stream(COMPLETIONS, body, key_of("leaver")) as stream:
        next(stream)
        assert why(node, stream)["outcome"] == "running"
    wait_until(lambda: usage(node, "leaver")["cancelled"], "the request is cancelled")
    record = why(node, stream)
    assert record["predicted"]["output_tokens"] == 4000
    assert 0 < record["charged"]["output_tokens"] < 4000
    assert usage(node, "leaver")["output_tokens"] == record["charged"]["output_tokens"]


def test_a_failover_charges_nothing_twice(cluster):
    node = cluster["b"]
    body = completion(model="other", prompt=[5] * 100, max_tokens=150)
    with node.stream(COMPLETIONS, body, key_of("unlucky")) as stream:
        next(stream)
        node.workers()[1].kill()
        assert list(stream)[-1] == "[DONE]"
    total = usage(node, "unlucky")
    assert (total["requests"], total["input_tokens"], total["output_tokens"]) == (1, 100, 150)
    assert why(node, stream)["decisions"][-1]["attempt"] > 1


def test_why_finds_a_request_by_each_of_its_ids_and_keeps_no_secret(cluster):
    a, b = cluster
    own_id = "job/7 ?#%41"
    headers = {"x-request-id": own_id, "x-troupe-session": "secret-session"}
    first = ask(a, "traced", headers).json()["id"]
    # Each node knows the time of day only to the millisecond.
    began = a.list(f"requests/{first}")["unix_ms"]
    wait_until(lambda: time.time() * 1000 > began + 5, "the next request is clearly later")
    second = ask(b, "traced", headers, prompt="secret-prompt").json()["id"]
    record = a.list(f"requests/{second}")
    assert (record["node"], record["tenant"], record["endpoint"]) == ("b", "traced", "chat")
    assert (record["outcome"], record["met_targets"]) == ("completed", True)
    assert record["has_session"]
    assert record["targets"] == {"first_token_seconds": 100, "token_seconds": 10}
    assert record["decisions"][0]["replicas"][0]["replica"] == "chat-0"
    assert not re.search("secret|traced-key", json.dumps(record))
    by_own_id = json.loads(shell(a, f"why '{own_id}' --json").stdout)
    assert by_own_id == record | {"earlier": [first.removeprefix("cmpl-")]}
    assert re.search(r"(?s)completed.*within the target.*chat-0", shell(a, f"why {first}").stdout)

    assert why(a, ask(b, "traced", prompt_cache_key="k" * 5000))["has_session"]
    assert not why(a, ask(b, "traced"))["has_session"]
    assert "secret" not in json.dumps(why(a, ask(b, "traced", n="secret")))
    assert "nope" in Operator(a).refusal(404, "GET", "requests/nope")["message"]


def saved_requests(file, tenant):
    with contextlib.closing(sqlite3.connect(file)) as ledger:
        query = "SELECT total(completed) FROM usage WHERE tenant = ?"
        return ledger.execute(query, [tenant]).fetchone()[0]


def test_a_killed_ingress_is_missed_and_comes_back_with_its_usage_and_its_debts(cluster):
    a, b = cluster
    began = time.monotonic()
    served = admitted_of(b, "survivor")
    ledger = cluster.folder / "state/b/usage.sqlite"
    wait_until(lambda: ledger.exists() and saved_requests(ledger, "survivor") == served, "it saves")
    b.kill()
    partial = a.list("usage?tenant=survivor")
    assert (partial["complete"], partial["missing"][0]["node"]) == (False, "b")
    assert "node b is missing" in shell(a, "usage").stderr

    cluster.start("b")
    wait_until(lambda: a.list("usage")["complete"], "b answers again")
    assert usage(a, "survivor")["completed"] == served
    served += admitted_of(a, "survivor")
    assert served <= most_admitted("survivor", began)

    assert ask(b, "billed", model="other").status == 200
    before = usage(b, "billed")
    assert ask(b, "billed", model="other").status == 200
    b.process.terminate()
    assert b.wait_exit() == 0
    cluster.start("b")
    wait_until(lambda: a.list("usage")["complete"], "b answers again")
    assert usage(a, "billed")["completed"] == before["completed"] + 1


def test_prompts_that_prove_too_long_count_as_requests(cluster):
    replies = [ask(cluster["a"], "clumsy", prompt="word " * 20000) for _ in range(3)]
    assert [each.status for each in replies] == [400, 400, 429]
