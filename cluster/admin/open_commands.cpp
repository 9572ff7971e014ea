#include "cluster/admin/open_commands.hpp"

#include <utility>

#include <fmt/core.h>

namespace troupe::cluster {
namespace {

bool is_reachable(const cluster_view& view, const std::string& node) {
  const node_view* found = view.find_node(node);
  return found != nullptr && found->is_alive();
}

bool shows(const cluster_view& view, const admin_outcome& outcome) {
  return !outcome.mark || *outcome.mark <= state_mark{view.desired().term, view.desired().version};
}

} // namespace

admin_outcome unknown_outcome(const std::string& reason) {
  return {
      admin_fault::outcome_unknown,
      fmt::format("This may or may not have been done: {}. Look before you try again.", reason)};
}

std::optional<std::uint64_t> open_commands::add(const std::optional<std::string>& node,
                                                answerer answer, const cluster_view& view,
                                                time_point now) {
  std::string obstacle;
  if (!node) {
    obstacle = fmt::format(
        "Node {} knows of no leader: an election is under way, or too few "
        "controllers can be reached. Serving goes on",
        view.self);
  } else if (!is_reachable(view, *node)) {
    obstacle = fmt::format("Node {} cannot be reached", *node);
  } else if (commands_.size() >= max_open_commands) {
    obstacle = fmt::format("{} commands are under way already", max_open_commands);
  } else {
    commands_.emplace(next_id_, command{*node, std::move(answer), now + command_timeout});
    return next_id_++;
  }
  answer({admin_fault::not_applied, obstacle + ". Nothing has changed."});
  return std::nullopt;
}

void open_commands::hear(const std::string& node, std::uint64_t id, admin_outcome outcome,
                         const cluster_view& view) {
  const auto found = commands_.find(id);
  if (found == commands_.end() || found->second.node != node) {
    return;
  }
  if (shows(view, outcome)) {
    found->second.answer(std::move(outcome));
    commands_.erase(found);
  } else {
    found->second.outcome = std::move(outcome);
  }
}

void open_commands::follow(const cluster_view& view, time_point now) {
  settle([&](const command& each) -> std::optional<admin_outcome> {
    if (each.outcome && shows(view, *each.outcome)) {
      return each.outcome;
    }
    if (now >= each.deadline) {
      const char* lack = each.outcome ? "sent the state that it spoke of" : "answered";
      return unknown_outcome(
          fmt::format("node {} has not {} within {} s", each.node, lack, command_timeout.count()));
    }
    if (!each.outcome && !is_reachable(view, each.node)) {
      return unknown_outcome(fmt::format("node {} went down before it answered", each.node));
    }
    return std::nullopt;
  });
}

void open_commands::lose_link(const std::string& node) {
  settle([&](const command& each) -> std::optional<admin_outcome> {
    if (each.node != node || each.outcome) {
      return std::nullopt;
    }
    return unknown_outcome(fmt::format("the link to node {} broke before it answered", node));
  });
}

void open_commands::abandon_all() {
  settle([](const command& /*each*/) { return unknown_outcome("this node's admin desk ended"); });
}

void open_commands::settle(
    const std::function<std::optional<admin_outcome>(const command&)>& verdict) {
  for (auto next = commands_.begin(); next != commands_.end();) {
    if (std::optional<admin_outcome> outcome = verdict(next->second)) {
      next->second.answer(std::move(*outcome));
      next = commands_.erase(next);
    } else {
      ++next;
    }
  }
}

} // namespace troupe::cluster
