#include "cluster/placement/endpoint_round.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "cluster/placement/gpu_room.hpp"
#include "cluster/placement/node_room.hpp"

namespace troupe::cluster {
namespace {

replica_role role_in(replica_group group, const config::endpoint_settings& settings) {
  if (group == replica_group::prefillers) {
    return replica_role::prefill;
  }
  return settings.split ? replica_role::decode : replica_role::both;
}

} // namespace

endpoint_round::endpoint_round(situation facts, const endpoint_record& endpoint, round_goal goal,
                               std::set<std::uint32_t>& used_indices, placement& placed,
                               plan_outcome& outcome)
    : facts_(facts),
      endpoint_(endpoint),
      used_indices_(used_indices),
      placed_(placed),
      outcome_(outcome),
      group_(goal.group),
      role_(role_in(goal.group, endpoint.settings)),
      wanted_(goal.wanted) {
  const std::string& name = endpoint.settings.name;
  for (const node_view& node : facts.view.nodes) {
    std::map<std::uint32_t, member> seen;
    for (const replica_view& replica : node.status.replicas) {
      if (replica.id.endpoint == name) {
        used_indices_.insert(replica.id.index);
        const bool is_ready = replica.state == replica_state::ready;
        seen[replica.id.index] = {replica.id, &node, is_ready, replica.has_settled && !is_ready};
      }
    }
    if (!node.is_alive()) {
      continue;
    }
    for (const assignment& each : placed.assignments.at(node.name())) {
      if (each.replica.endpoint != name) {
        continue;
      }
      used_indices_.insert(each.replica.index);
      if (each.replica.is_follower() || (each.revision == goal.previous_revision) !=
                                            (endpoint.revision == goal.previous_revision)) {
        continue;
      }
      member& found =
          seen.try_emplace(each.replica.index, member{each.replica, &node}).first->second;
      found.drain = drain_of(each, node);
      if ((each.role == replica_role::prefill) != (group_ == replica_group::prefillers)) {
        others_.push_back(found);
      } else if (each.revision == endpoint.revision && each.role == role_ &&
                 is_well_placed(each, node) && !placed.makes_way(each.replica)) {
        current_.push_back(found);
        is_failing_ = is_failing_ || found.is_failing;
      } else {
        outdated_.push_back(found);
      }
    }
  }
}

void endpoint_round::grow() {
  place_missing();
  place_stand_ins();
}

void endpoint_round::shrink() {
  retire_surplus();
  retire_outdated();
  rebalance();
}

bool endpoint_round::is_all_ready() const {
  return std::ranges::all_of(current_, &member::is_ready);
}

void endpoint_round::place_missing() {
  for (std::size_t count = current_.size(); count < wanted_; ++count) {
    std::variant<opening, obstacle> found = find_opening();
    if (auto* spot = std::get_if<opening>(&found)) {
      place(std::move(*spot), fmt::format("{} of {} are placed", count, wanted_));
      continue;
    }
    const obstacle& why = std::get<obstacle>(found);
    lacks_room_ = why.kind == hindrance::room;
    is_failing_ = is_failing_ || why.kind == hindrance::model;
    outcome_.pending.push_back({.id = unused_id(),
                                .revision = endpoint_.revision,
                                .model = endpoint_.settings.model,
                                .role = role_,
                                .state = replica_state::pending,
                                .last_error = why.reason,
                                .has_settled = why.kind != hindrance::passing});
    used_indices_.insert(outcome_.pending.back().id.index);
  }
}

/// While the current revision cannot start, one that does is kept at strength.
void endpoint_round::place_stand_ins() {
  if (!is_failing_ || lacks_room_) {
    return;
  }
  const std::optional<assignment> proven = proven_replica();
  auto strength = static_cast<std::size_t>(std::ranges::count(current_, true, &member::is_ready) +
                                           std::ranges::count_if(outdated_, stays));
  for (; proven && strength < wanted_; ++strength) {
    std::variant<opening, obstacle> found = find_opening(*proven);
    if (auto* spot = std::get_if<opening>(&found)) {
      place(std::move(*spot), fmt::format("revision {} stands in for {}, which cannot start",
                                          proven->revision, endpoint_.revision));
    }
  }
}

std::optional<assignment> endpoint_round::proven_replica() const {
  std::optional<assignment> proven;
  for (const std::vector<member>* list : {&others_, &outdated_}) {
    for (const member& old : *list) {
      const std::vector<assignment>& there = placed_.assignments.at(old.node->name());
      const assignment& order = *std::ranges::find(there, old.id, &assignment::replica);
      const bool has_group = group_ == replica_group::decoders || order.settings.split;
      if (old.is_ready && order.revision != endpoint_.revision && has_group) {
        proven = order;
        proven->grant = {};
        proven->role = role_in(group_, order.settings);
      }
    }
  }
  return proven;
}

/// Those that are not serving go first, and then those that are most crowded.
void endpoint_round::retire_surplus() {
  while (current_.size() > wanted_) {
    const auto victim = std::ranges::max_element(current_, {}, [&](const member& each) {
      return std::tuple(!each.is_ready, crowding(*each.node), each.id.index);
    });
    if (current_.size() == wanted_ + 1 && !victim->is_ready && placed_.moves.contains(victim->id)) {
      return;
    }
    if (is_last_resort(*victim)) {
      break;
    }
    retire(current_, static_cast<std::size_t>(victim - current_.begin()),
           fmt::format("{} are placed and {} wanted", current_.size(), wanted_));
  }
  for (const member& each : current_) {
    placed_.moves.erase(each.id);
  }
}

void endpoint_round::retire_outdated() {
  std::ranges::stable_sort(outdated_, std::greater{}, &member::is_ready);
  for (std::size_t index = outdated_.size(); index-- > 0;) {
    const member& old = outdated_[index];
    const drain_mode drain = old.drain;
    std::size_t to_keep = wanted_;
    if (lacks_room_) {
      // A drained node is left for good. Elsewhere, ending one replica makes room for the next.
      // The last decoder stays all the same, but an endpoint can do without prefill replicas.
      to_keep = std::max<std::size_t>(drain == drain_mode::none ? wanted_ - 1 : current_.size(),
                                      role_ == replica_role::prefill ? 0 : 1);
    }
    // One that may stay does not make way for one that has to go.
    const auto counts = [&](const member& each) {
      return each.is_ready && each.id != old.id && (stays(each) || !stays(old));
    };
    const auto others = static_cast<std::size_t>(std::ranges::count_if(current_, counts) +
                                                 std::ranges::count_if(outdated_, counts));
    // One that has never served would otherwise hold its room against the replica that mends it.
    const bool is_in_the_way = lacks_room_ && !old.is_ready && drain == drain_mode::none;
    if ((others >= to_keep && !is_last_resort(old)) || is_in_the_way ||
        ((lacks_room_ || is_failing_ || wanted_ == 0) && drain == drain_mode::forced)) {
      const char* reason =
          placed_.makes_way(old.id) ? "it has moved to make room" : "it is outdated";
      retire(outdated_, index, drain == drain_mode::none ? reason : "its node drains");
    }
  }
}

void endpoint_round::rebalance() {
  if (current_.empty() || current_.size() != wanted_ || !outdated_.empty() ||
      ready_count() != wanted_) {
    return;
  }
  const auto most_crowded = std::ranges::max_element(
      current_, {}, [&](const member& each) { return crowding(*each.node); });
  const member mover = std::move(*most_crowded);
  // It moves only if it would find a better place, were it placed anew.
  current_.erase(most_crowded);
  std::variant<opening, obstacle> found = find_opening();
  auto* spot = std::get_if<opening>(&found);
  const node_view* target = spot != nullptr ? spot->front().node : nullptr;
  const bool is_better = target != nullptr && crowding(*target) < crowding(*mover.node);
  current_.push_back(mover);
  if (is_better && facts_.now - target->up_since >= rebalance_delay) {
    placed_.moves.insert(spot->front().order.replica);
    place(std::move(*spot), "node " + mover.node->name() + " has more than its share");
  }
}

std::variant<endpoint_round::opening, obstacle> endpoint_round::find_opening() const {
  std::variant<assignment, obstacle> draft = draft_replica(endpoint_, role_, facts_.view);
  if (const auto* why = std::get_if<obstacle>(&draft)) {
    return *why;
  }
  return find_opening(std::get<assignment>(std::move(draft)));
}

std::variant<endpoint_round::opening, obstacle> endpoint_round::find_opening(
    assignment replica) const {
  replica.replica = unused_id();
  std::vector<host> hosts;
  for (const node_view& node : facts_.view.nodes) {
    if (suits(node, replica.settings) &&
        !placed_.is_kept_from(node.name(), endpoint_.settings.name)) {
      hosts.push_back({&node, placed_.assignments.at(node.name())});
    }
  }
  if (hosts.empty()) {
    return obstacle{hindrance::room, replica.settings.node_labels.empty()
                                         ? "every node is down or draining"
                                         : "no node that is up has all of its node_labels"};
  }
  std::ranges::stable_sort(hosts, {}, [&](const host& place) {
    const node_view& node = *place.node;
    const auto replicas = static_cast<double>(place.placed.size() + 1);
    return std::tuple(crowding(node).first > 0,
                      !has_cores(node.status.capacity, place.placed, replica), crowding(node),
                      replicas / node.status.capacity.cores,
                      role_ == replica_role::prefill ? distance_to_decoders(node) : 0);
  });
  std::variant<opening, no_room> found = fit_replica(replica, hosts);
  if (const auto* why = std::get_if<no_room>(&found)) {
    return obstacle{hindrance::room, facts_.view.nodes.size() == 1
                                         ? why->reason
                                         : fmt::format("no node has room; on {}, {}",
                                                       why->node->name(), why->reason)};
  }
  return std::get<opening>(std::move(found));
}

replica_id endpoint_round::unused_id() const {
  replica_id id{endpoint_.settings.name, 0};
  while (used_indices_.contains(id.index)) {
    ++id.index;
  }
  return id;
}

void endpoint_round::place(opening spot, const std::string& reason) {
  const auto& [node, replica] = spot.front();
  const auto [in_rack, on_node] = crowding(*node);
  const bool has_role = replica.role != replica_role::both;
  outcome_.events.push_back(replica_news(
      "replica_placed", replica.replica,
      fmt::format("starts on {}{}{}, beside {} of its {} there and {} in the rack: {}",
                  node->name(), spot.size() > 1 ? fmt::format(" with {} ranks", spot.size()) : "",
                  has_role ? fmt::format(" to {}", to_string(replica.role)) : "", on_node,
                  has_role ? "role" : "endpoint", in_rack, reason)));
  used_indices_.insert(replica.replica.index);
  (replica.revision == endpoint_.revision ? current_ : outdated_)
      .push_back({replica.replica, node});
  for (placed_worker& worker : spot) {
    placed_.assignments.at(worker.node->name()).push_back(std::move(worker.order));
  }
}

void endpoint_round::retire(std::vector<member>& list, std::size_t index,
                            const std::string& reason) {
  const member& old = list[index];
  outcome_.events.push_back(
      replica_news("replica_retired", old.id, "ends on " + old.node->name() + ": " + reason));
  placed_.remove(old.id);
  list.erase(list.begin() + static_cast<std::ptrdiff_t>(index));
}

drain_mode endpoint_round::drain_of(const node_view& node) const {
  const bool is_leaving = facts_.advice.leaving_nodes.contains(node.name());
  return std::max(cluster::drain_of(node, facts_.desired),
                  is_leaving ? drain_mode::gentle : drain_mode::none);
}

drain_mode endpoint_round::drain_of(const assignment& replica, const node_view& node) const {
  drain_mode strongest = drain_of(node);
  for (const rank_site& rank : replica.ranks) {
    if (const node_view* other = facts_.view.find_node(rank.node)) {
      strongest = std::max(strongest, drain_of(*other));
    }
  }
  return strongest;
}

bool endpoint_round::is_well_placed(const assignment& replica, const node_view& node) const {
  for (std::uint32_t rank = 0; rank < replica.rank_count(); ++rank) {
    const node_view* own = rank == 0 ? &node : facts_.view.find_node(replica.ranks[rank].node);
    // It is null on a node that a new leader has yet to hear from.
    const assignment* worker =
        own != nullptr ? placed_.find(own->name(), replica.replica.at_rank(rank)) : nullptr;
    if (worker != nullptr && (!suits(*own, endpoint_.settings) ||
                              has_troubled_gpu(own->status.capacity.gpus, *worker))) {
      return false;
    }
  }
  return true;
}

bool endpoint_round::suits(const node_view& node, const config::endpoint_settings& settings) const {
  return drain_of(node) == drain_mode::none && can_host(node, settings, facts_.desired);
}

std::pair<std::size_t, std::size_t> endpoint_round::crowding(const node_view& node) const {
  std::pair<std::size_t, std::size_t> counts;
  for (const member& each : current_) {
    counts.first += share_a_rack(*each.node, node) ? 1 : 0;
    counts.second += each.node == &node ? 1 : 0;
  }
  return counts;
}

int endpoint_round::distance_to_decoders(const node_view& node) const {
  int distance = 2;
  for (const member& decoder : others_) {
    if (share_a_rack(*decoder.node, node)) {
      distance = std::min(distance, decoder.node == &node ? 0 : 1);
    }
  }
  return distance;
}

bool endpoint_round::is_last_resort(const member& replica) const {
  return role_ == replica_role::prefill && replica.is_ready && ready_count() == 1 &&
         std::ranges::none_of(others_, &member::is_ready);
}

std::size_t endpoint_round::ready_count() const {
  return static_cast<std::size_t>(std::ranges::count(current_, true, &member::is_ready) +
                                  std::ranges::count(outdated_, true, &member::is_ready));
}

} // namespace troupe::cluster
