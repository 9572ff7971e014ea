#include "cluster/sharding/shard_exchange.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "cluster/sharding/plan_check.hpp"
#include "cluster/sharding/shard_sites.hpp"

namespace troupe::cluster {
namespace {

/// Views come each second, and on every change.
constexpr std::chrono::milliseconds least_shard_tick{500};
/// For a plan to arrive, in either direction.
constexpr std::chrono::seconds plan_patience{10};

} // namespace

shard_effects shard_exchange::follow(const cluster_view& view, time_point now) {
  self_ = view.self;
  if (std::exchange(leader_, view.leader) == view.leader && now < next_tick_) {
    return {};
  }
  next_tick_ = now + least_shard_tick;

  sites_by_domain sites = shard_sites(view);
  const auto is_gone = [&](const auto& entry) { return !sites.contains(entry.first); };
  std::erase_if(plans_, is_gone);
  std::erase_if(led_, is_gone);
  if (!is_leader()) {
    led_.clear();
    return {};
  }
  shard_effects effects;
  for (auto& [domain, members] : sites) {
    lead(domain, std::move(members), now, effects);
  }
  return effects;
}

void shard_exchange::lead(const shard_domain& domain, std::vector<shard_site> sites, time_point now,
                          shard_effects& effects) {
  led_domain& led = led_.try_emplace(domain, led_domain{sharder(domain)}).first->second;
  if (const auto held = plans_.find(domain); held != plans_.end()) {
    led.planner.resume(*held->second, now);
  }
  led.planner.follow(std::move(sites), now);
  if (led.planner.tick(now)) {
    plans_[domain] = std::make_shared<const shard_plan>(led.planner.plan());
    led.digest.add(led.planner.plan().generation, led.planner.changes());
  }
  if (std::optional<event> news = led.digest.take(domain, now)) {
    effects.emplace_back(std::move(*news));
  }
}

shard_effects shard_exchange::report(std::vector<shard_load> loads, time_point now) {
  shard_effects effects;
  for (shard_load& load : loads) {
    const auto held = plans_.find(load.domain);
    const std::uint64_t generation = held != plans_.end() ? held->second->generation : 0;
    if (std::exchange(load.generation, generation) != generation && generation > 0) {
      effects.emplace_back(give_shard_plan{*held->second});
    }
  }
  if (is_leader()) {
    std::ranges::move(take(self_, shard_report{std::move(loads)}, now),
                      std::back_inserter(effects));
  } else if (leader_ && !loads.empty()) {
    effects.emplace_back(send_shard_message{*leader_, shard_report{std::move(loads)}});
  }
  return effects;
}

shard_effects shard_exchange::receive(const std::string& node, shard_message message,
                                      time_point now) {
  return std::visit([&](auto& body) { return take(node, std::move(body), now); }, message);
}

shard_effects shard_exchange::take(const std::string& node, shard_report report, time_point now) {
  shard_effects effects;
  for (shard_load& load : report.loads) {
    const auto found = led_.find(load.domain);
    if (found == led_.end()) {
      continue;
    }
    auto& [planner, digest, sent, asked_at] = found->second;
    const std::uint64_t generation = planner.plan().generation;
    if (load.generation > generation) {
      asked_at = asked_at.value_or(now);
      // A sharder that hears of a later generation outranks it, which is the last resort.
      if (now - *asked_at < plan_patience) {
        effects.emplace_back(send_shard_message{node, shard_plan_wanted{load.domain}});
        load.generation = generation;
      } else {
        asked_at.reset();
      }
    } else if (load.generation < generation) {
      if (sent_plan& last = sent[node];
          last.generation != generation || now - last.at >= plan_patience) {
        last = {generation, now};
        effects.emplace_back(send_shard_message{node, planner.plan()});
      }
    }
    planner.report(load, now);
  }
  return effects;
}

shard_effects shard_exchange::take(const std::string& node, const shard_plan_wanted& wish,
                                   time_point /*now*/) const {
  shard_effects effects;
  if (const auto held = plans_.find(wish.domain); held != plans_.end()) {
    effects.emplace_back(send_shard_message{node, *held->second});
  }
  return effects;
}

shard_effects shard_exchange::take(const std::string& node, shard_plan plan, time_point now) {
  const auto led = led_.find(plan.domain);
  const bool is_asked_for = led != led_.end() && led->second.asked_at;
  const auto held = plans_.find(plan.domain);
  const bool is_later = plan.generation > (held != plans_.end() ? held->second->generation : 0);
  if ((node != leader_ && !is_asked_for) || !is_later || !is_sound(plan)) {
    return {};
  }
  if (is_asked_for) {
    led->second.planner.resume(plan, now);
    led->second.asked_at.reset();
  }
  plans_[plan.domain] = std::make_shared<const shard_plan>(plan);
  shard_effects effects;
  effects.emplace_back(give_shard_plan{std::move(plan)});
  return effects;
}

void shard_exchange::lose(const std::string& node) {
  for (auto& [domain, led] : led_) {
    led.sent.erase(node);
  }
}

} // namespace troupe::cluster
