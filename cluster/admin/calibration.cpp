#include "cluster/admin/calibration.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cluster/cost/prices.hpp"
#include "cluster/placement/sold_capacity.hpp"
#include "cluster/types/admin_outcome.hpp"

namespace troupe::cluster {
namespace {

/// Two measurements of like replicas are taken for equal unless one is this many times the other.
constexpr double measuring_noise = 1.5;

struct measured_replica {
  replica_id id;
  replica_rating kind;
  engine::step_costs costs;
  engine::replica_facts facts;
};

bool can_set_prices(const engine::step_costs& costs) {
  const double seconds = seconds_on(costs).of(typical_work()).total();
  return std::isfinite(seconds) && seconds > 0;
}

/// Of the current revision only: an older one may run another model.
std::vector<measured_replica> measured_replicas(const endpoint_record& endpoint,
                                                const cluster_view& view) {
  std::vector<measured_replica> found;
  for (const node_view& node : view.nodes) {
    const std::vector<assignment>& orders = node.status.assignments;
    for (const replica_view& replica : node.status.replicas) {
      if (!node.is_alive() || replica.id.endpoint != endpoint.settings.name ||
          replica.revision != endpoint.revision || !replica.costs) {
        continue;
      }
      const auto order = std::ranges::find(orders, replica.id, &assignment::replica);
      if (order != orders.end() && can_set_prices(*replica.costs)) {
        found.push_back({replica.id, kind_of(*order, node.name()), *replica.costs,
                         replica.facts.value_or(engine::replica_facts{})});
      }
    }
  }
  return found;
}

bool are_alike(const replica_rating& left, const replica_rating& right) {
  return left.model == right.model && left.quantize == right.quantize &&
         left.threads == right.threads;
}

/// `expected` if the measurement does not clearly say otherwise.
double denoised(double measured, double expected) {
  const bool is_near =
      measured < expected * measuring_noise && expected < measured * measuring_noise;
  return is_near ? expected : measured;
}

std::string origin_of(const measured_replica& replica) {
  const replica_rating& kind = replica.kind;
  return fmt::format("{} on {}, with {} thread{}", to_string(replica.id), kind.node, kind.threads,
                     kind.threads == 1 ? "" : "s");
}

std::string price_words(const measured_replica& replica) {
  const price_list prices = units_on(replica.costs);
  if (!replica.facts.counts_rows && !config::is_batched(replica.facts.runtime)) {
    return to_string(prices);
  }
  return fmt::format("1,000 {} cost {:.4g}", replica.facts.counts_rows ? "rows" : "tokens",
                     1000 * prices.uncached_input);
}

void make_reference(endpoint_record& endpoint, const measured_replica& replica) {
  endpoint.reference = {origin_of(replica), replica.costs, units_on(replica.costs)};
  endpoint.ratings = {replica.kind};
}

/// Returns null if its kind has a rating already.
const replica_rating* rate(endpoint_record& endpoint, const price_list& prices,
                           const measured_replica& replica) {
  if (find_rating(endpoint, replica.kind) != nullptr) {
    return nullptr;
  }
  replica_rating rating = replica.kind;
  rating.units_per_minute = units_per_minute(replica.costs, prices);
  if (!endpoint.ratings.empty() && are_alike(rating, endpoint.ratings.front())) {
    rating.units_per_minute =
        denoised(rating.units_per_minute, endpoint.ratings.front().units_per_minute);
  }
  return &endpoint.ratings.emplace_back(std::move(rating));
}

/// The oldest go first, but never that of the reference replica.
void trim_ratings(endpoint_record& endpoint, std::size_t replicas) {
  constexpr std::size_t spare_ratings = 32;
  while (endpoint.ratings.size() > (2 * replicas) + spare_ratings) {
    endpoint.ratings.erase(endpoint.ratings.begin() + 1);
  }
}

const measured_replica& chosen_replica(const std::vector<measured_replica>& replicas,
                                       const endpoint_record& endpoint,
                                       const std::optional<std::string>& wanted) {
  if (replicas.empty()) {
    throw admin_error(admin_fault::conflict,
                      fmt::format("No current replica of endpoint {} has measured its costs yet; "
                                  "try again once one has been ready for a while.",
                                  endpoint.settings.name));
  }
  std::vector<std::string> known;
  for (const measured_replica& each : replicas) {
    const bool is_of_reference_kind =
        !endpoint.ratings.empty() && find_rating(endpoint, each.kind) == endpoint.ratings.data();
    known.push_back(to_string(each.id));
    if (wanted ? known.back() == *wanted : is_of_reference_kind) {
      return each;
    }
  }
  if (wanted) {
    throw no_such("measured replica", *wanted, known);
  }
  return replicas.front();
}

price_list scaled_by(price_list prices, double factor) {
  for (double* price : {&prices.uncached_input, &prices.cached_input, &prices.output,
                        &prices.prefill_attention, &prices.decode_attention, &prices.media}) {
    *price *= factor;
  }
  return prices;
}

} // namespace

std::vector<event> adopt_measurements(desired_state& state, const cluster_view& view) {
  std::vector<event> events;
  for (endpoint_record& endpoint : state.endpoints) {
    const std::string& name = endpoint.settings.name;
    const std::vector<measured_replica> replicas = measured_replicas(endpoint, view);
    for (const measured_replica& replica : replicas) {
      if (!endpoint.reference) {
        make_reference(endpoint, replica);
        events.push_back({"endpoint_calibrated", name,
                          fmt::format("endpoint {} is priced so that {}, does 100 model units a "
                                      "minute: {}",
                                      name, origin_of(replica), price_words(replica))});
      } else if (const auto* rating = rate(endpoint, endpoint.reference->prices, replica)) {
        events.push_back({"replica_rated", to_string(replica.id),
                          fmt::format("replica {}, counts for {:.0f} model units a minute",
                                      origin_of(replica), rating->units_per_minute)});
        trim_ratings(endpoint, replicas.size());
      }
    }
  }
  return events;
}

void recalibrate(endpoint_record& endpoint, const recalibrate_endpoint& command,
                 const cluster_view& view) {
  const std::vector<measured_replica> replicas = measured_replicas(endpoint, view);
  const measured_replica& chosen = chosen_replica(replicas, endpoint, command.replica);
  const endpoint_record old = endpoint;
  make_reference(endpoint, chosen);
  price_list& prices = endpoint.reference.value().prices;
  if (old.reference && !command.rescales) {
    const double rate_now = units_per_minute(chosen.costs, old.reference->prices);
    prices = scaled_by(prices, rate_now / reference_units_per_minute);
    const replica_rating* rated = find_rating(old, chosen.kind);
    endpoint.ratings.front().units_per_minute =
        rated != nullptr ? denoised(rate_now, rated->units_per_minute) : rate_now;
  }
  for (const measured_replica& replica : replicas) {
    rate(endpoint, prices, replica);
  }
}

std::string to_string(const price_list& prices) {
  constexpr double tokens = 1000;
  return fmt::format(
      "1,000 tokens cost {:.4g} in, {:.4g} cached and {:.4g} out, and {:.4g} in and {:.4g} out for "
      "each 1,000 of their context",
      tokens * prices.uncached_input, tokens * prices.cached_input, tokens * prices.output,
      tokens * tokens * prices.prefill_attention, tokens * tokens * prices.decode_attention);
}

} // namespace troupe::cluster
