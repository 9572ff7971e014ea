"""Predictions get what completions get: keys, limits, the ledger, retries and cancellation."""

import contextlib
import hashlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import classic_models
import psutil
import pytest
from cluster import Cluster, tiny_endpoint
from harness import bearer, freeze, run_troupe, wait_until

TENANTS = {
    "anyone": {},
    "narrow": {"endpoints": ["pair"]},
    "few": {"limits": {"requests": 2}},
    "rowdy": {"limits": {"tokens": 100}},
    "sold": {"provisioned": {"iris": 20}},
    "billed": {},
    "leaver": {},
    "survivor": {},
}


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    return classic_models.classifier(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module")
def cluster(iris):
    """The replicas are on `work`, so that requests to `door` cross a link."""
    tenants = [
        {"name": name, "key_sha256": hashlib.sha256(f"{name}-key".encode()).hexdigest()} | terms
        for name, terms in TENANTS.items()
    ]
    labels = {"role": "work"}
    endpoints = [
        {"name": "iris", "model": iris.path, "node_labels": labels},
        {"name": "pair", "model": iris.path, "node_labels": labels, "replicas": 2},
        tiny_endpoint(node_labels=labels),
    ]
    nodes = {"work": {"controller": True, "labels": labels}, "door": {}}
    with Cluster(nodes, endpoints, tenants) as running:
        for node in running.start():
            wait_until(lambda node=node: capacity(node)["calibrated"], "iris is calibrated")
        yield running


def capacity(node):
    return next(each for each in node.list("capacity") if each["endpoint"] == "iris")


def key_of(tenant):
    return bearer(f"{tenant}-key")


def path_of(endpoint):
    return f"/serving-endpoints/{endpoint}/invocations"


def body_of(rows):
    return {"inputs": rows.tolist()}


def predict(node, rows, tenant="anyone", endpoint="iris"):
    return node.post(path_of(endpoint), body_of(rows), key_of(tenant))


def labels_in(reply):
    assert reply.status == 200, reply.body
    return reply.json()["predictions"]["label"]


def usage(node, tenant):
    return node.list(f"usage?tenant={tenant}")["total"]


def why(node, request_id):
    return node.list(f"requests/{request_id}")


def is_placed(node, request_id):
    reply = node.admin("GET", f"requests/{request_id}")
    return reply.status == 200 and reply.json()["decisions"]


@contextlib.contextmanager
def frozen(replicas):
    workers = [psutil.Process(replica["pid"]) for replica in replicas]
    for worker in workers:
        freeze(worker.pid)
    try:
        yield workers
    finally:
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("name", ["work", "door"])
def test_concurrent_clients_each_get_their_own_rows(cluster, iris, name):
    parts = [iris.rows[start : start + 1 + start % 60] for start in range(150)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda rows: predict(cluster[name], rows), parts))
    for rows, reply in zip(parts, replies, strict=True):
        assert labels_in(reply) == iris.estimator.predict(rows).tolist()
        assert reply.headers["x-troupe-replica"].startswith("iris")
    assert len({reply.headers["x-request-id"] for reply in replies}) == len(parts)


def test_invocations_goes_to_the_first_endpoint_if_the_key_may(cluster, iris):
    node, body = cluster["door"], body_of(iris.rows[:1])
    assert node.get("/ping").status == 200
    reply = node.post("/invocations", body, key_of("anyone"))
    assert labels_in(reply) == [0]
    assert reply.headers["x-troupe-replica"].startswith("iris")
    refusal = node.post("/invocations", body, key_of("narrow"))
    assert refusal.status == 403
    assert b"iris" not in refusal.body


def test_refusals_are_worded_in_the_protocol_of_their_route(cluster):
    node = cluster["door"]
    for endpoint, key, status in [
        ("iris", {}, 401),
        ("iris", key_of("narrow"), 403),
        ("absent", key_of("anyone"), 404),
        ("iris", key_of("anyone"), 400),
    ]:
        scoring = node.post(path_of(endpoint), {}, key)
        assert (scoring.status, set(scoring.json())) == (status, {"error_code", "message"})
        inference = node.post(f"/v2/models/{endpoint}/infer", {}, key)
        assert (inference.status, type(inference.json()["error"])) == (status, str)


@pytest.mark.parametrize(
    ("path", "body", "way_out"),
    [
        (
            "/v1/completions",
            {"model": "iris", "prompt": "a"},
            "/serving-endpoints/iris/invocations",
        ),
        ("/v1/embeddings", {"model": "iris", "input": "a"}, "/v2/models/iris/infer"),
        ("/tokenize", {"model": "iris", "prompt": "a"}, "/v2/models/iris/infer"),
        ("/v1/rerank", {"model": "chat", "query": "a", "documents": ["b"]}, "/v1/completions"),
        ("/serving-endpoints/chat/invocations", {"inputs": [[1]]}, "/v1/chat/completions"),
        ("/v2/models/chat/infer", {"inputs": []}, "/v1/chat/completions"),
    ],
)
def test_a_route_of_another_kind_names_the_right_ones(cluster, path, body, way_out):
    reply = cluster["door"].post(path, body, key_of("anyone"))
    assert reply.status == 400
    assert way_out in reply.body.decode()


def test_health_needs_no_key_and_metadata_does(cluster):
    node = cluster["door"]
    for path in [
        "health/live",
        "health/ready",
        "models/iris/ready",
        "models/iris/versions/1/ready",
    ]:
        assert node.get(f"/v2/{path}").status == 200
    unknown = node.get("/v2/models/absent/ready")
    assert (unknown.status, b"iris" in unknown.body) == (404, False)
    assert node.get("/v2/models/iris").status == 401
    assert node.get("/v2/models/iris/versions/2", key_of("anyone")).status == 404
    assert node.get("/v2/models/iris", key_of("anyone")).json()["inputs"][0]["name"] == "X"
    cards = node.get("/v1/models", key_of("narrow")).json()["data"]
    assert [(card["id"], card["max_model_len"]) for card in cards] == [("pair", None)]


def test_a_tenant_at_its_limit_is_refused_before_its_body_is_read(cluster, iris):
    node = cluster["work"]
    first = wait_until(lambda: accepted(predict(node, iris.rows[:1], "few")), "it has a lease")
    assert first.headers["x-ratelimit-limit-requests"] == "2"
    wait_until(lambda: b"none is left" in predict(node, iris.rows[:1], "few").body, "it is used up")
    refusal = node.post(path_of("iris"), b"no JSON", key_of("few"))
    assert refusal.status == 429
    assert int(refusal.headers["retry-after"]) > 0


def accepted(reply):
    return reply if reply.status == 200 else None


def test_rows_count_against_a_limit_on_tokens(cluster, iris):
    node = cluster["work"]
    wait_until(lambda: accepted(predict(node, iris.rows, "rowdy")), "it has a lease")
    refusal = predict(node, iris.rows[:1], "rowdy")
    assert refusal.status == 429
    assert "100 tokens a minute" in refusal.json()["message"]


def test_the_ledger_charges_rows_at_the_price_that_capacity_gives(cluster, iris):
    node = cluster["door"]
    for count in [1, 20, 150]:
        assert len(labels_in(predict(node, iris.rows[:count], "billed"))) == count
    assert predict(node, iris.rows[:1, :3], "billed").status == 400
    total = wait_until(
        lambda: (found := usage(node, "billed"))["invalid"] and found, "all is booked"
    )
    assert (total["completed"], total["input_tokens"], total["output_tokens"]) == (3, 171, 0)
    terms = capacity(node)
    price = terms["prices"]["uncached_input"]
    charges = [max(count * price, terms["least_units"]) for count in [1, 20, 150]]
    assert total["model_units"] == pytest.approx(sum(charges))
    assert terms["rows_per_second"] == pytest.approx(terms["have"] / 60 / price)
    assert terms["output_tokens_per_second"] is None
    shown = run_troupe("shell", "--url", node.url, "-c", "capacity iris", input="").stdout
    assert "ROWS/S" in shown
    assert "1,000 rows" in shown


def test_why_explains_a_guaranteed_prediction(cluster, iris):
    node = cluster["work"]

    def guaranteed():
        record = why(node, predict(node, iris.rows[:5], "sold").headers["x-request-id"])
        return record if record["class"] == "guaranteed" else None

    record = wait_until(guaranteed, "its guarantee holds")
    assert (record["endpoint"], record["outcome"]) == ("iris", "completed")


@pytest.mark.parametrize("name", ["work", "door"])
def test_a_killed_replica_s_predictions_are_answered_by_another(cluster, iris, name):
    node = cluster[name]
    replicas = node.wait_for_replicas(2, "pair")
    before = usage(node, "survivor")["input_tokens"]
    ids = [f"{name}-{number}" for number in range(6)]
    with frozen(replicas) as workers:
        body = body_of(iris.rows[100:110])
        connections = [
            node.send("POST", path_of("pair"), body, key_of("survivor") | {"x-request-id": each})
            for each in ids
        ]
        wait_until(lambda: all(is_placed(node, each) for each in ids), "all are placed")
        chosen = why(node, ids[0])["decisions"][0]["replicas"][0]["replica"]
        victim = workers[[replica["id"] for replica in replicas].index(chosen)]
        victim.kill()
    for connection in connections:
        with contextlib.closing(connection):
            answer = json.load(connection.getresponse())
        assert answer["predictions"]["label"] == iris.estimator.predict(iris.rows[100:110]).tolist()
    assert why(node, ids[0])["decisions"][-1]["attempt"] > 1
    wait_until(lambda: usage(node, "survivor")["input_tokens"] == before + 60, "each counts once")
    node.wait_for_replicas(2, "pair", lambda replica: replica["pid"] != victim.pid)


def test_a_client_that_leaves_is_cancelled(cluster, iris):
    node = cluster["door"]
    with frozen(node.wait_for_replicas(1, "iris")):
        headers = key_of("leaver") | {"x-request-id": "leaving"}
        connection = node.send("POST", path_of("iris"), body_of(iris.rows), headers)
        wait_until(lambda: is_placed(node, "leaving"), "it is placed")
        connection.close()
        wait_until(lambda: why(node, "leaving")["outcome"] == "cancelled", "it is cancelled")
    node.wait_idle()
    assert labels_in(predict(node, iris.rows[:1])) == [0]
