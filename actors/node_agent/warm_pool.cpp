#include "actors/node_agent/warm_pool.hpp"

#include <algorithm>
#include <set>
#include <system_error>

#include <spdlog/spdlog.h>

#include "cluster/replicas/worker_spec.hpp"

namespace troupe::actors {
namespace {

/// Starting or ending a process holds up the node's actors for milliseconds, and a plan may change
/// hundreds of spares. Each change makes a new view, with which the work goes on.
constexpr std::size_t most_changes_at_once = 4;

/// Only our own engine reads its grant when it loads. The others are confined to it at their start.
bool is_started_for(const cluster::assignment& spare, const cluster::assignment& wanted) {
  return spare.replica == wanted.replica && spare.revision == wanted.revision &&
         (spare.grant == wanted.grant || spare.runtime == config::runtime_kind::troupe);
}

} // namespace

void warm_pool::follow(const cluster::cluster_view& view, cluster::time_point now) {
  if (!view.order || view.own().is_stopping) {
    spares_.clear();
    retired_.clear();
    return;
  }
  retire_unwanted(*view.order);
  std::size_t changes_left = most_changes_at_once;
  for (; changes_left > 0 && !retired_.empty(); --changes_left) {
    retired_.pop_back();
  }
  for (const cluster::assignment& order : view.order->spares) {
    // The time of an outside engine goes into its own server, which cannot start without a model.
    if (config::is_outside(order.runtime)) {
      continue;
    }
    spare& waiting = spares_.try_emplace(order.replica, spare{order}).first->second;
    if (waiting.process && *waiting.has_ended) {
      waiting.process.reset();
      waiting.next_start = now + waiting.backoff.after_failed_start();
    }
    if (changes_left > 0 && !waiting.process && now >= waiting.next_start) {
      start(waiting, view, now);
      changes_left -= waiting.process ? 1 : 0;
    }
  }
}

// One that has just become a replica is kept until the replica manager asks for its worker.
void warm_pool::retire_unwanted(const cluster::node_order& order) {
  std::set<cluster::replica_id> kept;
  for (const auto* list : {&order.spares, &order.assignments}) {
    for (const cluster::assignment& wanted : *list) {
      const auto found = spares_.find(wanted.replica);
      if (found != spares_.end() && is_started_for(found->second.order, wanted)) {
        kept.insert(wanted.replica);
      }
    }
  }
  for (auto& [replica, waiting] : spares_) {
    if (!kept.contains(replica) && waiting.process) {
      retired_.push_back(std::move(waiting));
    }
  }
  std::erase_if(spares_, [&](const auto& entry) { return !kept.contains(entry.first); });
}

std::unique_ptr<launched_worker> warm_pool::launch(const launch_request& request) {
  if (auto entry = spares_.extract(request.replica)) {
    std::unique_ptr<launched_worker>& process = entry.mapped().process;
    if (process && process->adopt(request)) {
      return std::move(process);
    }
  }
  return launch_(request);
}

std::vector<cluster::spare_view> warm_pool::views() const {
  std::vector<cluster::spare_view> all;
  for (const auto& [replica, waiting] : spares_) {
    if (waiting.process) {
      all.push_back({replica.endpoint, waiting.process->pid()});
    }
  }
  for (const spare& old : retired_) {
    all.push_back({old.order.replica.endpoint, old.process->pid()});
  }
  return all;
}

void warm_pool::start(spare& waiting, const cluster::cluster_view& view,
                      cluster::time_point now) const {
  std::optional<engine::replica_spec> spec = cluster::worker_spec(waiting.order, view);
  if (!spec) {
    return;
  }
  waiting.has_ended = std::make_shared<std::atomic<bool>>(false);
  try {
    waiting.process =
        launch_({.replica = waiting.order.replica,
                 .env = waiting.order.settings.env,
                 .on_output = [](std::string_view /*text*/) {},
                 .on_exit = [flag = waiting.has_ended](const auto& /*end*/) { *flag = true; },
                 .spec = std::move(*spec)});
  } catch (const std::system_error& error) {
    spdlog::warn("cannot start a spare worker for {}: {}", waiting.order.replica.endpoint,
                 error.what());
    waiting.next_start = now + waiting.backoff.after_failed_start();
  }
}

} // namespace troupe::actors
