#include "cluster/placement/sold_capacity.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "cluster/placement/replica_draft.hpp"
#include "cluster/placement/replica_fit.hpp"
#include "config/replica_counts.hpp"

namespace troupe::cluster {
namespace {

constexpr double all_units = std::numeric_limits<double>::infinity();

bool decodes_for(const assignment& replica, const config::endpoint_settings& settings) {
  return replica.replica.endpoint == settings.name && replica.role != replica_role::prefill &&
         !replica.replica.is_follower();
}

double replicas_to_cover(double sold, std::vector<double> rates) {
  std::ranges::sort(rates);
  double count = 0;
  double left = sold - units_tolerance;
  for (const double rate : rates) {
    if (left > 0) {
      left -= rate;
      ++count;
    }
  }
  return count + std::ceil(std::max(left, 0.0) / reference_units_per_minute);
}

/// A replica that runs, or one that a node has room for.
struct capacity_slot {
  const node_view* node = nullptr;
  std::uint32_t cores = 1;
  double units = 0;
  bool is_running = false;
  /// The share of it that no sale has taken.
  double unsold = 1;
};

/// What one endpoint has or could have.
class endpoint_supply {
public:
  endpoint_supply(const endpoint_record& endpoint, const desired_state& state,
                  const cluster_view& view)
      : endpoint_(&endpoint) {
    const auto rated =
        std::ranges::find(endpoint.ratings, settings().model, &replica_rating::model);
    if (!endpoint.ratings.empty()) {
      usual_ = rated != endpoint.ratings.end() ? *rated : endpoint.ratings.front();
    }
    for (const node_view& node : view.nodes) {
      for (const assignment& each : node.status.assignments) {
        if (each.replica.endpoint == settings().name && each.settings.model == settings().model &&
            !each.replica.is_follower()) {
          example_ = each;
          usual_ = usual_.value_or(kind_of(each, node.name()));
        }
      }
    }
    for (const node_view& node : view.nodes) {
      if (can_host(node, settings(), state)) {
        add_slots(node);
      }
    }
    std::ranges::stable_sort(slots, {}, [](const capacity_slot& slot) {
      return std::pair(!slot.is_running, slot.units);
    });
  }

  [[nodiscard]] std::uint32_t usual_cores() const {
    return settings().resources.cpus.value_or(usual_ ? usual_->threads : 1);
  }

  [[nodiscard]] double units_at_maximum() const {
    double units = 0;
    for (std::size_t index = 0; index < config::most_decoders(settings()); ++index) {
      units += index < slots.size() ? slots[index].units : expected_units(usual_cores());
    }
    return units;
  }

  /// Running ones first, and among them the slowest, as `replica_floor` counts.
  std::vector<capacity_slot> slots;

private:
  [[nodiscard]] const config::endpoint_settings& settings() const { return endpoint_->settings; }

  /// Fewer cores are taken to be slower in proportion, and more to be no faster.
  [[nodiscard]] double expected_units(std::uint32_t cores) const {
    if (!usual_ || usual_->model != settings().model) {
      return reference_units_per_minute;
    }
    return usual_->units_per_minute * std::min(1.0, static_cast<double>(cores) / usual_->threads);
  }

  void add_slots(const node_view& node) {
    const machine_capacity& machine = node.status.capacity;
    std::vector<assignment> placed;
    std::uint32_t cores_taken = 0;
    for (const assignment& each : node.status.assignments) {
      if (decodes_for(each, settings())) {
        const config::endpoint_settings& old = each.settings;
        if (old.model != settings().model || old.quantize != settings().quantize ||
            old.resources != settings().resources) {
          continue;
        }
        const auto ranks_here = static_cast<std::uint32_t>(
            std::ranges::count(each.ranks, node.name(), &rank_site::node));
        const std::uint32_t cores = each.grant.threads * std::max(ranks_here, 1U);
        slots.push_back({&node, cores, rated_units(*endpoint_, each, node.name()), true});
        cores_taken += cores;
      }
      placed.push_back(each);
    }
    assignment further = example_;
    further.replica.index = std::numeric_limits<std::uint32_t>::max();
    further.settings = settings();
    // A replica that shared a GPU would add nothing to what that can do.
    if (further.is_on_gpu && !further.settings.resources.gpus) {
      further.settings.resources.gpus = further.rank_count();
    }
    replica_rating kind = kind_of(further, node.name());
    kind.threads = std::min(usual_cores(), machine.cores);
    const replica_rating* known = find_rating(*endpoint_, kind);
    const std::uint32_t cores = kind.threads * further.rank_count();
    const double units = known != nullptr ? known->units_per_minute : expected_units(kind.threads);
    for (; cores_taken < machine.cores; cores_taken += cores) {
      --further.replica.index;
      auto found = fit_replica(further, std::array{host{&node, placed}});
      if (std::holds_alternative<no_room>(found)) {
        return;
      }
      slots.push_back({&node, cores, units});
      for (placed_worker& worker : std::get<0>(found)) {
        placed.push_back(std::move(worker.order));
      }
    }
  }

  const endpoint_record* endpoint_;
  /// The kind that further replicas are expected to be of.
  std::optional<replica_rating> usual_;
  assignment example_;
};

/// Replicas may share a core, but it can be sold only once.
class core_budget {
public:
  /// Takes up to `wanted` units from the slots that it may, and returns how many it got.
  template <class Filter>
  double take(std::vector<capacity_slot>& slots, double wanted, Filter may_take) {
    double got = 0;
    for (capacity_slot& slot : slots) {
      if (!may_take(slot)) {
        continue;
      }
      double& free = free_.try_emplace(slot.node, slot.node->status.capacity.cores).first->second;
      const double share =
          std::max(0.0, std::min({slot.unsold, free / slot.cores, (wanted - got) / slot.units}));
      slot.unsold -= share;
      free -= share * slot.cores;
      got += share * slot.units;
    }
    return got;
  }

private:
  std::map<const node_view*, double> free_;
};

} // namespace

std::map<std::string, double> sales_of(const desired_state& state, const std::string& endpoint) {
  std::map<std::string, double> sales;
  for (const config::tenant_settings& tenant : state.tenants) {
    if (const auto found = tenant.provisioned.find(endpoint); found != tenant.provisioned.end()) {
      sales.emplace(tenant.name, found->second);
    }
  }
  return sales;
}

double sold_units(const desired_state& state, const std::string& endpoint) {
  double sold = 0;
  for (const auto& sale : sales_of(state, endpoint)) {
    sold += sale.second;
  }
  return sold;
}

replica_rating kind_of(const assignment& replica, const std::string& node) {
  return {node, replica.settings.model, replica.settings.quantize, replica.grant.threads};
}

const replica_rating* find_rating(const endpoint_record& endpoint, const replica_rating& kind) {
  const auto found = std::ranges::find_if(endpoint.ratings, [&](const replica_rating& each) {
    return each.node == kind.node && each.model == kind.model && each.quantize == kind.quantize &&
           each.threads == kind.threads;
  });
  return found == endpoint.ratings.end() ? nullptr : &*found;
}

double rated_units(const endpoint_record& endpoint, const assignment& replica,
                   const std::string& node) {
  const replica_rating* rating = find_rating(endpoint, kind_of(replica, node));
  return rating != nullptr ? rating->units_per_minute : reference_units_per_minute;
}

std::uint32_t replica_floor(const endpoint_record& endpoint, const desired_state& state,
                            const cluster_view& view) {
  const config::endpoint_settings& settings = endpoint.settings;
  const std::uint32_t least = config::wanted_decoders(settings);
  const double sold = sold_units(state, settings.name);
  if (sold == 0) {
    return least;
  }
  // During a rollout, either those that serve or those that are to stay may be the slower ones.
  std::vector<double> all;
  std::vector<double> staying;
  for (const node_view& node : view.nodes) {
    for (const assignment& each : node.status.assignments) {
      if (node.is_alive() && decodes_for(each, settings)) {
        all.push_back(rated_units(endpoint, each, node.name()));
        if (each.revision == endpoint.revision && can_host(node, settings, state)) {
          staying.push_back(all.back());
        }
      }
    }
  }
  const double needed = std::max(replicas_to_cover(sold, all), replicas_to_cover(sold, staying));
  const double most = config::most_decoders(settings);
  return std::max(least, static_cast<std::uint32_t>(std::min(needed, most)));
}

sale_limits sale_limits_of(const endpoint_record& endpoint, const desired_state& state,
                           const cluster_view& view) {
  struct rival {
    endpoint_supply supply;
    double unmet = 0;
  };
  std::vector<rival> rivals;
  for (const endpoint_record& other : state.endpoints) {
    const double sold = sold_units(state, other.settings.name);
    if (sold > 0 && other.settings.name != endpoint.settings.name) {
      rivals.push_back({{other, state, view}, sold});
    }
  }
  core_budget budget;
  const auto serve_rivals = [&](auto may_take) {
    for (rival& each : rivals) {
      each.unmet -= budget.take(each.supply.slots, each.unmet, may_take);
    }
  };
  const auto any = [](const capacity_slot& /*slot*/) { return true; };
  serve_rivals([](const capacity_slot& slot) { return slot.is_running; });
  serve_rivals(
      [&](const capacity_slot& slot) { return !can_host(*slot.node, endpoint.settings, state); });
  serve_rivals(any);
  endpoint_supply own(endpoint, state, view);
  return {own.units_at_maximum(), budget.take(own.slots, all_units, any), own.usual_cores()};
}

} // namespace troupe::cluster
