#include "actors/admin_desk/command_clerk.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cluster/admin/edits.hpp"
#include "cluster/admin/open_commands.hpp"
#include "transport/wire/stored_state.hpp"

namespace troupe::actors {
namespace {

using cluster::admin_fault;
using cluster::admin_outcome;
using transport::wire::max_state_bytes;

void refuse_if_too_large(cluster::edit_result& result, const cluster::desired_state& before) {
  const std::size_t bytes = result.next ? transport::wire::encode_state(*result.next).size() : 0;
  if (bytes > max_state_bytes && bytes > transport::wire::encode_state(before).size()) {
    result = {{admin_fault::conflict,
               fmt::format("The cluster's state would have {} bytes, over the limit of {}.", bytes,
                           max_state_bytes)}};
  }
}

admin_outcome not_carried_out(const std::string& reason) {
  return {admin_fault::not_applied,
          fmt::format("No leader took the change: {}. Nothing has changed.", reason)};
}

std::optional<admin_outcome> obstacle_to_kill(const std::vector<cluster::actor_view>& actors,
                                              const std::string& path) {
  const auto found = std::ranges::find(actors, path, &cluster::actor_view::path);
  if (found == actors.end()) {
    std::vector<std::string> paths;
    std::ranges::transform(actors, std::back_inserter(paths), &cluster::actor_view::path);
    return admin_outcome{admin_fault::not_found, cluster::no_such("actor", path, paths).what()};
  }
  if (found == actors.begin()) {
    return admin_outcome{admin_fault::conflict,
                         "Nothing supervises the root; restart the node's process instead."};
  }
  if (!found->is_running) {
    return admin_outcome{admin_fault::conflict, "That actor is being restarted already."};
  }
  return std::nullopt;
}

} // namespace

void command_clerk::propose(const cluster::state_command& command,
                            const cluster::admin_caller& caller, const caf::actor_clock& clock,
                            const outcome_sink& answer) const {
  if (!controller) {
    answer(not_carried_out("the node that was asked is no controller"));
    return;
  }
  const auto result = std::make_shared<cluster::edit_result>();
  auto edit = [result, command, caller, &clock, deadline = clock.now() + cluster::command_timeout](
                  cluster::desired_state& state, const cluster::cluster_view& view) {
    if (clock.now() >= deadline) {
      result->outcome = not_carried_out("its turn came too late");
      return false;
    }
    *result = cluster::edit_state(command, caller, state, view);
    refuse_if_too_large(*result, state);
    state = result->next.value_or(state);
    return result->next.has_value();
  };
  auto done = [result, answer, sink = recorder](const std::optional<std::string>& failure) {
    for (cluster::event& event : result->events) {
      if (failure) {
        event.kind = "change_unconfirmed";
        event.message = "it may or may not have been stored that " + event.message;
      }
      sink.send(record_event{std::move(event)});
    }
    if (!failure) {
      answer(std::move(result->outcome));
    } else {
      answer(result->next ? cluster::unknown_outcome(*failure) : not_carried_out(*failure));
    }
  };
  controller->send(propose_change{std::move(edit), std::move(done)});
}

std::optional<std::string> command_clerk::perform(const cluster::node_command& command,
                                                  const cluster::admin_caller& caller,
                                                  const outcome_sink& answer) const {
  const auto announce = [&](const std::string& kind, const std::string& subject) {
    const std::string message = fmt::format("{} {} is told to restart", kind, subject);
    recorder.send(record_event{{kind + "_restart_ordered", subject, message, caller.name}});
    answer({.message = message});
  };
  if (const auto* restart = std::get_if<cluster::replace_worker>(&command)) {
    manager.send(restart_replica{restart->replica});
    announce("replica", to_string(restart->replica));
  } else if (const auto* logs = std::get_if<cluster::fetch_logs>(&command)) {
    agent.send(read_worker_log{logs->replica, [answer](const std::optional<std::string>& text) {
                                 answer({.message = text.value_or("")});
                               }});
  } else {
    const std::string& path = std::get<cluster::kill_actor>(command).path;
    if (const auto obstacle = obstacle_to_kill(tree->views(), path)) {
      answer(*obstacle);
      return std::nullopt;
    }
    announce("actor", path);
    return path;
  }
  return std::nullopt;
}

} // namespace troupe::actors
