#include "cluster/cost/endpoint_terms.hpp"

#include <algorithm>

#include "cluster/cost/prices.hpp"

namespace troupe::cluster {
namespace {

endpoint_terms terms_of(const endpoint_record* endpoint, const engine::step_costs& estimate) {
  const config::target_settings stated =
      endpoint != nullptr ? endpoint->settings.targets : config::target_settings{};
  const reference_replica* reference =
      endpoint != nullptr && endpoint->reference ? &*endpoint->reference : nullptr;
  return {.prices = reference != nullptr ? reference->prices : units_on(estimate),
          .targets = targets_for(stated, reference != nullptr ? reference->costs : estimate),
          .is_calibrated = reference != nullptr,
          .is_wait_stated = stated.first_token_seconds.has_value()};
}

double least_units_at(const endpoint_record* endpoint) {
  if (endpoint == nullptr || !endpoint->reference) {
    return 0;
  }
  const auto& [origin, costs, prices] = *endpoint->reference;
  const double units_per_second = prices.uncached_input / seconds_on(costs).uncached_input;
  return units_per_second * costs.step_seconds / reference_streams;
}

} // namespace

engine::step_costs costs_of(const replica_view& replica) {
  if (replica.costs) {
    return *replica.costs;
  }
  // Of weights, by one core in a prompt; and how many prompt tokens one reading of them is worth.
  constexpr double usual_bytes_per_second = 5e10;
  constexpr double tokens_per_reading = 4;
  constexpr double least_token_seconds = 1e-6;
  // Attention costs as much as the weights do at about this context.
  constexpr double context_of_equal_cost = 4096;
  constexpr std::uint32_t usual_step_tokens = 256;

  const engine::replica_facts facts = replica.facts.value_or(engine::replica_facts{});
  const std::uint32_t timed = replica.load.nanoseconds_per_prompt_token;
  const double guess = static_cast<double>(facts.weight_bytes) /
                       (usual_bytes_per_second * std::max(facts.threads, 1U));
  const double token = std::max(timed > 0 ? timed * 1e-9 : guess, least_token_seconds);
  return {.step_seconds = tokens_per_reading * token,
          .token_seconds = token,
          .attended_seconds = token / context_of_equal_cost,
          .step_tokens = facts.step_tokens > 0 ? facts.step_tokens : usual_step_tokens};
}

latency_targets targets_for(const config::target_settings& stated,
                            const engine::step_costs& reference) {
  constexpr double steps_to_first_token = 32;
  constexpr double least_first_token_seconds = 5;
  constexpr double most_first_token_seconds = 20;
  constexpr double most_tokens_per_second = 20;
  constexpr double most_slowdown = 4;

  const double full_step = reference.seconds({.tokens = reference.step_tokens});
  const double lone_token = reference.seconds({.tokens = 1, .readouts = 1});
  const double token_seconds =
      std::max({full_step / 2, most_slowdown * lone_token, 1 / most_tokens_per_second});
  return {
      .first_token_seconds = stated.first_token_seconds.value_or(std::clamp(
          steps_to_first_token * full_step, least_first_token_seconds, most_first_token_seconds)),
      .token_seconds = stated.tokens_per_second ? 1 / *stated.tokens_per_second : token_seconds};
}

std::map<std::string, endpoint_terms, std::less<>> terms_in(const cluster_view& view) {
  std::map<std::string, endpoint_terms, std::less<>> terms;
  const std::vector<endpoint_record>& endpoints = view.desired().endpoints;
  for (const endpoint_record& endpoint : endpoints) {
    if (endpoint.reference) {
      terms.emplace(endpoint.settings.name, terms_of(&endpoint, {}));
    }
  }
  for (const node_view& node : view.nodes) {
    for (const replica_view& replica : node.status.replicas) {
      const std::string& name = replica.id.endpoint;
      if (replica.facts && !terms.contains(name)) {
        terms.emplace(name, terms_of(find_named(endpoints, name), costs_of(replica)));
      }
      if (replica.facts && config::is_batched(replica.facts->runtime)) {
        terms.at(name).least_units = least_units_at(find_named(endpoints, name));
      }
    }
  }
  return terms;
}

} // namespace troupe::cluster
