#include "transport/admin/replicas.hpp"

#include <nlohmann/json.hpp>

namespace troupe::transport::admin {
namespace {

using nlohmann::ordered_json;

template <class Value>
ordered_json or_null(const std::optional<Value>& value) {
  return value ? ordered_json(*value) : ordered_json();
}

ordered_json describe(const cluster::replica_view& replica) {
  const auto fact = [&](auto member) {
    return replica.facts ? ordered_json(*replica.facts.*member) : ordered_json();
  };
  return {{"id", to_string(replica.id)},
          {"endpoint", replica.id.endpoint},
          {"node", replica.node},
          {"role", to_string(replica.role)},
          {"state", to_string(replica.state)},
          {"pid", or_null(replica.pid)},
          {"running", replica.load.running},
          {"waiting", replica.load.waiting},
          {"kv_blocks_held", replica.load.kv_blocks_held},
          {"kv_blocks_cached", replica.load.kv_blocks_cached},
          {"kv_blocks", fact(&engine::replica_facts::kv_blocks)},
          {"kv_block_bytes", fact(&engine::replica_facts::kv_block_bytes)},
          {"weight_bytes", fact(&engine::replica_facts::weight_bytes)},
          {"threads", fact(&engine::replica_facts::threads)},
          {"max_context", fact(&engine::replica_facts::max_context)},
          {"numerics_id", fact(&engine::replica_facts::numerics_id)},
          {"steps", replica.load.steps},
          {"preemptions", replica.load.preemptions},
          {"restarts", replica.restarts},
          {"last_error", or_null(replica.last_error)}};
}

} // namespace

std::string encode_replicas(std::span<const cluster::replica_view> replicas) {
  ordered_json list = ordered_json::array();
  for (const cluster::replica_view& replica : replicas) {
    list.push_back(describe(replica));
  }
  // An error may quote a file name that is not UTF-8.
  return list.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

} // namespace troupe::transport::admin
