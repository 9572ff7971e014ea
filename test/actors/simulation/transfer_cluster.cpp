#include "test/actors/simulation/transfer_cluster.hpp"

#include <fmt/core.h>

#include "config/replica_counts.hpp"
#include "test/actors/simulation/convergence.hpp"
#include "test/support/sequences.hpp"

namespace troupe::test::simulation {
namespace {

std::string find_held_blocks(node& host) {
  std::vector<std::pair<std::string, engine::replica_load>> loads;
  for (const simulated_process* worker : host.own_workers().alive()) {
    loads.emplace_back("the worker of " + worker->name.replica, worker->load);
  }
  if (const std::optional<cluster::cluster_view> view = host.view()) {
    for (const cluster::replica_view& replica : view->own().replicas) {
      loads.emplace_back("the view of " + to_string(replica.id), replica.load);
    }
  }
  for (const auto& [subject, load] : loads) {
    if (load.kv_blocks_held + load.transfers > 0) {
      return fmt::format("{} on {} has {} blocks held and {} transfers", subject, host.name(),
                         load.kv_blocks_held, load.transfers);
    }
  }
  return {};
}

} // namespace

void transfer_cluster::start(const transfer_layout& layout) {
  const config::label_set host_labels{{"runs", "workers"}};
  const config::replica_range decoders{layout.decoders, layout.decoders};
  site->kv_blocks = layout.kv_blocks;
  endpoint().replicas = decoders;
  endpoint().resources.memory_bytes = layout.gibibytes_each << 30U;
  endpoint().targets = layout.targets;
  endpoint().node_labels = host_labels;
  endpoint().env = {{"TROUPE_WORKER_FAULTS", layout.pace}};
  if (layout.prefillers > 0) {
    config::set_split(endpoint(), {{layout.prefillers, layout.prefillers}, decoders});
  }
  if (layout.has_front_node) {
    add_node(true, true);
  }
  for (std::uint32_t host = 0; host < layout.hosts; ++host) {
    add_node(nodes.empty(), nodes.empty(), host_labels);
  }
  time.note(fmt::format("{} of {} nodes run {} replicas and {} to prefill, with {} blocks each",
                        layout.hosts, nodes.size(), layout.decoders, layout.prefillers,
                        layout.kv_blocks));
  for (node& each : nodes) {
    each.start();
  }
  await(30s, [this] { return find_disagreement(*this); });
}

std::vector<engine::token_id> transfer_cluster::new_prompt(std::size_t tokens) {
  return text(tokens, ++prompts_);
}

std::size_t transfer_cluster::tokens_of(std::uint64_t request) const {
  return audience.at(request).received.front().tokens.size();
}

void transfer_cluster::await_output(std::uint64_t request, duration limit) {
  await(limit, [this, request, before = tokens_of(request)] {
    const bool is_over = tokens_of(request) > before || audience.at(request).has_ended;
    return is_over ? "" : fmt::format("request {} has no output", request);
  });
}

void transfer_cluster::await_empty_pools(duration limit) {
  await(limit, [this] {
    for (node& each : nodes) {
      if (std::string words = each.is_awake() ? find_held_blocks(each) : ""; !words.empty()) {
        return words;
      }
    }
    return std::string();
  });
}

} // namespace troupe::test::simulation
