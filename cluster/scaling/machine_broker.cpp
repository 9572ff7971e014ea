#include "cluster/scaling/machine_broker.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "cluster/cost/seconds.hpp"

namespace troupe::cluster {
namespace {

/// A node that restarts is missing for a moment too.
constexpr std::chrono::seconds shortage_time{5};
constexpr std::chrono::seconds pause_after_failure{30};
constexpr std::chrono::minutes longest_boot{15};
constexpr std::chrono::minutes longest_shutdown{5};

std::set<std::string> live_names(const cluster_view& view) {
  std::set<std::string> names;
  for (const node_view& node : view.nodes) {
    if (node.is_alive()) {
      names.insert(node.name());
    }
  }
  return names;
}

std::string resources_text(const machine_resources& resources) {
  return fmt::format("{}{:.1f} cores and {} MiB",
                     resources.gpus > 0 ? fmt::format("{:.2f} GPUs, ", resources.gpus) : "",
                     resources.cores, resources.memory_bytes >> 20U);
}

} // namespace

bool is_elastic(const config::node_settings& node) {
  const auto label = node.labels.find("elastic");
  return !node.controller && label != node.labels.end() && label->second == "true";
}

machine_effects machine_broker::follow(const machine_outlook& outlook, const cluster_view& view,
                                       time_point now) {
  machine_effects effects;
  follow_arrival(outlook, view, now, effects);
  follow_idle(outlook, view, now, effects);
  const bool is_short = outlook.missing != machine_resources{};
  missing_since_ = is_short ? std::optional(missing_since_.value_or(now)) : std::nullopt;
  if (running_ || now < next_order_) {
    return effects;
  }
  const auto is_empty = [&](const std::string& name) {
    const node_status& status = view.find_node(name)->status;
    return !removed_.contains(name) && status.runs_nothing() && status.assignments.empty();
  };
  if (const auto empty = std::ranges::find_if(leaving_, is_empty); empty != leaving_.end()) {
    removed_.emplace(*empty, now);
    effects.emplace_back(running_.emplace(machine_order{*empty, outlook}));
    effects.emplace_back(
        event{"machine_removing", *empty, fmt::format("node {} is empty, and is removed", *empty)});
  } else if (missing_since_ && now - *missing_since_ >= shortage_time && !awaited_ &&
             (!incurable_ || incurable_->memory_bytes != outlook.missing.memory_bytes ||
              outlook.missing.cores >= incurable_->cores + 1)) {
    awaited_ = {now, live_names(view)};
    effects.emplace_back(running_.emplace(machine_order{"", outlook}));
    effects.emplace_back(
        event{"machine_adding", view.self,
              fmt::format(
                  "a machine is added: in {:.0f} s the endpoints want {}, of which {} have no room",
                  boot_seconds_, resources_text(outlook.wanted), resources_text(outlook.missing))});
  }
  return effects;
}

machine_effects machine_broker::finish(const std::optional<std::string>& failure, time_point now) {
  const std::string node =
      std::exchange(running_, std::nullopt).value_or(machine_order{}).node_to_remove;
  if (!failure) {
    return {};
  }
  next_order_ = now + pause_after_failure;
  if (node.empty()) {
    awaited_.reset();
  }
  removed_.erase(node);
  return {event{"machine_command_failed", node.empty() ? "machines" : node,
                fmt::format("the command to {} is tried again in {} s: {}",
                            node.empty() ? "add a machine" : "remove node " + node,
                            pause_after_failure.count(), *failure)}};
}

void machine_broker::follow_arrival(const machine_outlook& outlook, const cluster_view& view,
                                    time_point now, machine_effects& effects) {
  if (outlook.missing == machine_resources{}) {
    incurable_.reset();
  }
  if (!awaited_) {
    return;
  }
  const awaited_machine asked = *awaited_;
  for (const std::string& name : live_names(view)) {
    if (asked.nodes_before.contains(name)) {
      continue;
    }
    boot_seconds_ = seconds_between(asked.asked_at, now);
    awaited_.reset();
    missing_since_.reset();
    if (outlook.missing != machine_resources{} &&
        std::ranges::count(outlook.idle_nodes, name) > 0) {
      incurable_ = outlook.missing;
      effects.emplace_back(event{
          "machine_useless", name,
          fmt::format("node {} has no room for the {} that are missing, so no more are added for "
                      "those; look at the pending replicas' sizes and node_labels",
                      name, resources_text(outlook.missing))});
    }
    return;
  }
  if (now - asked.asked_at > longest_boot) {
    awaited_.reset();
  }
}

void machine_broker::follow_idle(const machine_outlook& outlook, const cluster_view& view,
                                 time_point now, machine_effects& effects) {
  const std::set<std::string> live = live_names(view);
  const auto is_idle = [&](const std::string& name) {
    return std::ranges::count(outlook.idle_nodes, name) > 0;
  };
  std::erase_if(removed_, [&](const auto& each) {
    const auto& [name, since] = each;
    if (!live.contains(name)) {
      effects.emplace_back(node_removed{name});
      return true;
    }
    if (running_ || now - since < longest_shutdown) {
      return false;
    }
    idle_since_.erase(name);
    leaving_.erase(name);
    effects.emplace_back(
        event{"machine_command_failed", name,
              fmt::format("node {} is still up {} minutes after its removal, and is used again",
                          name, longest_shutdown.count())});
    return true;
  });
  std::erase_if(leaving_, [&](const std::string& name) {
    return !removed_.contains(name) && !is_idle(name);
  });
  std::erase_if(idle_since_, [&](const auto& each) { return !is_idle(each.first); });
  for (const std::string& name : outlook.idle_nodes) {
    const double seconds = seconds_between(idle_since_.try_emplace(name, now).first->second, now);
    if (seconds >= idle_seconds_ && is_elastic(view.find_node(name)->status.settings) &&
        leaving_.insert(name).second) {
      effects.emplace_back(
          event{"machine_leaving", name,
                fmt::format("node {} is emptied: for {:.0f} s the others have had room for the {} "
                            "that the endpoints want",
                            name, seconds, resources_text(outlook.wanted))});
    }
  }
}

} // namespace troupe::cluster
