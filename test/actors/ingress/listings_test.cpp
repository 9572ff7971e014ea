#include "transport/admin/listings.hpp"

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "config/replica_counts.hpp"

namespace troupe::transport::admin {
namespace {

using cluster::replica_role;
using cluster::replica_view;
using nlohmann::json;

replica_view ready_replica(std::uint32_t index, replica_role role) {
  return {.id = {"chat", index},
          .node = "a",
          .revision = 2,
          .role = role,
          .state = cluster::replica_state::ready,
          .pid = 100 + index};
}

/// Of one node, and an endpoint that wants one prefill replica and two decoders.
cluster::cluster_view split_view(std::vector<replica_view> replicas) {
  cluster::cluster_view view{.self = "a", .order = cluster::node_order{}};
  cluster::endpoint_record& endpoint = view.order->desired.endpoints.emplace_back();
  endpoint.settings.name = "chat";
  config::set_split(endpoint.settings, {{1, 1}, {2, 4}});
  endpoint.revision = 2;
  cluster::node_view& node = view.nodes.emplace_back();
  node.state = cluster::node_state::up;
  node.status.settings.name = "a";
  node.status.replicas = std::move(replicas);
  return view;
}

json split_endpoint(std::vector<replica_view> replicas) {
  return json::parse(
      encode_endpoints(split_view(std::move(replicas)), cluster::admin_role::read))[0];
}

TEST_CASE("the KV listing has each worker's pool, links and transfers") {
  replica_view busy = ready_replica(0, replica_role::decode);
  busy.facts = {.kv_blocks = 100, .kv_block_bytes = 4096};
  busy.load = {.kv_blocks_held = 30,
               .kv_blocks_cached = 20,
               .kv_blocks_inbound = 5,
               .kv_blocks_outbound = 3};
  const engine::kv_peer peer{"b", "chat-7"};
  busy.kv.links = {{peer, "ucx-tcp", 1, 2, 3.5, "not UTF-8: \xff"}};
  busy.kv.transfers = {
      {0xab, true, peer, engine::transfer_purpose::prefill, engine::transfer_state::moving, 5, 2},
      {~0ULL, false, peer, engine::transfer_purpose::prefix, engine::transfer_state::failed, 3, 0,
       "late"}};
  replica_view without_worker = ready_replica(2, replica_role::decode);
  without_worker.pid.reset();

  const auto view = split_view({busy, ready_replica(1, replica_role::prefill), without_worker});
  CHECK(json::parse(encode_kv(view)) == json::parse(R"([
    {"replica": "chat-0", "endpoint": "chat", "node": "a", "role": "decode",
     "pool": {"blocks": 100, "block_bytes": 4096,
              "requests": 22, "inbound": 5, "outbound": 3, "cache": 20, "free": 50},
     "links": [{"peer": "chat-7", "peer_node": "b", "transport": "ucx-tcp", "bytes_sent": 1,
                "bytes_received": 2, "bytes_per_second": 3.5, "error": "not UTF-8: \ufffd"}],
     "transfers": [
       {"id": "00000000000000ab", "direction": "inbound", "sender": "chat-7", "receiver": "chat-0",
        "purpose": "prefill", "state": "moving", "blocks": 5, "blocks_moved": 2, "error": null},
       {"id": "ffffffffffffffff", "direction": "outbound", "sender": "chat-0", "receiver": "chat-7",
        "purpose": "prefix", "state": "failed", "blocks": 3, "blocks_moved": 0, "error": "late"}]},
    {"replica": "chat-1", "endpoint": "chat", "node": "a", "role": "prefill",
     "pool": null, "links": [], "transfers": []}])"));
}

TEST_CASE("a split endpoint is ready once each role has its minimum") {
  std::vector replicas{ready_replica(0, replica_role::decode),
                       ready_replica(1, replica_role::decode),
                       ready_replica(2, replica_role::decode)};
  CHECK(split_endpoint(replicas)["state"] == "degraded");
  replicas.push_back(ready_replica(3, replica_role::prefill));
  const json endpoint = split_endpoint(replicas);
  CHECK(endpoint["state"] == "ready");
  CHECK(endpoint["replicas"] == json{{"min", 3}, {"max", 5}});
  CHECK(endpoint["prefill"] == json{{"min", 1}, {"max", 1}, {"ready", 1}});
  CHECK(endpoint["decode"] == json{{"min", 2}, {"max", 4}, {"ready", 3}});
}

TEST_CASE("a prefill replica that stands in still counts, and one from before the split does not") {
  cluster::cluster_view view =
      split_view({ready_replica(0, replica_role::both), ready_replica(1, replica_role::both)});
  view.nodes[0].status.assignments = {{.replica = {"chat", 0}, .role = replica_role::prefill},
                                      {.replica = {"chat", 1}, .role = replica_role::both}};
  const json endpoint = json::parse(encode_endpoints(view, cluster::admin_role::read))[0];
  CHECK(endpoint["prefill"]["ready"] == 1);
  CHECK(endpoint["decode"]["ready"] == 0);
}

} // namespace
} // namespace troupe::transport::admin
