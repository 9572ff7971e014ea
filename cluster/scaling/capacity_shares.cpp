#include "cluster/scaling/capacity_shares.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

namespace troupe::cluster {
namespace {

constexpr double share_tolerance = 1e-6;

void add_to(machine_resources& sum, const machine_resources& each, std::uint32_t count = 1) {
  sum.cores += count * each.cores;
  sum.memory_bytes += count * each.memory_bytes;
  sum.gpus += count * each.gpus;
}

/// What the node's replicas hold beyond the least, which is all that they claim.
std::uint64_t surplus_bytes(const node_view& node) {
  std::uint64_t surplus = 0;
  for (assignment replica : node.status.assignments) {
    const std::uint64_t held = footprint_of(replica).own_bytes;
    replica.grant = {};
    if (is_sized_by_node(replica)) {
      surplus += held - std::min(held, footprint_of(replica).own_bytes);
    }
  }
  return surplus;
}

class paper_cluster {
public:
  explicit paper_cluster(std::span<const node_view* const> nodes) {
    for (const node_view* node : nodes) {
      const auto& [cores, memory_bytes, gpus] = node->status.capacity;
      const auto sound = static_cast<double>(
          std::ranges::count_if(gpus.devices, [](const auto& gpu) { return !gpu.trouble; }));
      bins_.push_back(
          {node, {static_cast<double>(cores), memory_bytes, sound}, sound, surplus_bytes(*node)});
      add_to(total_, bins_.back().free);
    }
  }

  /// Returns what one more replica could not have.
  machine_resources take(const replica_claim& claim, bool may_share_cores) {
    machine_resources lacking;
    for (std::uint32_t worker = 0; worker < claim.workers; ++worker) {
      add_to(lacking, take_worker(claim, may_share_cores));
    }
    return lacking;
  }

  /// Of the cluster's cores, memory or GPUs, whichever is most.
  [[nodiscard]] double share_of(const replica_claim& claim) const {
    return claim.workers * std::max({claim.cores / std::max(total_.cores, 1.0),
                                     static_cast<double>(claim.memory.own_bytes) /
                                         std::max(static_cast<double>(total_.memory_bytes), 1.0),
                                     claim.gpus / std::max(total_.gpus, 1.0)});
  }

private:
  /// Puts it where it leaves the least memory free.
  machine_resources take_worker(const replica_claim& claim, bool may_share_cores) {
    const auto rank = [&](const bin& each) {
      return std::tuple(!each.has_cores(claim), each.free.memory_bytes - each.bytes_for(claim));
    };
    bin* best = nullptr;
    for (bin& each : bins_) {
      if (each.can_hold(claim) && (may_share_cores || each.has_room_to_spare(claim)) &&
          (best == nullptr || rank(each) < rank(*best))) {
        best = &each;
      }
    }
    if (best == nullptr) {
      return {claim.cores, claim.memory.total(), claim.gpus};
    }
    const machine_resources lacking{best->has_cores(claim) ? 0 : claim.cores};
    best->free = {best->free.cores - claim.cores, best->free.memory_bytes - best->bytes_for(claim),
                  best->free.gpus - claim.gpus};
    ++best->workers[&claim];
    best->models.insert(claim.settings->model);
    return lacking;
  }

  struct bin {
    const node_view* node = nullptr;
    machine_resources free;
    double gpus = 0;
    std::uint64_t surplus = 0;
    std::set<std::string_view> models;
    std::map<const replica_claim*, double> workers;

    /// A second LLM replica on one GPU would add no throughput.
    [[nodiscard]] bool has_other_gpu(const replica_claim& claim) const {
      const auto own = workers.find(&claim);
      return claim.gpus == 0 || claim.settings->resources.gpus || own == workers.end() ||
             own->second < gpus;
    }

    [[nodiscard]] std::uint64_t bytes_for(const replica_claim& claim) const {
      return models.contains(claim.settings->model) ? claim.memory.own_bytes : claim.memory.total();
    }

    [[nodiscard]] bool has_cores(const replica_claim& claim) const {
      return claim.cores <= std::max(free.cores, 0.0) + share_tolerance;
    }

    [[nodiscard]] bool has_room_to_spare(const replica_claim& claim) const {
      return has_cores(claim) && has_other_gpu(claim) &&
             (claim.is_sized_by_node || bytes_for(claim) + surplus <= free.memory_bytes);
    }

    [[nodiscard]] bool can_hold(const replica_claim& claim) const {
      return bytes_for(claim) <= free.memory_bytes && claim.gpus <= free.gpus + share_tolerance &&
             claim.settings->resources.cpus.value_or(0) <= node->status.capacity.cores &&
             std::ranges::includes(node->status.settings.labels, claim.settings->node_labels);
    }
  };

  std::vector<bin> bins_;
  machine_resources total_;
};

} // namespace

capacity_shares share_capacity(std::span<const replica_claim> claims,
                               std::span<const node_view* const> nodes) {
  paper_cluster room(nodes);
  capacity_shares shares{.granted = std::vector<std::uint32_t>(claims.size())};
  std::vector<std::size_t> open(claims.size());
  std::iota(open.begin(), open.end(), 0);
  std::ranges::stable_sort(open, std::greater(),
                           [&](std::size_t index) { return claims[index].memory.total(); });
  for (const std::size_t index : open) {
    const replica_claim& claim = claims[index];
    const std::uint32_t wanted = std::max(claim.wanted, claim.floor);
    add_to(shares.wanted, {claim.cores, claim.memory.own_bytes, claim.gpus},
           wanted * claim.workers);
    shares.wanted.memory_bytes += wanted > 0 ? claim.memory.shared_bytes * claim.workers : 0;
    for (; shares.granted[index] < claim.floor; ++shares.granted[index]) {
      add_to(shares.missing, room.take(claim, true));
    }
  }
  while (!open.empty()) {
    const auto next = std::ranges::min_element(open, {}, [&](std::size_t index) {
      return (shares.granted[index] - claims[index].floor) * room.share_of(claims[index]);
    });
    const replica_claim& claim = claims[*next];
    std::uint32_t& granted = shares.granted[*next];
    if (granted >= claim.wanted) {
      open.erase(next);
    } else if (const machine_resources lack = room.take(claim, false);
               lack != machine_resources{}) {
      add_to(shares.missing, lack, claim.wanted - granted);
      open.erase(next);
    } else {
      ++granted;
    }
  }
  return shares;
}

std::vector<std::string> needless_nodes(std::span<const replica_claim> claims,
                                        std::vector<const node_view*> nodes,
                                        std::span<const node_view* const> candidates) {
  // A second replica is there to outlive the first one's machine.
  const bool wants_two =
      std::ranges::any_of(claims, [](const auto& each) { return each.floor > 1; });
  std::vector<std::string> needless;
  const machine_resources missing =
      candidates.empty() ? machine_resources{} : share_capacity(claims, nodes).missing;
  for (const node_view* candidate : candidates) {
    std::vector<const node_view*> rest = nodes;
    std::erase(rest, candidate);
    const machine_resources without = share_capacity(claims, rest).missing;
    if (rest.size() > (wants_two ? 1 : 0) && without.cores <= missing.cores &&
        without.memory_bytes <= missing.memory_bytes && without.gpus <= missing.gpus) {
      nodes = std::move(rest);
      needless.push_back(candidate->name());
    }
  }
  return needless;
}

} // namespace troupe::cluster
