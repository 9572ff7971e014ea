"""The links between workers: when they are made, where they listen, and what outlasts a loss."""

import itertools
import socket

import psutil
import pytest
from api import BLOCK_TOKENS, COMPLETIONS, answer, cached_tokens, edited_model
from cluster import Cluster, free_ports, tiny_endpoint
from harness import tiny_model, wait_until
from namespaces import needs_namespaces
from operator_client import Operator
from transfers import (
    SHARED_MEMORY,
    SPLIT,
    TCP,
    TRANSFER_PORTS,
    Meter,
    block_bytes,
    content,
    let_routers_time,
    link_errors,
    links_of,
    long_completion,
    three_hosts,
    tokens,
    wait_for_roles,
    wait_until_released,
    worker_env,
)


def has_loaded_ucx(worker):
    return any("libucp" in each.path for each in worker.memory_maps())


def sessions_of_decoders(ingress):
    """One that each owns, as found with prompts too short to split."""
    ready = [each for each in ingress.replicas() if each["state"] == "ready"]
    decoders = {each["id"] for each in ready if each["role"] != "prefill"}

    def are_calibrated():
        [entry] = Operator(ingress).get("capacity")
        return all(each["measured"] for each in entry["replicas"] if each["id"] in decoders)

    # Until then, one may seem far quicker than the owner.
    wait_until(are_calibrated, "the decoders have measured their costs")
    sessions, names = {}, map(str, itertools.count())

    def has_all():
        name = next(names)
        reply = ingress.post(COMPLETIONS, long_completion(2, max_tokens=1, prompt_cache_key=name))
        sessions.setdefault(reply.headers["x-troupe-replica"], name)
        wait_until_released(ingress)
        return sessions.keys() >= decoders

    wait_until(has_all, "each decoder owns a session")
    return [sessions[each] for each in sorted(decoders)]


def send_long_prompts(ingress, single, count):
    """One at a time, to the decoders in turn. Returns a meter for them."""
    sessions = itertools.cycle(sessions_of_decoders(ingress))
    meter = Meter(ingress)
    for seed in range(count):
        body = long_completion(seed=seed, prompt_cache_key=next(sessions))
        assert content(ingress, body) == content(single, body)
        wait_until_released(ingress)
    return meter


def test_ucx_is_loaded_by_the_first_transfer_and_only_by_its_two_workers(serve, tiny):
    server = let_routers_time(serve(tiny_model("llama"), *SPLIT, env=worker_env()))
    node = psutil.Process(server.process.pid)
    assert not any(map(has_loaded_ucx, [node, *server.workers()]))
    assert send_long_prompts(server, tiny, 1).transfers() == {"prefill done": 1}
    assert sum(map(has_loaded_ucx, server.workers())) == 2
    assert not has_loaded_ucx(node)


def test_a_single_worker_never_loads_ucx(tiny):
    answer(tiny, long_completion(2000, n=2))
    assert not any(map(has_loaded_ucx, tiny.workers()))


@pytest.mark.parametrize("transport", [SHARED_MEMORY, TCP])
def test_a_prefix_is_pulled_from_a_busy_replica(serve, tiny, transport):
    server = serve(
        tiny_model("llama"), "--replicas", 2, "--kv-blocks", 64, env=worker_env(transport)
    )
    first = long_completion(10 * BLOCK_TOKENS, max_tokens=3000)
    second = first | {"prompt": first["prompt"] + tokens(20), "max_tokens": 12}
    meter = Meter(let_routers_time(server))
    # Its choices leave that replica no block to spare.
    with server.stream(COMPLETIONS, first | {"n": 30}) as stream:
        reply = server.post(COMPLETIONS, second)
        assert reply.headers["x-troupe-replica"] != stream.headers["x-troupe-replica"]
    assert reply.json()["choices"] == answer(tiny, second)["choices"]
    assert cached_tokens(reply.json()) == 10 * BLOCK_TOKENS
    assert meter.transfers() == {"prefix done": 1}
    assert meter.bytes() == {transport: 10 * block_bytes(server)}
    wait_until_released(server)


def test_a_prefix_is_not_pulled_for_another_salt(serve):
    server = serve(tiny_model("llama"), "--replicas", 2, env=worker_env())
    meter = Meter(let_routers_time(server))
    with server.stream(COMPLETIONS, long_completion(640, max_tokens=3000)):
        assert cached_tokens(answer(server, long_completion(640))) == 0
    assert meter.bytes() == {}


def test_the_loss_of_a_decoder_leaves_the_link_to_the_other_untouched(serve, tiny):
    server = let_routers_time(serve(tiny_model("llama"), *SPLIT, env=worker_env(TCP)))
    lost, kept, prefiller = wait_for_roles(server, decode=2, prefill=1)
    assert send_long_prompts(server, tiny, 2).transfers() == {"prefill done": 2}
    before = links_of(server, prefiller["id"])
    assert before.keys() == {lost["id"], kept["id"]}
    sockets = psutil.Process(kept["pid"]).net_connections("tcp")
    assert any(each.status == psutil.CONN_ESTABLISHED for each in sockets)

    psutil.Process(lost["pid"]).kill()
    wait_until(lambda: lost["id"] not in links_of(server, prefiller["id"]), "its link is gone")
    assert links_of(server, prefiller["id"]) == {kept["id"]: before[kept["id"]]}
    server.wait_for_replica(0, id=lost["id"], state="ready", restarts=1)
    assert send_long_prompts(let_routers_time(server), tiny, 2).transfers() == {"prefill done": 2}
    after = links_of(server, prefiller["id"])
    assert after[kept["id"]]["bytes_sent"] == 2 * before[kept["id"]]["bytes_sent"]
    assert after[lost["id"]]["bytes_sent"] == before[lost["id"]]["bytes_sent"]
    assert psutil.Process(kept["pid"]).net_connections("tcp") == sockets


def test_decoders_prefill_while_the_prefill_replica_is_gone(tiny):
    nodes = {"a": {"controller": True, "cpus": 1}, "b": {"cpus": 1}}
    endpoint = tiny_endpoint(None, prefill=1, decode=1, env=worker_env(), resources={"cpus": 1})
    with Cluster(nodes, [endpoint]) as cluster:
        a, b = cluster.start()
        decoder, prefiller = wait_for_roles(a, decode=1, prefill=1)
        assert (decoder["node"], prefiller["node"]) == ("a", "b")
        assert send_long_prompts(let_routers_time(a), tiny, 1).transfers() == {"prefill done": 1}
        b.kill()
        wait_until(lambda: not links_of(a, decoder["id"]), "the link is gone")
        meter = Meter(a)
        for body in [long_completion(seed=seed) for seed in range(2)]:
            assert content(a, body) == content(tiny, body)
        assert meter.bytes() == {}
        cluster.start("b")
        wait_until(lambda: send_long_prompts(a, tiny, 1).bytes(), "prompts are split again")
        assert wait_for_roles(a, decode=1, prefill=1)[0]["pid"] == decoder["pid"]


def test_transfers_go_on_after_the_courier_has_failed(serve, tiny):
    server = let_routers_time(serve(tiny_model("llama"), *SPLIT, env=worker_env()))
    operator = Operator(server)
    workers = server.workers()
    assert send_long_prompts(server, tiny, 2).transfers() == {"prefill done": 2}
    (path,) = (each["path"] for each in operator.get("tree") if each["path"].endswith("kv_courier"))
    operator.do("POST", "nodes/local/restart-actor", {"path": path})
    healed = {"path": path, "state": "running", "restarts": 1}.items()
    wait_until(lambda: any(healed <= each.items() for each in operator.get("tree")), "it is back")
    assert send_long_prompts(server, tiny, 2).transfers() == {"prefill done": 2}
    assert server.workers() == workers


def test_replicas_with_other_weights_exchange_nothing(serve, tiny, tmp_path):
    folder = edited_model(tmp_path / "model")
    server = serve(folder, "--prefill", 1, "--decode", 1, env=worker_env())
    decoder, prefiller = wait_for_roles(let_routers_time(server), decode=1, prefill=1)
    assert send_long_prompts(server, tiny, 1).transfers() == {"prefill done": 1}

    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-2] ^= 1
    (folder / "changed").write_bytes(weights)
    (folder / "changed").replace(folder / "model.safetensors")
    psutil.Process(prefiller["pid"]).kill()
    changed = server.wait_for_replica(1, id=prefiller["id"], state="ready", restarts=1)
    assert changed["weights_id"] != decoder["weights_id"]
    assert changed["numerics_id"] == decoder["numerics_id"]
    meter = send_long_prompts(server, tiny, 2)
    assert meter.bytes() == meter.transfers() == {}


@needs_namespaces
def test_workers_listen_only_at_their_nodes_address_and_transfer_ports(tiny):
    with three_hosts() as cluster:
        assert send_long_prompts(cluster["a"], tiny, 2).bytes().keys() == {TCP}
        for replica in cluster["a"].replicas():
            node = cluster[replica["node"]]
            addresses = node.listeners_of(replica["pid"])
            assert {host for host, _ in addresses} == {node.host}
            assert all(port in TRANSFER_PORTS for _, port in addresses)


@needs_namespaces
def test_a_firewalled_port_costs_one_request_its_transfer(tiny):
    with three_hosts() as cluster:
        ingress = cluster["a"]
        for node in cluster:
            node.drop_packets_to(TRANSFER_PORTS)
        # No pair is tried twice. The router may go on to prefer the decoder that has given up.
        meter = send_long_prompts(ingress, tiny, 6)
        entries = Operator(ingress).get("kv")
        pairs = {
            frozenset([entry["replica"], link["peer"]])
            for entry in entries
            for link in entry["links"]
        }
        assert (meter.transfers(), meter.bytes()) == ({"prefill failed": len(pairs)}, {})
        assert any("transfer_ports" in error for error in link_errors(ingress))
        assert not any(each["restarts"] for each in ingress.replicas())


@pytest.mark.parametrize("free", [0, 1], ids=["for neither", "for the receiver alone"])
def test_a_range_of_ports_without_room_costs_one_request_its_transfer(tiny, free):
    port = free_ports()
    node = {"controller": True, "transfer_ports": [port, port + free]}
    endpoint = tiny_endpoint(None, prefill=1, decode=1, env=worker_env(TCP))
    with socket.create_server(("127.0.0.1", port)), Cluster({"a": node}, [endpoint]) as cluster:
        ingress = cluster.start()["a"]
        wait_for_roles(ingress, decode=1, prefill=1)
        meter = send_long_prompts(let_routers_time(ingress), tiny, 3)
        assert (meter.transfers(), meter.bytes()) == ({"prefill failed": 1}, {})
        assert any("widen `transfer_ports`" in error for error in link_errors(ingress))
