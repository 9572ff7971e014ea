#include "transport/admin/gpus.hpp"

#include "transport/admin/json_values.hpp"

namespace troupe::transport::admin {
namespace {

ordered_json describe_gpu(const engine::gpu_state& gpu, const cluster::node_view& node) {
  ordered_json workers = ordered_json::array();
  std::uint64_t granted = 0;
  for (const cluster::assignment& worker : node.status.assignments) {
    for (const engine::gpu_grant& grant : worker.grant.gpus) {
      if (grant.uuid == gpu.uuid) {
        workers.push_back(to_string(worker.replica));
        granted += grant.memory_bytes;
      }
    }
  }
  return {{"node", node.name()},
          {"number", gpu.number},
          {"uuid", gpu.uuid},
          {"name", gpu.name},
          {"architecture", gpu.architecture},
          {"state", gpu.trouble ? "set aside" : "ready"},
          {"memory_bytes", gpu.memory_bytes},
          {"granted_bytes", granted},
          {"free_bytes", gpu.free_bytes},
          {"busy", gpu.busy},
          {"memory_busy", gpu.memory_busy},
          {"workers", workers},
          {"last_error", or_null(gpu.trouble)}};
}

} // namespace

std::string encode_gpus(const cluster::cluster_view& view) {
  ordered_json all = ordered_json::array();
  for (const cluster::node_view& node : view.nodes) {
    for (const engine::gpu_state& gpu : node.status.capacity.gpus.devices) {
      if (node.is_alive()) {
        all.push_back(describe_gpu(gpu, node));
      }
    }
  }
  return to_text(all);
}

} // namespace troupe::transport::admin
