"""The page at /ui, in a real browser."""

import copy
import os
import re
import signal

import pytest
from api import COMPLETIONS, completion
from browser import chromium, expect, say, sign_in
from cluster import Cluster, free_ports, tiny_endpoint
from harness import SMOLLM2, bearer, wait_until
from operator_client import Operator

KEY = "the-key-of-a-tenant"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def cluster():
    """Node a has the page on a port of its own, and inference wants a key."""
    port = free_ports()
    nodes = {"a": {"controller": True, "admin_http": f"127.0.0.1:{port}"}, "b": {"rack": MARKUP}}
    endpoints = [tiny_endpoint(2), {"name": "smol", "model": SMOLLM2, "max_context": 512}]
    tenants = [{"name": "ads", "key_env": "KEY", "provisioned": {"chat": 20}}]
    with Cluster(nodes, endpoints, tenants, {"KEY": KEY}) as started:
        started.admin = copy.copy(started.start()["a"])
        started.admin.address = ("127.0.0.1", port)
        started.admin.url = f"http://127.0.0.1:{port}"
        yield started


@pytest.fixture
def page(browser, cluster):
    """It must raise no error, break no policy, and ask nothing of any other origin."""
    faults = []
    with browser.new_context() as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda it: "Policy" in it.text and faults.append(it.text))
        tab.on("request", lambda it: it.url.startswith(cluster.admin.url) or faults.append(it.url))
        tab.goto(f"{cluster.admin.url}/ui")
        yield tab
    assert faults == []


def row(page, panel, text):
    return page.locator(f"#{panel} tr", has_text=text)


def add_to_chats(page, **fields):
    page.route("**/chat", lambda it: it.continue_(post_data=it.request.post_data_json | fields))


def test_it_is_only_on_the_admin_port_and_shows_nothing_without_a_token(page, cluster):
    assert cluster["a"].get("/ui").status == 404
    assert cluster.admin.get("/ui/../python/worker/troupe_worker.py").status == 404
    assert cluster.admin.post("/admin/v1/chat", {}, bearer(KEY)).status == 401
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid.")
    expect(page.locator("main")).to_be_hidden()
    sign_in(page)
    expect(page.locator("#cluster")).to_have_text("test, led by a, as node a sees it")
    page.reload()
    expect(row(page, "nodes", "leader")).to_contain_text("up")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin token")).to_be_visible()
    assert "leader" not in page.content()


def test_it_follows_load_and_faults(page, cluster):
    sign_in(page)
    expect(row(page, "tenants", "ads")).to_contain_text("chat20")
    expect(row(page, "capacity", "chat")).to_contain_text("20")
    expect(page.locator("#replicas-chart .legend")).to_have_text("ready 2")

    def charts_a_latency():
        assert cluster["a"].post(COMPLETIONS, completion(model="chat"), bearer(KEY)).status == 200
        return re.search(r"median [\d.]+ m?s", page.locator("#latency-chart").inner_text())

    wait_until(charts_a_latency, "the chart has a latency")
    assert page.locator("#latency-chart .series.accent").get_attribute("d").startswith("M")

    victim = cluster.admin.wait_for_replicas(2)[0]
    os.kill(victim["pid"], signal.SIGKILL)
    expect(row(page, "replicas", victim["id"]).first.locator("td").nth(6)).to_have_text("1")
    expect(row(page, "events", "replica_failed").first).to_contain_text(victim["id"])

    cluster.admin.change("POST", "nodes/b/restart-actor", {"path": "node/sharder"})
    page.get_by_label("Node").select_option("b")
    expect(page.locator("#tree")).to_contain_text("sharder restarted 1×")
    expect(page.locator("#tree li li li", has_text="node_agent").first).to_be_visible()


def test_the_playground_holds_a_conversation(page):
    add_to_chats(page, temperature=0, max_tokens=8)
    sign_in(page)
    page.get_by_role("button", name="smol").click()
    expect(page.locator("#chat-endpoint")).to_have_text("with smol")
    for turn in range(2):
        with page.expect_request("**/chat") as asked:
            say(page, "Say hello.")
        assert len(asked.value.post_data_json["messages"]) == 2 * turn + 1
        expect(page.locator(".assistant").nth(turn)).to_contain_text("smol-0, first token after")
        expect(page.locator(".answer").nth(turn)).to_contain_text("Hello")


def test_a_reader_sees_all_but_may_not_chat(page, cluster):
    sign_in(page, Operator(cluster.admin).with_token("watcher", "read").token)
    expect(row(page, "endpoints", "smol")).to_contain_text("ready")
    say(page, "Hello")
    expect(page.locator(".assistant")).to_contain_text("This needs the role operate")


def test_the_text_of_users_and_models_stays_text(page, cluster):
    schema = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"const": MARKUP}}}
    add_to_chats(page, response_format=schema)
    cluster.admin.change("PUT", "endpoints/odd", {"model": f"/{MARKUP}"})
    sign_in(page)
    expect(page.locator("#chat-endpoint")).to_have_text("with chat")
    say(page, MARKUP)
    for place in (".user", ".answer", "#nodes", "#endpoints", "#events"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert page.locator("main img, main b").count() == 0
    cluster.admin.change("DELETE", "endpoints/odd")


def test_it_says_when_it_is_out_of_date(page):
    sign_in(page)
    expect(row(page, "endpoints", "smol")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("out of date")
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_be_empty()
