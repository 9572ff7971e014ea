"""The admin API on one node."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import bearer, tiny_model, wait_until
from operator_client import Operator


@pytest.fixture
def admin(serve):
    return Operator(serve(tiny_model("llama")))


def parked(**fields):
    """An endpoint that no node suits, so that it starts no worker."""
    return {"model": str(tiny_model("llama")), "node_labels": {"zone": "none"}} | fields


def complete(server, headers=None, **fields):
    request = {"model": "llama", "prompt": [5, 6, 7] * 30, "max_tokens": 1} | fields
    return server.post("/v1/completions", request, headers)


def summary(outcome):
    return [(each["kind"], each["name"], each["action"]) for each in outcome["changes"]]


def test_reads_describe_the_node(tiny):
    admin = Operator(tiny)
    cluster = admin.get("cluster")
    assert (cluster["leader"], cluster["token"], cluster["role"]) == ("local", "admin", "admin")
    (node,) = admin.get("nodes")
    assert (node["name"], node["state"], node["leader"]) == ("local", "up", True)
    assert (node["pid"], node["replicas"], node["drain"]) == (tiny.process.pid, 1, "none")
    (endpoint,) = admin.get("endpoints")
    assert (endpoint["name"], endpoint["state"], endpoint["ready"]) == ("llama", "ready", 1)
    assert endpoint["settings"] == admin.get("endpoints/llama")
    (worker,) = admin.get("workers")
    assert (worker["replica"], worker["node"]) == ("llama-0", "local")
    assert tiny.workers()[0].ppid() == tiny.process.pid
    assert worker["pid"] == tiny.workers()[0].pid
    tree = {each["path"]: each for each in admin.get("tree")}
    assert tree["node/workers"]["strategy"] == "one-for-all"
    assert (tree["node/ingress"]["strategy"], tree["node/ingress"]["state"]) == (None, "running")
    placed = admin.wait_for_event("kind=replica_placed")
    assert (placed["subject"], placed["node"], placed["by"]) == ("llama-0", "local", None)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", placed["time"])
    logs = admin.get("replicas/llama-0/logs")
    assert (logs["replica"], logs["node"], type(logs["text"])) == ("llama-0", "local", str)


@pytest.mark.parametrize(
    ("status", "method", "path", "body", "words"),
    [
        (404, "GET", "nodez", None, "/nodes"),
        (404, "GET", "endpoints/lama", None, "only llama"),
        (404, "DELETE", "endpoints/lama", None, "only llama"),
        (404, "POST", "replicas/llama-7/restart", None, "only llama-0"),
        (404, "POST", "nodes/x/drain", None, "only local"),
        (404, "POST", "nodes/x/restart-actor", {"path": "node/ingress"}, "only local"),
        (404, "POST", "nodes/local/restart-actor", {"path": "ingress"}, "node/ingress"),
        (404, "DELETE", "tenants/x", None, "nor any other"),
        (405, "POST", "endpoints/llama", {}, "GET or PUT or DELETE"),
        (409, "POST", "nodes/local/restart-actor", {"path": "node"}, "root"),
        (409, "POST", "nodes/local/drain", None, "endpoint llama has nowhere to go"),
        (409, "DELETE", "nodes/local", None, "is up"),
        (409, "POST", "tokens", {"name": "admin", "role": "read"}, "another name"),
        (409, "DELETE", "tokens/admin", None, "started with"),
        (400, "PUT", "endpoints/x", {"model": "m", "replcas": 2}, "replicas"),
        (400, "PUT", "endpoints/x", {"model": "m", "name": "y"}, "name"),
        (400, "PUT", "endpoints/a%20b", {"model": "m"}, "name"),
        (400, "PUT", "endpoints/x", None, "model"),
        (400, "PUT", "endpoints/x", b"model = 1", "JSON"),
        (400, "POST", "endpoints/llama/scale", {"replicas": -1}, "replicas"),
        (400, "POST", "endpoints/llama/scale", None, "'replicas' is required"),
        (400, "POST", "nodes/local/drain", {"force": "no"}, "true or false"),
        (400, "POST", "apply", {"endpoints": [], "prune": True, "dryrun": True}, "dry_run"),
        (400, "POST", "apply?dry_run=true", {"endpoints": [], "prune": True}, "query"),
        (400, "DELETE", "endpoints/llama", {"dry_run": True}, "dry_run"),
        (400, "POST", "apply", {"endpoints": [{"name": "x", "model": "m"}] * 2}, "two entries"),
        (400, "POST", "apply", {"tenants": [{"name": "x", "key_env": "HOME"}]}, "key_env"),
        (400, "POST", "apply", b"", "empty"),
        (400, "PUT", "tenants/x", {"key": ""}, "header"),
        (400, "POST", "tokens", {"name": "x", "role": "root"}, "read, operate or admin"),
        (400, "POST", "restore", b"{}", "not a backup"),
        (400, "GET", "events?limit=many", None, "limit"),
        (400, "GET", "events?knd=x", None, "kind"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(tiny, status, method, path, body, words):
    admin = Operator(tiny)
    assert words in admin.refusal(status, method, path, body)["message"]
    assert admin.get("cluster")["version"] == 1


def test_an_endpoint_is_deployed_scaled_restarted_and_deleted(admin):
    settings = {"model": str(tiny_model("gpt2")), "kv_blocks": 64}
    made = admin.do("PUT", "endpoints/second", settings, status=201)
    assert summary(made) == [("endpoint", "second", "create")]
    admin.wait_for_endpoint("second", state="ready", revision=made["version"])
    wait_until(lambda: admin.server.get("/ready/second").status == 200, "it is served")
    assert complete(admin.server, model="second", prompt=[1]).status == 200

    def pids():
        return {each["pid"] for each in admin.get("workers") if each["endpoint"] == "second"}

    first = pids()
    (change,) = admin.do("POST", "endpoints/second/scale", {"replicas": 2})["changes"]
    assert not change["restarts"]
    assert change["fields"] == [
        {"field": "replicas", "from": {"min": 1, "max": 1}, "to": {"min": 2, "max": 2}}
    ]
    admin.wait_for_endpoint("second", state="ready", ready=2, revision=made["version"])
    both = pids()
    assert first < both

    restarted = admin.do("POST", "endpoints/second/restart")
    assert restarted["changes"][0]["restarts"]
    admin.wait_for_endpoint("second", state="ready", ready=2, revision=restarted["version"])
    assert not pids() & both

    admin.do("DELETE", "endpoints/second")
    assert admin.names("endpoints") == ["llama"]
    assert complete(admin.server, model="second").status == 404
    wait_until(lambda: not pids(), "its workers end")


def test_of_changes_to_one_version_only_one_is_made(admin):
    only_new = {"If-None-Match": "*"}
    admin.refusal(412, "PUT", "endpoints/x", parked(), {"If-Match": "*"})
    admin.do("PUT", "endpoints/x", parked(), only_new, status=201)
    admin.refusal(412, "PUT", "endpoints/x", parked(), only_new)
    read = admin.ask("GET", "endpoints/x")
    unchanged = {"If-Match": read.headers["ETag"]}
    assert admin.do("PUT", "endpoints/x", read.json(), unchanged)["changes"] == []

    def put(limit):
        return admin.ask("PUT", "endpoints/x", parked(max_context=limit), unchanged).status

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(put, range(100, 108)))
    assert sorted(statuses) == [200] + [412] * 7
    assert admin.get("endpoints/x")["max_context"] == 100 + statuses.index(200)
    admin.refusal(412, "DELETE", "endpoints/x", None, unchanged)
    admin.refusal(412, "POST", "endpoints/x/scale", {"replicas": 2}, {"If-Match": "nonsense"})
    tag = admin.ask("GET", "endpoints/x").headers["ETag"]
    admin.do("DELETE", "endpoints/x", None, {"If-Match": f'"1", W/{tag}'})


def test_apply_shows_its_difference_and_makes_all_of_it_or_none(admin):
    admin.do("PUT", "endpoints/old", parked(), status=201)
    tenant = {"name": "t", "key_sha256": "a" * 64}
    file = {"endpoints": [admin.get("endpoints/llama"), parked(name="new")], "tenants": [tenant]}
    additions = [("endpoint", "new", "create"), ("tenant", "t", "create")]
    assert summary(admin.do("POST", "apply", file | {"dry_run": True})) == additions
    plan = admin.do("POST", "apply", file | {"dry_run": True, "prune": True})
    assert set(summary(plan)) == {*additions, ("endpoint", "old", "delete")}

    twins = {"tenants": [tenant, tenant | {"name": "u"}]}
    assert "same key" in admin.refusal(409, "POST", "apply", file | twins)["message"]
    admin.refusal(412, "POST", "apply", file | {"if_version": plan["version"] - 1})
    assert (admin.names("endpoints"), admin.names("tenants")) == (["llama", "old"], [])

    done = admin.do("POST", "apply", file | {"prune": True, "if_version": plan["version"]})
    assert (done["changes"], done["version"]) == (plan["changes"], plan["version"] + 1)
    again = admin.do("POST", "apply", {"tenants": [tenant], "prune": True})
    assert (again["changes"], again["version"]) == ([], done["version"])
    assert (admin.names("endpoints"), admin.names("tenants")) == (["llama", "new"], ["t"])

    huge = [parked(name=f"e{index}", env={"A": "x" * 3000}) for index in range(400)]
    assert "limit" in admin.refusal(409, "POST", "apply", {"endpoints": huge})["message"]


def test_a_token_has_its_role_until_it_is_revoked(admin):
    admin.do("PUT", "endpoints/x", parked(env={"PASSWORD": "sesame"}), status=201)
    reader, operator = admin.with_token("viewer", "read"), admin.with_token("on-call", "operate")
    assert admin.get("tokens") == [
        {"name": "on-call", "role": "operate"},
        {"name": "viewer", "role": "read"},
    ]
    assert admin.get("endpoints/x")["env"] == {"PASSWORD": "sesame"}
    assert reader.get("endpoints/x")["env"] == {"PASSWORD": "<hidden>"}
    for path in ("endpoints", "events", "replicas", "tree", "nodes", "tenants"):
        assert "sesame" not in str(operator.get(path))
    for route in ("POST endpoints/x/scale", "POST nodes/local/drain", "GET replicas/llama-0/logs"):
        assert "operate" in reader.refusal(403, *route.split())["message"]
    for route in (
        *("PUT endpoints/x", "DELETE endpoints/x", "POST apply", "PUT tenants/x", "GET tokens"),
        *("POST tokens", "GET backup", "POST restore", "DELETE nodes/local"),
    ):
        operator.refusal(403, *route.split())

    assert "sesame" not in str(operator.do("POST", "endpoints/x/scale", {"replicas": 2}))
    assert reader.wait_for_event("kind=endpoint_scaled")["by"] == "on-call"
    assert operator.token.encode() not in admin.ask("GET", "backup").body
    admin.do("DELETE", "tokens/on-call")
    operator.refusal(401, "GET", "nodes")
    assert not re.search(f"sesame|{operator.token}", admin.server.log())


def test_tenants_need_their_keys_and_share_no_cached_prefix(admin):
    server = admin.server

    def cached(headers, **fields):
        usage = complete(server, headers, **fields).json()["usage"]
        return usage["prompt_tokens_details"]["cached_tokens"]

    assert cached(None, cache_salt="one:") == cached(None, cache_salt="one") == 0
    one = bearer(admin.do("PUT", "tenants/one", status=201)["key"])
    assert "key" not in admin.do("PUT", "tenants/two", {"key": "sesame"}, status=201)
    two = {"x-api-key": "sesame"}
    sha256 = hashlib.sha256(b"sesame").hexdigest()
    for wrong in (None, bearer(""), bearer(sha256), bearer(admin.token)):
        assert complete(server, wrong).status == server.get("/v1/models", wrong).status == 401
    assert cached(one) == cached(two) == 0
    assert cached(one) == cached(two) > 0
    Operator(server, "sesame").refusal(401, "GET", "nodes")

    assert admin.do("PUT", "tenants/two", {"key_sha256": sha256})["changes"] == []
    admin.do("PUT", "tenants/two", {"key": "another"})
    assert complete(server, two).status == 401
    admin.do("DELETE", "tenants/one")
    assert complete(server, one).status == 401


def test_a_restore_brings_back_settings_but_never_a_number(admin, serve):
    admin.do("PUT", "endpoints/x", parked(max_context=100.0), status=201)
    reader = admin.with_token("viewer", "read")
    backup = admin.ask("GET", "backup").body
    admin.do("PUT", "endpoints/x", parked(max_context=200))
    admin.do("PUT", "tenants/late", status=201)
    latest = admin.do("DELETE", "tokens/viewer")["version"]
    (worker,) = admin.get("workers")

    assert "damaged" in admin.refusal(400, "POST", "restore", backup[:-1])["message"]
    plan = admin.do("POST", "restore?dry_run=true", backup)
    assert admin.get("cluster")["version"] == latest
    term = admin.get("cluster")["term"]
    done = admin.do("POST", "restore", backup)
    assert admin.get("cluster")["term"] == term + 1
    assert (
        summary(done)
        == summary(plan)
        == [
            ("endpoint", "x", "update"),
            ("tenant", "late", "delete"),
            ("token", "viewer", "create"),
        ]
    )
    _, restored = reader.get("endpoints")
    assert restored["settings"]["max_context"] == 100
    assert restored["version"] == restored["revision"] == latest + 1
    assert admin.get("workers") == [worker]

    fresh = Operator(serve(tiny_model("llama")))
    assert fresh.do("POST", "restore", admin.ask("GET", "backup").body)["version"] == latest + 2
    assert fresh.names("endpoints") == ["llama", "x"]


def test_a_forced_drain_and_the_restart_of_a_replica(admin):
    first = admin.server.replicas()[0]["pid"]
    assert admin.do("POST", "replicas/llama-0/restart")["version"] is None
    wait_until(lambda: admin.server.replicas()[0]["pid"] not in (first, None), "it is replaced")
    assert admin.wait_for_event("kind=replica_restart_ordered")["by"] == "admin"

    admin.do("POST", "nodes/local/drain", {"force": True})
    assert [(each["state"], each["drain"]) for each in admin.get("nodes")] == [
        ("draining", "forced")
    ]
    assert admin.server.get("/ready").status == 503
    wait_until(lambda: not admin.get("workers"), "its worker ends")
    (pending,) = admin.get("replicas")
    admin.refusal(409, "GET", f"replicas/{pending['id']}/logs")
    admin.do("POST", "nodes/local/undrain")
    admin.wait_for_endpoint("llama", state="ready")


@pytest.mark.parametrize("actor", ["recorder", "admin_desk"])
def test_the_actors_behind_the_api_can_be_restarted_through_it(admin, actor):
    earlier = admin.wait_for_event("kind=replica_placed")
    admin.do("POST", "nodes/local/restart-actor", {"path": f"node/{actor}"})
    wait_until(lambda: any(each["restarts"] for each in admin.get("tree")), "it is restarted")
    wait_until(lambda: admin.ask("PUT", "tenants/t").status == 201, "a change is made")
    assert admin.wait_for_event("kind=tenant_created")["cursor"] > earlier["cursor"]
    assert earlier in admin.get("events")


def test_events_are_paged_and_hold_text_as_text(admin):
    for index in range(5):
        admin.do("PUT", f"tenants/t{index}", status=201)
    admin.wait_for_event("subject=t4")

    def page(query):
        return [each["subject"] for each in admin.get(f"events?kind=tenant_created&{query}")]

    assert page("limit=2") == ["t3", "t4"]
    assert page("limit=2&after=0") == ["t0", "t1"]
    assert page(f"limit=2&after={admin.wait_for_event('subject=t1')['cursor']}") == ["t2", "t3"]
    assert page("by=nobody") == page("node=elsewhere") == []

    folder = "/nowhere/a\u009b2J\u2028b\u202ec é"
    admin.do("PUT", "endpoints/x", parked(model=folder), status=201)
    assert folder in admin.wait_for_event("kind=endpoint_created")["message"]
    admin.server.wait_for_log(re.escape(r"a\xc2\x9b2J\xe2\x80\xa8b\xe2\x80\xaec é"))
    assert not re.search("[\u009b\u2028\u202e]", admin.server.log())
