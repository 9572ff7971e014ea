#include "cluster/membership/roster.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "cluster/types/state_format.hpp"

namespace troupe::cluster {

roster::roster(node_status own, std::vector<config::node_settings> configured,
               std::optional<node_order> remembered, time_point now)
    : own_(std::move(own)), started_(now), last_tick_(now), configured_(std::move(configured)) {
  own_.known_format = latest_format;
  if (remembered) {
    obey(std::move(*remembered), now);
  }
  update_members(now);
}

bool roster::knows(const node_status& status) const {
  const auto found = peers_.find(status.settings.name);
  return found != peers_.end() && found->second.view.is_alive() &&
         found->second.view.status.incarnation == status.incarnation;
}

status_change roster::hear(node_status status, time_point now) {
  const std::string name = status.settings.name;
  if (name == own_.settings.name) {
    return status_change::none;
  }
  const bool is_known = knows(status);
  peer& sender = peers_[name];
  sender.last_heard = now;
  if (!is_known) {
    events_.push_back(
        {"node_up", name, fmt::format("node {} is up, as process {}", name, status.pid)});
    sender.view.up_since = now;
  }
  const status_change change =
      is_known ? change_between(sender.view.status, status) : status_change::substance;
  sender.view.state = node_state::up;
  sender.view.status = std::move(status);
  return change;
}

bool roster::obey(node_order order, time_point now) {
  if (!order.stamp.follows(own_.obeyed)) {
    return false;
  }
  own_.obeyed = order.stamp;
  own_.state_version = order.desired.version;
  own_.assignments = order.assignments;
  order_ = std::move(order);
  update_members(now);
  return true;
}

bool roster::tick(time_point now) {
  const duration asleep = now - std::exchange(last_tick_, now) - (2 * roster_tick);
  bool has_changed = false;
  for (auto& [name, each] : peers_) {
    each.last_heard = std::min(now, each.last_heard + std::max(asleep, duration::zero()));
    if (each.view.state != node_state::down && now - each.last_heard >= silence_limit) {
      each.view.state = node_state::down;
      has_changed = true;
      events_.push_back(
          {"node_down", name,
           fmt::format("node {} has not been heard from for {} s", name, silence_limit.count())});
    }
  }
  return has_changed;
}

std::vector<event> roster::take_events() {
  return std::exchange(events_, {});
}

std::vector<std::string> roster::peers_to_tell(status_change change) const {
  std::vector<std::string> names;
  names.reserve(peers_.size());
  for (const auto& [name, each] : peers_) {
    const config::node_settings& node = each.view.status.settings;
    if (change == status_change::substance || node.http || node.controller) {
      names.push_back(name);
    }
  }
  return names;
}

cluster_view roster::view() const {
  cluster_view view{.self = own_.settings.name, .order = order_, .leader = leader()};
  view.nodes.push_back({own_, node_state::up, started_});
  for (const auto& [name, each] : peers_) {
    view.nodes.push_back(each.view);
  }
  std::ranges::sort(view.nodes, {}, &node_view::name);
  for (node_view& node : view.nodes) {
    if (node.is_alive()) {
      node.state = state_of_live(node.status);
    }
  }
  return view;
}

void roster::offer_memory() {
  if (order_ && !leader()) {
    own_.remembered = order_->desired;
  } else {
    own_.remembered.reset();
  }
}

std::optional<std::string> roster::leader() const {
  std::optional<std::string> found;
  std::uint64_t highest_term = own_.obeyed.term;
  const auto consider = [&](const node_status& status) {
    if (status.leads_in_term && *status.leads_in_term >= highest_term) {
      highest_term = *status.leads_in_term;
      found = status.settings.name;
    }
  };
  consider(own_);
  for (const auto& [name, each] : peers_) {
    if (each.view.is_alive()) {
      consider(each.view.status);
    }
  }
  return found;
}

/// The store says who the members are. The file says so until there is an order, and always says
/// where the controllers are, so that a node with an outdated order can find a leader.
void roster::update_members(time_point now) {
  std::set<std::string> members;
  const auto admit = [&](const config::node_settings& node) {
    members.insert(node.name);
    if (node.name != own_.settings.name) {
      peers_.try_emplace(node.name, peer{{.status = {.settings = node}}, now});
    }
  };
  for (const config::node_settings& node : configured_) {
    if (!order_ || node.controller || find_named(order_->desired.nodes, node.name) != nullptr) {
      admit(node);
    }
  }
  if (order_) {
    for (const node_record& node : order_->desired.nodes) {
      admit(node.settings);
    }
  }
  std::erase_if(peers_, [&](const auto& entry) {
    return !entry.second.view.is_alive() && !members.contains(entry.first);
  });
}

node_state roster::state_of_live(const node_status& status) const {
  const node_record* record =
      order_ ? find_named(order_->desired.nodes, status.settings.name) : nullptr;
  const bool is_drained = record != nullptr && record->drain != drain_mode::none;
  return status.is_stopping || is_drained ? node_state::draining : node_state::up;
}

} // namespace troupe::cluster
