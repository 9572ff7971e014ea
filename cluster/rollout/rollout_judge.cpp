#include "cluster/rollout/rollout_judge.hpp"

#include <algorithm>
#include <list>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "cluster/placement/replica_draft.hpp"
#include "cluster/placement/replica_fit.hpp"
#include "cluster/placement/replica_goals.hpp"
#include "cluster/rollout/comparison.hpp"
#include "cluster/rollout/computation_id.hpp"
#include "cluster/rollout/revisions.hpp"
#include "cluster/types/media_pool.hpp"
#include "config/runtime_rules.hpp"

namespace troupe::cluster {
namespace {

/// A step lasts until it has had this many requests, within these times.
constexpr std::uint64_t requests_for_a_step = 50;
constexpr std::chrono::seconds shortest_step{2};
constexpr std::chrono::seconds longest_step{20};
/// A revision that has taken over is on probation until it has served this many.
constexpr std::uint64_t requests_for_proof = 20;
constexpr std::uint32_t most_restarts = 2;
/// Room may be about to come free, and requests that began before the rollout cannot switch.
constexpr std::chrono::seconds cramped_time{5};
/// Longer than a request takes from an ingress that had not heard of the last step.
constexpr std::chrono::seconds quiet_time{1};
constexpr std::chrono::minutes longest_farewell{10};

/// The replicas of one revision.
struct revision_replicas {
  std::uint32_t placed = 0;
  std::uint32_t ready = 0;
  std::uint32_t starting = 0;
  std::uint32_t pending = 0;
  std::uint32_t restarts = 0;
  std::uint64_t requests = 0;
  /// Of one that is not ready, and that nobody should wait for.
  std::optional<std::string> error;
  std::optional<std::string> last_error;
  std::string why_pending;
  /// Of those that are ready.
  std::set<std::string> computation_ids;
};

revision_replicas count_replicas(const std::string& endpoint, std::uint64_t revision,
                                 const std::vector<replica_view>& replicas) {
  revision_replicas count;
  for (const replica_view& each : replicas) {
    if (each.id.endpoint != endpoint || each.revision != revision) {
      continue;
    }
    count.requests += each.load.running + each.load.waiting;
    if (each.state == replica_state::draining || each.role == replica_role::prefill) {
      continue;
    }
    count.restarts += each.restarts;
    count.last_error = each.last_error ? each.last_error : count.last_error;
    count.placed += each.state == replica_state::pending ? 0 : 1;
    if (each.state == replica_state::ready) {
      ++count.ready;
      count.computation_ids.insert(computation_id_of(each));
    } else if (!each.has_settled) {
      ++count.starting;
    } else if (each.state == replica_state::pending) {
      ++count.pending;
      count.why_pending = each.last_error.value_or("");
    } else {
      count.error = each.last_error;
    }
  }
  return count;
}

event take_back(endpoint_record& endpoint, const std::string& fault, desired_state& state,
                const cluster_view& view) {
  const std::string name = endpoint.settings.name;
  event told{"rollout_failed", name,
             fmt::format("revision {} of endpoint {} is rolled back to revision {}: {}",
                         endpoint.revision, name, endpoint.previous.value().revision, fault)};
  roll_back(endpoint, ++state.version, view);
  constexpr std::size_t longest_kept = 1000;
  revision_record& failed = endpoint.previous.value();
  failed.fault = fault.substr(0, longest_kept);
  failed.failed_at = state.version;
  return told;
}

std::optional<event> review_probation(endpoint_record& endpoint, desired_state& state,
                                      const cluster_view& view) {
  const revision_trial trial = trial_of(endpoint, endpoint.revision, view);
  if (const std::optional<std::string> fault = how_broken(trial)) {
    return take_back(endpoint, *fault, state, view);
  }
  if (trial.served() < requests_for_proof) {
    return std::nullopt;
  }
  endpoint.probation = 0;
  return event{"rollout_proven", trial.endpoint,
               fmt::format("revision {} of endpoint {} has served {} requests and failed {}",
                           trial.revision, trial.endpoint, trial.served(), trial.failures)};
}

} // namespace

/// One look at one endpoint's rollout.
class rollout_judge::hearing {
public:
  hearing(endpoint_record& endpoint, rollout_record& rollout, desired_state& state,
          const cluster_view& view, std::uint32_t wanted, watch& notes, time_point now)
      : endpoint_(endpoint),
        rollout_(rollout),
        state_(state),
        view_(view),
        wanted_(wanted),
        notes_(notes),
        now_(now),
        previous_revision_(endpoint.previous.value().revision),
        fresh_(count_replicas(name(), endpoint.revision, view.replicas())),
        old_(count_replicas(name(), previous_revision_, view.replicas())),
        trial_(trial_of(endpoint, endpoint.revision, view)),
        draft_(draft_replica(endpoint, replica_role::both, view)),
        pool_(find_named(state.endpoints, media_pool_of(name()))),
        fresh_pool_(count_replicas(media_pool_of(name()), endpoint.revision, view.replicas())) {
    if (notes.step != rollout) {
      const bool has_been_ready = notes.step.id == rollout.id && notes.has_been_ready;
      notes = {rollout, now, trial_.served(), has_been_ready};
    }
    notes.has_been_ready = notes.has_been_ready || fresh_.ready > 0 || rollout.percent > 0;
    const auto since = [now](std::optional<time_point>& start, bool holds) {
      start = holds ? std::optional(start.value_or(now)) : std::nullopt;
    };
    since(notes.cramped_since,
          fresh_.pending + fresh_pool_.pending > 0 && std::holds_alternative<assignment>(draft_));
    since(notes.quiet_since, old_.requests == 0);
  }

  std::optional<event> decide() {
    if (rollout_.percent == 100 && rollout_.goal == 100) {
      const std::optional<std::string> fault = is_unproven() ? how_broken(trial_) : std::nullopt;
      return fault ? take_back(endpoint_, *fault, state_, view_) : conclude();
    }
    if (const std::optional<std::string> fault = find_fault()) {
      return take_back(endpoint_, *fault, state_, view_);
    }
    if (is_cramped() && !rollout_.makes_room) {
      rollout_.makes_room = true;
      return news("rollout_cramped",
                  fmt::format("has no room beside revision {}, whose replicas end one by one",
                              previous_revision_));
    }
    if (const std::uint32_t goal = next_goal(); goal != rollout_.goal) {
      rollout_.goal = goal;
      return news("rollout_growing",
                  fmt::format("gets replicas for {}% of the requests{}", goal, evidence()));
    }
    if (rollout_.percent != rollout_.goal && is_strong_enough()) {
      rollout_.percent = rollout_.goal;
      return news("rollout_stepped",
                  fmt::format("gets {}% of the requests, on {} replica{}", rollout_.percent,
                              fresh_.ready, fresh_.ready == 1 ? "" : "s"));
    }
    return std::nullopt;
  }

private:
  [[nodiscard]] const std::string& name() const { return endpoint_.settings.name; }

  [[nodiscard]] event news(std::string kind, const std::string& words) const {
    return {std::move(kind), name(),
            fmt::format("revision {} of endpoint {} {}", endpoint_.revision, name(), words)};
  }

  [[nodiscard]] bool is_cramped() const {
    return notes_.cramped_since && now_ - *notes_.cramped_since >= cramped_time;
  }

  [[nodiscard]] bool would_fit_alone(const assignment& replica) const {
    std::list<std::vector<assignment>> others;
    std::vector<host> hosts;
    for (const node_view& node : view_.nodes) {
      if (can_host(node, replica.settings, state_)) {
        std::erase_if(others.emplace_back(node.status.assignments), [&](const assignment& each) {
          return each.replica.endpoint == replica.settings.name;
        });
        hosts.push_back({&node, others.back()});
      }
    }
    return fits(replica, hosts);
  }

  /// A share is the operator's own choice, and may be meant to try a slower model.
  [[nodiscard]] bool is_judged() const {
    return !rollout_.is_rollback && !endpoint_.settings.scaling.traffic;
  }

  /// It has new workers and nothing else, so there is nothing to compare, and streams can move.
  [[nodiscard]] bool is_mere_restart() const {
    const config::endpoint_settings& settings = endpoint_.settings;
    return old_.ready > 0 && !old_.computation_ids.contains("") &&
           std::ranges::includes(fresh_.computation_ids, old_.computation_ids) &&
           config::with_live_keys(endpoint_.previous.value().settings, settings) == settings;
  }

  [[nodiscard]] bool is_unproven() const {
    return is_judged() && trial_.served() < requests_for_proof;
  }

  /// Until then, what the nodes say of its model is what they found for an earlier revision.
  [[nodiscard]] bool has_model_been_read() const {
    const model_edition edition{name(), endpoint_.revision, endpoint_.settings.model};
    return !config::needs_model_files(endpoint_.settings) ||
           std::ranges::any_of(view_.nodes, [&](const node_view& node) {
             const model_claim* claim = node.status.find_claim(edition);
             return claim != nullptr && (claim->error || claim->stage == claim_stage::held);
           });
  }

  [[nodiscard]] bool awaits_pool() const {
    return pool_ != nullptr && pool_->revision == endpoint_.revision && fresh_pool_.ready == 0;
  }

  [[nodiscard]] std::optional<std::string> why_pool_cannot_start() const {
    if (!awaits_pool() || rollout_.percent > 0 || fresh_pool_.starting > 0) {
      return std::nullopt;
    }
    const auto draft = draft_replica(*pool_, replica_role::both, view_);
    const auto* worker = std::get_if<assignment>(&draft);
    const bool has_no_place =
        worker != nullptr && is_cramped() && fresh_pool_.placed == 0 && !would_fit_alone(*worker);
    return has_no_place ? fresh_pool_.why_pending : fresh_pool_.error;
  }

  [[nodiscard]] std::optional<std::string> find_fault() const {
    // The other revision has been found worse already.
    if (rollout_.is_rollback && !endpoint_.previous.value().fault.empty()) {
      return std::nullopt;
    }
    if (const auto* why = std::get_if<obstacle>(&draft_);
        why != nullptr && why->kind == hindrance::model && has_model_been_read()) {
      return "it cannot start: " + why->reason;
    }
    if (const auto* replica = std::get_if<assignment>(&draft_);
        replica != nullptr && is_cramped() && fresh_.placed == 0 && !would_fit_alone(*replica)) {
      return "it cannot start: " + fresh_.why_pending;
    }
    if (!trial_.load_error.empty()) {
      return "its requests cannot be read: " + trial_.load_error;
    }
    if (!notes_.has_been_ready && fresh_.error && fresh_.starting == 0) {
      return "it cannot start: " + *fresh_.error;
    }
    if (const std::optional<std::string> why = why_pool_cannot_start()) {
      return "its media pool cannot start: " + *why;
    }
    if (!is_judged()) {
      return std::nullopt;
    }
    if (fresh_.restarts > most_restarts) {
      return fmt::format("its workers have been restarted {} times: {}", fresh_.restarts,
                         fresh_.last_error.value_or(""));
    }
    return how_worse(trial_, trial_of(endpoint_, previous_revision_, view_));
  }

  /// Whether it has the replicas for its goal, or all that it will get.
  [[nodiscard]] bool is_strong_enough() const {
    const std::uint32_t needed = replicas_for_share(wanted_, rollout_.goal);
    const bool has_all_room =
        rollout_.makes_room && is_cramped() && old_.placed + needed <= std::max(wanted_, needed);
    return fresh_.ready > 0 && !trial_.is_loading && !awaits_pool() &&
           (fresh_.ready >= needed || (fresh_.starting == 0 && has_all_room));
  }

  [[nodiscard]] std::uint32_t next_goal() const {
    if (const auto& fixed = endpoint_.settings.scaling.traffic) {
      return *fixed;
    }
    if (rollout_.is_rollback || fresh_.ready == 0) {
      return rollout_.goal;
    }
    // Without requests, or without replicas to compare it with, there is nothing to wait for.
    if (!view_.demand_of(name()).is_active || old_.placed == 0 || is_mere_restart()) {
      return 100;
    }
    const duration lasted = now_ - notes_.since;
    const bool is_over =
        rollout_.percent == rollout_.goal && lasted >= shortest_step &&
        (trial_.served() >= notes_.served_before + requests_for_a_step || lasted >= longest_step);
    return is_over ? *std::ranges::upper_bound(rollout_steps, rollout_.percent) : rollout_.goal;
  }

  [[nodiscard]] std::string evidence() const {
    const revision_trial proven = trial_of(endpoint_, previous_revision_, view_);
    if (trial_.served() == 0 || proven.served() == 0) {
      return "";
    }
    return fmt::format(
        ": it has served {} and failed {}, half within {:.3g} s, against {}, {} and {:.3g} s",
        trial_.served(), trial_.failures, trial_.seconds_for(0.5), proven.served(), proven.failures,
        proven.seconds_for(0.5));
  }

  std::optional<event> conclude() {
    const bool is_known = std::ranges::all_of(view_.nodes, [&](const node_view& node) {
      return !node.is_alive() || node.status.state_version >= rollout_.id;
    });
    const bool is_quiet = notes_.quiet_since && now_ - *notes_.quiet_since >= quiet_time;
    if (!(is_known && (is_quiet || is_mere_restart())) && now_ - notes_.since < longest_farewell) {
      return std::nullopt;
    }
    endpoint_.probation = is_unproven() ? rollout_.id : 0;
    endpoint_.rollout.reset();
    // Or the next revision would take all requests untried.
    if (std::exchange(endpoint_.settings.scaling.traffic, std::nullopt)) {
      endpoint_.version = ++state_.version;
    }
    return news("rollout_finished",
                fmt::format("has taken over from revision {}", previous_revision_));
  }

  endpoint_record& endpoint_;
  rollout_record& rollout_;
  desired_state& state_;
  const cluster_view& view_;
  std::uint32_t wanted_;
  watch& notes_;
  time_point now_;
  std::uint64_t previous_revision_;
  revision_replicas fresh_;
  revision_replicas old_;
  revision_trial trial_;
  std::variant<assignment, obstacle> draft_;
  /// Null unless it takes pictures.
  const endpoint_record* pool_;
  revision_replicas fresh_pool_;
};

std::vector<event> rollout_judge::advance(desired_state& state, const cluster_view& view,
                                          const scaling_advice& advice, time_point now) {
  std::erase_if(watches_, [&](const auto& each) {
    const endpoint_record* endpoint = find_named(state.endpoints, each.first);
    return endpoint == nullptr || !endpoint->rollout;
  });
  std::vector<event> events;
  for (endpoint_record& endpoint : state.endpoints) {
    const std::string& name = endpoint.settings.name;
    if (is_media_pool(name)) {
      continue;
    }
    if (endpoint.probation != 0 && endpoint.previous) {
      if (std::optional<event> verdict = review_probation(endpoint, state, view)) {
        events.push_back(std::move(*verdict));
      }
      continue;
    }
    // Until the view shows the last step, the replicas in it answer to an earlier one.
    const endpoint_record* seen = find_named(view.desired().endpoints, name);
    if (!endpoint.rollout || !endpoint.previous || seen == nullptr ||
        seen->rollout != endpoint.rollout) {
      continue;
    }
    const std::uint32_t wanted =
        wanted_replicas(endpoint, replica_group::decoders, advice, state, view);
    if (std::optional<event> step =
            hearing(endpoint, *endpoint.rollout, state, view, wanted, watches_[name], now)
                .decide()) {
      events.push_back(std::move(*step));
    }
  }
  return events;
}

} // namespace troupe::cluster
