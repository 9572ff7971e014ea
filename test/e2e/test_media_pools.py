"""A media pool is placed, healed, scaled and rolled out with its endpoint, and fetches nothing."""

import contextlib
import json
import os
import shutil
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from api import CHAT
from cluster import Cluster, one_controller
from harness import bearer, freeze, run_troupe, wait_until
from operator_client import Operator
from paced import messages
from source_servers import loopback_only
from vision_models import (
    another_file_of,
    chat_about,
    data_url,
    image_part,
    tiny_smolvlm,
    vision_file,
)

pytestmark = pytest.mark.timeout(1800)

POOL = "chat+media"
ALONE = {"a": {"controller": True}}


def vlm_endpoint(**fields):
    return {"name": "chat", "model": tiny_smolvlm()} | fields


def fresh_chat(number, **fields):
    return chat_about(image_part(data_url(another_file_of("china.jpg", number))), "Well?", **fields)


def text_for(node, body, headers=None):
    reply = node.post(CHAT, body, headers)
    assert reply.status == 200, reply.body
    return reply.json()["choices"][0]["message"]["content"]


def test_a_pool_comes_and_goes_with_its_endpoint():
    nodes = one_controller() | {"c": {"http": None, "labels": {"work": "media"}}}
    media = {"replicas": 2, "cpus": 1, "node_labels": {"work": "media"}}
    with Cluster(nodes, [vlm_endpoint(media=media)]) as cluster:
        a, b, _ = cluster.start()
        assert [each["node"] for each in b.wait_for_replicas(2, POOL)] == ["c", "c"]
        assert [each["pool_of"] for each in a.list("endpoints")] == [None, "chat"]
        assert [each["id"] for each in a.get("/v1/models").json()["data"]] == ["chat"]
        assert text_for(a, fresh_chat(0)) == text_for(b, fresh_chat(1))
        assert a.post(CHAT, fresh_chat(0, model=POOL)).status == 404
        for method, path in [("DELETE", ""), ("POST", "/restart")]:
            refusal = a.admin(method, f"endpoints/{POOL}{path}")
            assert (refusal.status, b"follows it" in refusal.body) == (409, True)

        assert f"endpoint {POOL} has nowhere".encode() in a.admin("POST", "nodes/c/drain").body

        [llm] = a.wait_for_replicas(1)
        settings = a.admin("GET", "endpoints/chat").json()
        settings = settings.get("settings", settings)
        settings["media"]["replicas"] = 1
        a.change("POST", "apply", {"endpoints": [settings], "prune": True})
        a.wait_for_replicas(1, POOL)
        assert a.wait_for_replicas(1)[0]["pid"] == llm["pid"]

        backup = a.admin("GET", "backup").body
        assert backup.startswith(b"troupe-backup 6 ")
        a.change("DELETE", "endpoints/chat")
        wait_until(lambda: not a.list("endpoints") and not a.replicas(), "all is gone")
        a.change("POST", "restore", backup)
        a.wait_for_replicas(1, POOL)
        assert [each["name"] for each in a.list("endpoints")] == ["chat", POOL]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_request_outlives_a_worker_of_the_pool(blow):
    with Cluster(ALONE, [vlm_endpoint()]) as cluster:
        [node] = cluster.start()
        expected = text_for(node, fresh_chat(0))
        [worker] = node.wait_for_replicas(1, POOL)
        freeze(worker["pid"])
        with contextlib.closing(node.send("POST", CHAT, fresh_chat(1))) as connection:
            os.kill(worker["pid"], blow)
            assert (
                json.load(connection.getresponse())["choices"][0]["message"]["content"] == expected
            )
        assert node.wait_for_replicas(1, POOL)[0]["pid"] != worker["pid"]


def test_a_stream_about_an_image_outlives_its_worker():
    body = fresh_chat(0, max_tokens=1500, ignore_eos=True)
    with Cluster(ALONE, [vlm_endpoint(replicas=2)]) as cluster:
        [node] = cluster.start()
        expected = text_for(node, body)
        pids = {each["id"]: each["pid"] for each in node.wait_for_replicas(2)}
        with node.stream(CHAT, body) as stream:
            os.kill(pids[stream.headers["x-troupe-replica"]], signal.SIGKILL)
            deltas = [each["choices"][0]["delta"] for each in stream if each != "[DONE]"]
        assert "".join(delta.get("content") or "" for delta in deltas) == expected


def test_an_endpoint_is_degraded_while_its_pool_has_no_place():
    with Cluster(ALONE) as cluster:
        [node] = cluster.start()
        deploy = f"deploy '{tiny_smolvlm()}' --name chat --set media.node_labels.work=1"
        result = run_troupe("shell", "--url", node.url, "--yes", "-c", deploy, input="")
        assert result.returncode == 0, result.stderr
        owner = Operator(node).wait_for_endpoint("chat", state="degraded", ready=1)
        assert owner["settings"]["media"]["node_labels"] == {"work": "1"}
        assert owner["last_error"].startswith(POOL)
        assert node.get("/v2/models/chat/ready").status != 200


def test_a_pool_sleeps_and_wakes():
    endpoint = vlm_endpoint(media={"replicas": {"min": 0, "max": 1}}, scale_down_after="1s")
    with Cluster(ALONE, [endpoint]) as cluster:
        [node] = cluster.start()
        first = text_for(node, fresh_chat(0))
        wait_until(lambda: len(node.replicas()) == 1, "the pool sleeps")
        assert text_for(node, fresh_chat(1)) == first


def test_each_revision_has_its_own_pool(tmp_path):
    """The second model normalizes differently, so a mix of the two would give a third text."""
    other = shutil.copytree(tiny_smolvlm(), tmp_path / "other")
    processor = other / "processor_config.json"
    processor.write_text(processor.read_text().replace("0.7", "0.07"))
    with Cluster(ALONE, [vlm_endpoint()]) as cluster:
        [node] = cluster.start()
        old = text_for(node, fresh_chat(0))
        node.change("PUT", "endpoints/chat", {"model": str(other), "traffic": 50})
        node.wait_for_replicas(2, POOL)
        revisions = {each["id"]: each["revision"] for each in node.wait_for_replicas(2)}
        texts = {}

        def both_have_answered():
            reply = node.post(CHAT, fresh_chat(0))
            text = reply.json()["choices"][0]["message"]["content"]
            assert texts.setdefault(revisions[reply.headers["x-troupe-replica"]], text) == text
            return len(texts) == 2

        wait_until(both_have_answered, "both revisions have answered")
        assert texts[1] == old != texts[max(texts)]
        node.change("POST", "endpoints/chat/rollback")
        node.wait_for_replicas(1, POOL, lambda replica: replica["revision"] == 1)
        assert text_for(node, fresh_chat(1)) == old


def test_a_revision_whose_pool_has_no_place_is_rolled_back():
    with Cluster(ALONE, [vlm_endpoint()]) as cluster:
        [node] = cluster.start()
        expected = text_for(node, fresh_chat(0))
        media = {"node_labels": {"work": "media"}}
        node.change("PUT", "endpoints/chat", {"model": str(tiny_smolvlm()), "media": media})
        failure = wait_until(
            lambda: messages(Operator(node), "rollout_failed"), "it is rolled back"
        )
        assert "its media pool cannot start" in failure[0]
        assert text_for(node, fresh_chat(1)) == expected


def test_a_picture_counts_in_units_but_not_as_a_request():
    tenant = {"name": "team", "key_env": "KEY", "limits": {"requests": 2}, "endpoints": ["chat"]}
    with Cluster(ALONE, [vlm_endpoint()], [tenant], env={"KEY": "a-key-of-the-team"}) as cluster:
        [node] = cluster.start()
        statuses = [
            node.post(CHAT, fresh_chat(n), bearer("a-key-of-the-team")).status for n in range(3)
        ]
        assert statuses == [200, 200, 429]

        def pool_is_paid_for():
            total = node.list("usage?tenant=team&endpoint=chat%2Bmedia")["total"]
            return total["model_units"] > 0

        wait_until(pool_is_paid_for, "the tenant's usage has the pool")


class Pictures(BaseHTTPRequestHandler):
    """`/to/URL` redirects, `/endless` never ends, and `/stuck` and `/silent` wait."""

    def do_GET(self):
        self.server.paths.append(self.path)
        name = self.path[1:]
        if name.startswith("to/") or name == "loop":
            self.send_response(302)
            self.send_header("Location", name.removeprefix("to/"))
        else:
            self.send_response(404 if name == "missing" else 200)
        self.end_headers()
        with contextlib.suppress(OSError):
            while name == "endless":
                self.wfile.write(bytes(1 << 20))
            if name == "silent":
                self.rfile.read()
                self.server.paths.append("hung up")
            if name == "stuck":
                self.server.may_go_on.wait()
            if name == "stuck" or name.startswith("china"):
                self.wfile.write(vision_file("china.jpg").read_bytes())

    def log_message(self, *_):
        pass


@pytest.fixture
def hosts():
    """Two servers on loopback."""
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Pictures) for _ in range(2)]
    for server in servers:
        server.paths, server.may_go_on = [], threading.Event()
        server.place = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield servers
    for server in servers:
        server.may_go_on.set()
        server.shutdown()
        server.server_close()


def test_urls_are_fetched_only_from_listed_hosts(serve, hosts, tmp_path):
    listed, other = hosts
    server = serve(tiny_smolvlm(), "--media-host", listed.place, env=loopback_only(tmp_path))
    here, there = f"http://{listed.place}", f"http://{other.place}"

    def about(url):
        return chat_about(image_part(url), "Well?")

    expected = text_for(server, fresh_chat(0))
    with contextlib.closing(server.send("POST", CHAT, about(f"{here}/stuck"))) as slow:
        wait_until(lambda: listed.paths, "the slow host is asked")
        assert text_for(server, about(f"{here}/china.jpg")) == expected
        assert text_for(server, about(f"{here}/to/{here}/china.jpg")) == expected
        listed.may_go_on.set()
        assert slow.getresponse().status == 200

    with contextlib.closing(server.send("POST", CHAT, about(f"{here}/silent"))):
        wait_until(lambda: "/silent" in listed.paths, "the silent host is asked")
    wait_until(lambda: "hung up" in listed.paths, "the download ends with its request")

    for url, words in {
        f"{there}/china.jpg": "does not list",
        f"http://{listed.place}@{other.place}/china.jpg": "does not list",
        f"{here}/to/{there}/china.jpg": f"is redirected to '{other.place}'",
        f"{here}/to/file://{vision_file('china.jpg')}": "not a URL of HTTP",
        f"{here}/loop": "redirected over 5 times",
        f"{here}/missing": "answers with 404",
        f"{here}/endless": "which is the limit",
    }.items():
        reply = server.post(CHAT, about(url))
        assert (reply.status, words in reply.json()["error"]["message"]) == (400, True), reply.body
    assert other.paths == []
