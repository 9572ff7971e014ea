"""What operators see of KV pools and transfers: /metrics, /admin/v1/kv and the shell's `kv`."""

import copy
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cluster import Cluster, free_ports
from harness import SMOLLM2, run_troupe, tiny_model, wait_until
from operator_client import Operator
from terminal import Terminal

OWNERS = ["requests", "inbound", "outbound", "cache", "free"]
TRANSPORTS = ["ucx-shm", "ucx-tcp", "ucx-rdma"]


def bytes_by_transport(server):
    text = server.get("/metrics").body.decode()
    found = re.findall(r'(?m)^troupe_kv_transfer_bytes_total\{transport="(.*)"\} (\d+)$', text)
    return {transport: int(count) for transport, count in found}


def shell(url, command):
    return run_troupe("shell", "--url", url, "-c", command, input="")


def printed(url, command):
    result = shell(url, command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_metrics_need_no_secret_and_start_at_zero(serve):
    server = serve(tiny_model("llama"), "--api-key", "sesame")
    reply = server.get("/metrics")
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert b"# TYPE troupe_kv_transfers_total counter\n" in reply.body
    assert bytes_by_transport(server) == dict.fromkeys(TRANSPORTS, 0)
    refused = server.post("/metrics", {})
    assert (refused.status, refused.headers["allow"]) == (405, "GET, HEAD")


def test_admin_http_takes_the_metrics_along():
    with Cluster({"a": {"controller": True}}) as cluster:
        node = cluster["a"]
        side = copy.copy(node)
        side.address = ("127.0.0.1", free_ports())
        node.fields["admin_http"] = f"127.0.0.1:{side.address[1]}"
        cluster.write_file()
        cluster.start()
        assert bytes_by_transport(side) == dict.fromkeys(TRANSPORTS, 0)
        refused = node.get("/metrics")
        assert refused.status == 404
        assert "admin_http" in refused.json()["error"]["message"]


def test_a_reader_sees_a_pool_whose_owners_add_up(serve):
    server = serve(tiny_model("llama"), "--kv-blocks", 80)
    reader = Operator(server).with_token("viewer", "read")
    request = {"model": server.name, "prompt": [5] * 200, "max_tokens": 1}
    assert server.post("/v1/completions", request).status == 200
    server.wait_for_replica(kv_blocks_held=0, kv_blocks_cached=3)
    [entry] = reader.get("kv")
    assert [entry["pool"][owner] for owner in OWNERS] == [0, 0, 0, 3, 77]
    assert entry["links"] == entry["transfers"] == []
    assert json.loads(printed(server.url, f"kv {server.name} --json")) == [entry]
    assert re.fullmatch(r"POOL .*\n\S+ +\S+ +both +80 .* 3 +77\n", printed(server.url, "kv"))
    assert "PREFILL" not in printed(server.url, "endpoints")


def test_lists_show_roles_and_their_counts(serve):
    server = serve(tiny_model("llama"), "--name", "chat", "--prefill", 1, "--decode", 2)
    endpoint = Operator(server).wait_for_endpoint("chat", state="ready")
    assert endpoint["prefill"] == {"min": 1, "max": 1, "ready": 1}
    assert endpoint["decode"] == {"min": 2, "max": 2, "ready": 2}
    assert re.search(
        r"PREFILL +DECODE.*\nchat +ready +3/3 +1/1 +2/2 ", printed(server.url, "endpoints")
    )
    wait_until(lambda: "both" not in printed(server.url, "replicas"), "none stands in")
    for command in ["replicas", "top", "kv"]:
        roles = re.findall(r"(?m)^chat-\d .* (prefill|decode) ", printed(server.url, command))
        assert sorted(roles) == ["decode", "decode", "prefill"]
    assert len({replica["weights_id"] for replica in server.replicas()}) == 1


def test_a_split_prompt_is_listed_on_both_sides_and_counted_at_its_ingress():
    # A tiny model computes so quickly that a transfer between nodes would not pay.
    endpoint = {"name": "chat", "model": SMOLLM2, "prefill": 1, "decode": 1}
    nodes = {"a": {"controller": True, "rack": "one"}, "b": {"rack": "one"}}
    with Cluster(nodes, [endpoint]) as cluster:
        entrance, other = cluster.start()
        entrance.wait_for_replicas(2, where=lambda replica: replica["role"] != "both")
        request = {"model": "chat", "prompt": [5] * 300, "max_tokens": 2}
        assert entrance.post("/v1/completions", request).status == 200
        counted = bytes_by_transport(entrance)
        assert sum(counted.values()) > 0
        assert sum(bytes_by_transport(other).values()) == 0
        done = b'troupe_kv_transfers_total{outcome="done",purpose="prefill"} 1\n'
        assert done in entrance.get("/metrics").body

        def settled():
            entries = sorted(other.list("kv"), key=lambda entry: entry["role"])
            states = [each["state"] for entry in entries for each in entry["transfers"]]
            held = sum(entry["pool"][owner] for entry in entries for owner in OWNERS[:3])
            return entries if states == ["done", "done"] and held == 0 else None

        receiver, sender = wait_until(settled, "both sides have let go")
        [inbound], [link] = receiver["transfers"], receiver["links"]
        assert sender["transfers"] == [inbound | {"direction": "outbound"}]
        moved_bytes = inbound["blocks_moved"] * receiver["pool"]["block_bytes"]
        assert counted[link["transport"]] == link["bytes_received"] == moved_bytes
        assert sender["links"][0]["bytes_sent"] == moved_bytes
        row = rf"(?m)^{inbound['id']} +{sender['replica']} → {receiver['replica']} +prefill +done "
        assert len(re.findall(row, printed(other.url, "kv chat"))) == 1

        other.change("POST", "nodes/a/restart-actor", {"path": "node/ingress"})
        wait_until(
            lambda: any(
                each["restarts"] for each in other.list("tree") if each["path"] == "node/ingress"
            ),
            "the ingress has restarted",
        )
        assert bytes_by_transport(entrance.wait_ready()) == counted


def transfer(number, direction, state, moved, error=None):
    ends = {"sender": "chat-0", "receiver": "chat-1", "direction": direction}
    progress = {"state": state, "blocks": 8, "blocks_moved": moved, "error": error}
    return {"id": f"{number:016x}", "purpose": "prefill"} | ends | progress


def made_up_entry(name, role, **fields):
    pool = {"blocks": 100, "block_bytes": 1536} | dict(zip(OWNERS, [1, 2, 3, 4, 90], strict=True))
    entry = {"replica": name, "endpoint": name.split("-")[0], "node": "a", "role": role}
    return entry | {"pool": pool, "links": [], "transfers": []} | fields


LINK = {"peer": "chat-1", "transport": "ucx-tcp", "bytes_sent": 3 << 20, "bytes_received": 0}
MADE_UP = {
    "endpoints": [{"name": "chat"}, {"name": "code"}, {"name": "idle"}],
    "replicas": [{"id": "chat-0"}, {"id": "chat-1"}, {"id": "code-0"}],
    "kv": [
        made_up_entry(
            "chat-0",
            "prefill",
            links=[LINK | {"bytes_per_second": 2.5 * 2**30, "error": "gone\x1b[2J"}],
            transfers=[
                transfer(1, "outbound", "done", 8),
                transfer(2, "outbound", "failed", 3, "late\x9b31m"),
                transfer(3, "outbound", "moving", 6),
            ],
        ),
        made_up_entry(
            "chat-1",
            "decode",
            transfers=[
                transfer(3, "inbound", "moving", 5),
                transfer(2, "inbound", "revoking", 2),
                transfer(1, "inbound", "done", 8),
            ],
        ),
        made_up_entry("code-0", "both", pool=None),
    ],
}


class MadeUpCluster(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        body = MADE_UP.get(self.path.removeprefix("/admin/v1/"), {"name": "demo"})
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture(scope="module")
def made_up():
    """Holds still in states that real transfers pass through in an instant."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MadeUpCluster) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_tables_show_each_transfer_once_and_spell_out_errors(made_up):
    assert [" ".join(line.split()) for line in printed(made_up, "kv").splitlines()] == [
        "POOL NODE ROLE BLOCKS EACH REQUESTS IN OUT CACHE FREE",
        "chat-0 a prefill 100 1.5 KiB 1 2 3 4 90",
        "chat-1 a decode 100 1.5 KiB 1 2 3 4 90",
        "code-0 a both - - - - - - -",
        "",
        "LINK OF PEER TRANSPORT SENT RECEIVED SPEED",
        "chat-0 chat-1 ucx-tcp 3.0 MiB 0 B 2.5 GiB/s",
        r"gone\x1b[2J",
        "",
        "TRANSFER SENDER → RECEIVER PURPOSE STATE BLOCKS",
        "0000000000000002 chat-0 → chat-1 prefill revoking 2/8",
        r"late\x9b31m",
        "0000000000000003 chat-0 → chat-1 prefill moving 5/8",
        "0000000000000001 chat-0 → chat-1 prefill done 8/8",
    ]


def test_a_name_narrows_to_an_endpoint_or_a_replica(made_up):
    assert json.loads(printed(made_up, "kv chat --json")) == MADE_UP["kv"][:2]
    assert json.loads(printed(made_up, "kv chat-1 --json")) == MADE_UP["kv"][1:2]
    idle = shell(made_up, "kv idle")
    assert (idle.returncode, idle.stderr) == (0, "No replicas with a worker.\n")
    misspelt = shell(made_up, "kv caht")
    assert misspelt.returncode == 1
    assert "did you mean 'chat'?" in misspelt.stderr
    assert "kv [ENDPOINT|REPLICA]" in printed(made_up, "help kv")


def test_endpoints_and_replicas_are_completed(made_up, tmp_path):
    with Terminal("shell", "--url", made_up, env={"XDG_STATE_HOME": tmp_path}) as terminal:
        terminal.wait_for(r"^demo>\Z")
        terminal.type("kv i\t; kv code-\t")
        terminal.wait_for(r"kv idle ; kv code-0\Z")
