#include "cluster/placement/replica_fit.hpp"

#include <optional>

#include "cluster/placement/node_room.hpp"
#include "cluster/types/state_format.hpp"

namespace troupe::cluster {
namespace {

assignment worker_of(assignment draft, std::size_t rank) {
  draft.replica.rank = static_cast<std::uint32_t>(rank);
  draft.grant = {};
  draft.weight_bytes = draft.ranks.empty() ? draft.weight_bytes : draft.ranks[rank].weight_bytes;
  return draft;
}

/// Adds as many further ranks to `workers` as the host has room for. Returns why it has no more,
/// unless all are placed.
std::optional<std::string> take_ranks(const assignment& draft, const host& place,
                                      std::vector<placed_worker>& workers) {
  const node_status& status = place.node->status;
  if (!draft.ranks.empty() && status.known_format < gpu_format) {
    return "the node runs an older release, which has no tensor parallelism";
  }
  std::span<const assignment> taken = place.placed;
  std::vector<assignment> with_ranks;
  while (true) {
    assignment next = worker_of(draft, workers.size());
    if (auto lack = lack_of_room(status.capacity, taken, next)) {
      return lack;
    }
    workers.push_back({place.node, std::move(next)});
    if (workers.size() == draft.rank_count()) {
      return std::nullopt;
    }
    if (with_ranks.empty()) {
      with_ranks.assign(taken.begin(), taken.end());
    }
    with_ranks.push_back(workers.back().order);
    taken = with_ranks;
  }
}

std::vector<placed_worker> introduced(std::vector<placed_worker> workers) {
  for (placed_worker& worker : workers) {
    for (std::size_t rank = 0; rank < worker.order.ranks.size(); ++rank) {
      worker.order.ranks[rank].node = workers[rank].node->name();
    }
  }
  return workers;
}

} // namespace

bool share_a_rack(const node_view& left, const node_view& right) {
  const config::node_settings& first = left.status.settings;
  const config::node_settings& second = right.status.settings;
  return &left == &right ||
         (!first.rack.empty() && first.rack == second.rack && first.region == second.region);
}

std::variant<std::vector<placed_worker>, no_room> fit_replica(const assignment& draft,
                                                              std::span<const host> hosts) {
  // A node that has GPUs says more about a replica that needs some.
  const auto weight_of = [&](const node_view& node) {
    const engine::gpu_inventory& gpus = node.status.capacity.gpus;
    return std::pair(draft.is_on_gpu && (gpus.is_broken || !gpus.devices.empty()), node.name());
  };
  no_room why;
  for (const host& place : hosts) {
    std::vector<placed_worker> workers;
    std::optional<std::string> lack = take_ranks(draft, place, workers);
    if (!lack) {
      return introduced(std::move(workers));
    }
    if (why.node == nullptr || weight_of(*place.node) > weight_of(*why.node)) {
      why = {place.node, std::move(*lack)};
    }
  }
  for (const host& first : draft.ranks.empty() ? std::span<const host>() : hosts) {
    std::vector<placed_worker> workers;
    take_ranks(draft, first, workers);
    for (const host& other : hosts) {
      if (!workers.empty() && &other != &first && share_a_rack(*first.node, *other.node) &&
          !take_ranks(draft, other, workers)) {
        return introduced(std::move(workers));
      }
    }
  }
  return why;
}

} // namespace troupe::cluster
