#include "cluster/scaling/role_survey.hpp"

#include <algorithm>
#include <map>

#include "cluster/cost/prices.hpp"
#include "cluster/placement/sold_capacity.hpp"

namespace troupe::cluster {
namespace {

class mean_of_known {
public:
  void add(double value) {
    sum_ += value;
    count_ += value > 0 ? 1 : 0;
  }

  [[nodiscard]] double value() const { return count_ > 0 ? sum_ / count_ : 0; }

private:
  double sum_ = 0;
  double count_ = 0;
};

/// The others' costs are guessed from the length of requests that nobody here understands.
bool has_telling_units(config::runtime_kind runtime) {
  using enum config::runtime_kind;
  return runtime != command && runtime != remote && runtime != triton;
}

/// Until a target has been learned: the streams that prices assume, if the KV pool holds them, or
/// as many small requests, if one batch does.
double requests_for(const replica_view& replica, const engine::replica_facts& facts) {
  constexpr double tokens_for_a_stream = 1280;
  constexpr double tokens_for_a_text = 64;
  if (facts.runtime == config::runtime_kind::troupe) {
    const double pool = static_cast<double>(facts.kv_blocks) * engine::block_tokens;
    return std::clamp(pool / tokens_for_a_stream, 1.0, reference_streams);
  }
  const double batch = replica.costs ? replica.costs->step_tokens : 0;
  const double requests =
      batch == 0 || facts.counts_rows ? batch : std::max(batch / tokens_for_a_text, 1.0);
  return std::min(requests, reference_streams);
}

} // namespace

role_survey survey_role(const endpoint_record& endpoint, replica_group group,
                        const cluster_view& view) {
  role_survey survey;
  std::map<std::uint64_t, std::uint32_t> by_revision;
  mean_of_known units;
  mean_of_known targets;
  mean_of_known requests;
  for (const node_view& node : view.nodes) {
    for (const assignment& each : node.status.assignments) {
      if (!node.is_alive() || each.replica.is_follower() ||
          each.replica.endpoint != endpoint.settings.name ||
          (each.role == replica_role::prefill) != (group == replica_group::prefillers)) {
        continue;
      }
      survey.placed = std::max(survey.placed, ++by_revision[each.revision]);
      survey.example = each;
      const auto replica = std::ranges::find(node.status.replicas, each.replica, &replica_view::id);
      const bool is_seen = replica != node.status.replicas.end();
      survey.is_failing = survey.is_failing || (is_seen && replica->last_error &&
                                                replica->state != replica_state::ready);
      if (!is_seen || !replica->has_settled) {
        survey.starting.push_back(each.replica);
      } else if (replica->state == replica_state::ready && replica->facts) {
        survey.ready.push_back(each.replica);
        units.add(has_telling_units(each.runtime) ? rated_units(endpoint, each, node.name()) : 0);
        survey.with_prompts += replica->load.prompt_tokens > 0 ? 1 : 0;
        targets.add(replica->concurrency.target);
        requests.add(requests_for(*replica, *replica->facts));
        if (each.runtime != config::runtime_kind::troupe) {
          survey.cpus = survey.cpus.value_or(0) + replica->concurrency.cpus;
        }
      }
    }
  }
  survey.supply = {static_cast<std::uint32_t>(survey.ready.size()), units.value(), targets.value()};
  survey.assumed_requests = requests.value();
  if (const auto stated = endpoint.settings.scaling.concurrency_target;
      stated && group == replica_group::decoders) {
    survey.supply.concurrency_target = *stated;
  }
  return survey;
}

role_demand demand_on(const config::endpoint_settings& settings, replica_group group,
                      const endpoint_demand& demand, const role_survey& survey) {
  // Asleep, it would look sound.
  const bool is_active = demand.is_active || survey.is_failing;
  if (group == replica_group::prefillers) {
    return {.full_replicas = static_cast<double>(survey.with_prompts),
            .used = demand.used.prefill,
            .unmet = demand.unmet.prefill,
            .backlog = demand.backlog.prefill,
            .is_active = is_active};
  }
  const bool has_help = settings.split && settings.split->prefill.max > 0;
  const auto part = [&](const work_cost& units) { return has_help ? units.decode : units.total(); };
  // The lines are at the decoders, even while it is prompts that hold them up.
  const work_cost& asked = demand.backlog.total() > 0 ? demand.backlog : demand.used;
  const double own_share = asked.total() > 0 ? part(asked) / asked.total() : 1;
  return {demand.running,       own_share * demand.full_replicas,
          part(demand.used),    part(demand.unmet),
          part(demand.backlog), is_active};
}

} // namespace troupe::cluster
