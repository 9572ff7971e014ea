#include "cluster/replicas/replica_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/endpoint_terms.hpp"
#include "cluster/replicas/worker_spec.hpp"

namespace troupe::cluster {
namespace {

/// Whoever waits for a replica waits through this many failures that another try might cure.
constexpr std::uint32_t failed_starts_to_settle = 3;

/// A peer's report of a new decoder may be this much slower than a prefill replica's start.
constexpr std::chrono::seconds decoder_report_grace{3};

} // namespace

replica_effects replica_set::follow(const cluster_view& view, time_point now) {
  if (is_closed_ || !view.order) {
    return {};
  }
  const auto terms = terms_in(view);
  gpus_ = view.own().capacity.gpus.devices;
  replica_effects effects = keep_only(view.order->assignments);
  for (const assignment& order : view.order->assignments) {
    // An earlier replica with this id may still be ending. A later view then starts this one.
    const auto [found, is_new] = slots_.try_emplace(order.replica);
    slot& replica = found->second;
    if (is_new) {
      replica.order = order;
      replica.view = {order.replica, view.self, order.revision, order.settings.model, order.role};
    }
    find_model(replica, view);
    watch_followers(replica, view);
    if (const auto own = terms.find(order.replica.endpoint); own != terms.end()) {
      replica.terms.due_seconds = own->second.targets.first_token_seconds;
    }
    if (const auto* endpoint = find_named(view.desired().endpoints, order.replica.endpoint)) {
      replica.terms.stated = endpoint->settings.scaling.concurrency_target;
    }
    show_concurrency(replica);
    if (replica.order.role == replica_role::prefill) {
      replica.decoders = look_for_decoders(replica.order, view);
    }
  }
  std::ranges::move(tick(now), std::back_inserter(effects));
  return effects;
}

replica_effects replica_set::tick(time_point now) {
  replica_effects effects;
  for (auto& [id, replica] : slots_) {
    choose_role(replica, now, effects);
    const auto* pause = std::get_if<paused>(&replica.phase);
    if (pause == nullptr || pause->until > now || !replica.spec || awaits_gpu_memory(replica)) {
      continue;
    }
    if (pause->until != time_point::min()) {
      ++replica.view.restarts;
    }
    replica.phase = starting{};
    replica.view.state = replica_state::starting;
    effects.emplace_back(launch_worker{id, *replica.spec, replica.order.settings.env});
  }
  return effects;
}

replica_effects replica_set::apply(const replica_id& replica, const replica_event& news,
                                   time_point now) {
  const auto found = slots_.find(replica);
  if (found == slots_.end()) {
    return {};
  }
  if (found->second.is_retired && std::holds_alternative<worker_ended>(news)) {
    slots_.erase(found);
    return {};
  }
  if (const auto* work = std::get_if<worker_work_measured>(&news)) {
    worker_work_measured with_gpu = *work;
    add_gpu_signs(found->second, with_gpu.vitals);
    return on(found->second, with_gpu, now);
  }
  return std::visit([&](const auto& details) { return on(found->second, details, now); }, news);
}

replica_effects replica_set::close() {
  is_closed_ = true;
  return keep_only({});
}

replica_effects replica_set::restart(const replica_id& replica, time_point now) {
  const auto found = slots_.find(replica);
  if (found == slots_.end()) {
    return {};
  }
  found->second.backoff = {};
  if (auto* pause = std::get_if<paused>(&found->second.phase)) {
    pause->until = std::min(pause->until, now);
    return tick(now);
  }
  found->second.view.state = replica_state::draining;
  return {dismiss_worker{replica}};
}

std::vector<replica_view> replica_set::views() const {
  std::vector<replica_view> views;
  views.reserve(slots_.size());
  for (const auto& [id, replica] : slots_) {
    views.push_back(replica.view);
  }
  return views;
}

void replica_set::find_model(slot& replica, const cluster_view& view) {
  const assignment& order = replica.order;
  const model_edition edition{order.replica.endpoint, order.revision, order.settings.model};
  if (auto spec = worker_spec(order, view)) {
    replica.spec = std::move(spec);
  }
  const model_claim* claim = view.own().find_claim(edition);
  if (!replica.spec && claim != nullptr && claim->error) {
    replica.view.state = replica_state::failed;
    replica.view.last_error = claim->error;
    replica.view.has_settled = true;
  }
}

// A follower that has no worker cannot tell its rank 0 why.
void replica_set::watch_followers(slot& replica, const cluster_view& view) {
  if (replica.order.ranks.empty() || replica.view.id.is_follower() || replica.view.has_settled) {
    return;
  }
  for (const node_view& node : view.nodes) {
    for (const replica_view& other : node.status.followers) {
      if (other.id.at_rank(0) == replica.view.id && other.revision == replica.view.revision &&
          other.has_settled && !other.has_been_ready && other.last_error) {
        replica.view.last_error = fmt::format("rank {}: {}", other.id.rank, *other.last_error);
        replica.view.has_settled = true;
      }
    }
  }
}

bool replica_set::awaits_gpu_memory(const slot& replica) const {
  return std::ranges::any_of(replica.order.grant.gpus, [&](const engine::gpu_grant& own) {
    std::uint64_t taken = own.memory_bytes;
    bool will_be_freed = false;
    for (const auto& [id, other] : slots_) {
      for (const engine::gpu_grant& grant : other.order.grant.gpus) {
        if (grant.uuid == own.uuid && !std::holds_alternative<paused>(other.phase)) {
          taken += grant.memory_bytes;
          will_be_freed = will_be_freed || other.is_retired;
        }
      }
    }
    const auto gpu = std::ranges::find(gpus_, own.uuid, &engine::gpu_state::uuid);
    return will_be_freed && gpu != gpus_.end() && taken > gpu->memory_bytes;
  });
}

void replica_set::add_gpu_signs(const slot& replica, process_vitals& vitals) const {
  constexpr double saturation = 0.9;
  for (const engine::gpu_grant& grant : replica.order.grant.gpus) {
    const auto gpu = std::ranges::find(gpus_, grant.uuid, &engine::gpu_state::uuid);
    if (gpu == gpus_.end()) {
      continue;
    }
    // What others take of a shared GPU says nothing about this worker.
    if (grant.memory_bytes == gpu->memory_bytes && gpu->memory_bytes > 0) {
      const double free =
          static_cast<double>(gpu->free_bytes) / static_cast<double>(gpu->memory_bytes);
      vitals.gpu_memory_share = std::max(vitals.gpu_memory_share, 1 - free);
    }
    vitals.is_gpu_saturated =
        vitals.is_gpu_saturated || std::min(gpu->busy, gpu->memory_busy) >= saturation;
  }
}

void replica_set::show_concurrency(slot& replica) {
  const auto& facts = replica.view.facts;
  if (facts && facts->runtime != config::runtime_kind::troupe) {
    replica.terms.slots = facts->slots;
    replica.view.concurrency = replica.learner.concurrency(replica.terms);
  }
}

void replica_set::choose_role(slot& replica, time_point now, replica_effects& effects) {
  if (replica.order.role != replica_role::prefill || replica.is_retired ||
      replica.view.id.is_follower()) {
    return;
  }
  const auto change_to = [&](replica_role role) {
    if (std::exchange(replica.view.role, role) != role) {
      const std::string id = to_string(replica.view.id);
      effects.emplace_back(
          event{"role_changed", id,
                fmt::format("replica {} {}: {}", id,
                            role == replica_role::both ? "decodes too, since no decoder is ready"
                                                       : "goes back to prefill only",
                            replica.decoders.reason)});
    }
  };
  const decoder_prospect prospect = replica.decoders.prospect;
  const auto* service = std::get_if<serving>(&replica.phase);
  if (prospect == decoder_prospect::ready) {
    replica.has_met_decoder = true;
    change_to(replica_role::prefill);
  } else if (service != nullptr &&
             (replica.has_met_decoder || prospect == decoder_prospect::stalled ||
              (prospect == decoder_prospect::unseen &&
               now - service->since >= decoder_report_grace))) {
    change_to(replica_role::both);
  }
}

replica_effects replica_set::keep_only(const std::vector<assignment>& wanted) {
  replica_effects effects;
  for (auto& [id, replica] : slots_) {
    if (!replica.is_retired && std::ranges::find(wanted, replica.order) == wanted.end()) {
      replica.is_retired = true;
      replica.view.state = replica_state::draining;
      effects.emplace_back(dismiss_worker{id});
    }
  }
  std::erase_if(slots_, [](const auto& entry) {
    return entry.second.is_retired && std::holds_alternative<paused>(entry.second.phase);
  });
  return effects;
}

replica_effects replica_set::on(slot& replica, const worker_started& news, time_point /*now*/) {
  replica.view.pid = news.pid;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_loaded& news, time_point now) {
  if (replica.view.state == replica_state::draining) {
    return {};
  }
  replica.phase = serving{now};
  replica.view.state = replica_state::ready;
  replica.view.has_been_ready = true;
  replica.view.facts = news.facts;
  replica.view.has_settled = true;
  replica.view.is_suspect = false;
  show_concurrency(replica);
  const std::string id = to_string(replica.view.id);
  if (replica.view.id.is_follower()) {
    return {};
  }
  replica_effects effects{event{"replica_ready", id, fmt::format("replica {} is ready", id)}};
  const std::pair weights{replica.order.revision, news.facts.weights_id};
  if (const auto before = std::exchange(replica.last_weights, weights);
      before && before->first == weights.first && before->second != weights.second) {
    const std::string& endpoint = replica.view.id.endpoint;
    effects.emplace_back(event{
        "model_changed", endpoint,
        fmt::format("replica {} has loaded other weights than its last worker had, which other "
                    "replicas may still serve; restart endpoint {}",
                    id, endpoint)});
  }
  choose_role(replica, now, effects);
  if (replica.view.role == replica_role::prefill && !replica.has_met_decoder) {
    effects.emplace_back(await_restart{now + decoder_report_grace});
  }
  return effects;
}

replica_effects replica_set::on(slot& replica, const worker_load_changed& news,
                                time_point /*now*/) {
  replica.view.load = news.load;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_kv_changed& news, time_point /*now*/) {
  const engine::kv_status before = std::exchange(replica.view.kv, news.kv);
  const std::string id = to_string(replica.view.id);
  replica_effects effects;
  for (const engine::kv_link_view& link : news.kv.links) {
    const auto earlier = std::ranges::find(before.links, link.peer, &engine::kv_link_view::peer);
    if (link.error && (earlier == before.links.end() || !earlier->error)) {
      effects.emplace_back(
          event{"kv_link_failed", id,
                fmt::format("a transfer between replica {} and {} on {} has failed: {}", id,
                            link.peer.replica, link.peer.node, *link.error)});
    }
  }
  return effects;
}

replica_effects replica_set::on(slot& replica, const worker_costs_changed& news,
                                time_point /*now*/) {
  replica.view.costs = news.costs;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_health_changed& news,
                                time_point /*now*/) {
  replica.view.health = news.health;
  return {};
}

// Steps that only look around would drown the other events.
replica_effects replica_set::on(slot& replica, const worker_work_measured& news, time_point now) {
  constexpr std::chrono::minutes quiet_time{1};
  const std::optional<std::string> reason = replica.learner.observe(news, replica.terms, now);
  const replica_concurrency before = replica.view.concurrency;
  show_concurrency(replica);
  const std::uint32_t target = replica.view.concurrency.target;
  if (!reason || (now < replica.quiet_until && 2 * target > before.target + 1)) {
    return {};
  }
  replica.quiet_until = now + quiet_time;
  return {event{"concurrency_learned", replica.view.id.endpoint,
                fmt::format("replica {} now aims at {} jobs at once: {}",
                            to_string(replica.view.id), target, *reason)}};
}

replica_effects replica_set::on(slot& replica, const worker_notice& news, time_point /*now*/) {
  const std::string id = to_string(replica.view.id);
  return {event{"replica_notice", id, fmt::format("replica {} {}", id, news.words)}};
}

replica_effects replica_set::on(slot& replica, const worker_leaving& news, time_point /*now*/) {
  replica.view.state = replica_state::draining;
  replica.view.is_suspect = news.is_suspect;
  return {};
}

replica_effects replica_set::on(slot& replica, const worker_ended& news, time_point now) {
  const auto* service = std::get_if<serving>(&replica.phase);
  const duration pause = service != nullptr ? replica.backoff.after_crash(now - service->since)
                                            : replica.backoff.after_failed_start();
  replica_view& view = replica.view;
  const bool was_suspected = news.cause == end_cause::hung || news.cause == end_cause::frozen;
  // One that cannot start again is broken, and holds up no other replica's restart.
  view.is_suspect = service != nullptr && (view.is_suspect || was_suspected);
  replica.phase = paused{now + pause};
  if (news.is_permanent || replica.backoff.failed_starts() >= failed_starts_to_settle) {
    view.has_settled = true;
  }
  view.state = replica_state::failed;
  view.last_error = news.error;
  view.pid.reset();
  view.facts.reset();
  view.costs.reset();
  view.load = {};
  view.kv = {};
  view.health = {};
  view.concurrency = {};
  replica.learner = {};
  const std::string id = to_string(view.id);
  return {await_restart{now + pause},
          event{"replica_failed", id,
                fmt::format("replica {} restarts in {:.1f} s: {}", id,
                            std::chrono::duration<double>(pause).count(), news.error)}};
}

} // namespace troupe::cluster
