#include "tools/shell/progress.hpp"

#include <limits>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "tools/shell/names.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/text.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools::shell {
namespace {

/// From a replica and its place to how it is.
using replica_states = std::map<std::string, std::string>;

replica_states states_of(const json& replicas) {
  replica_states states;
  for (const json& replica : replicas) {
    const std::string node = text_at(replica, "node");
    std::string state = text_at(replica, "state");
    if (state == "pending" || state == "failed") {
      state += ": " + text_at(replica, "last_error");
    }
    states[text_at(replica, "id") + (node.empty() ? "" : " on " + node)] = state;
  }
  return states;
}

void announce_changes(const replica_states& before, const replica_states& after,
                      transport::status_line& status) {
  for (const auto& [replica, state] : after) {
    const auto earlier = before.find(replica);
    if (earlier == before.end() || earlier->second != state) {
      status.announce(visible(fmt::format("  {}: {}", replica, state)));
    }
  }
  for (const auto& [replica, state] : before) {
    if (!after.contains(replica) && !state.starts_with("pending")) {
      status.announce(visible(fmt::format("  {}: ended", replica)));
    }
  }
}

} // namespace

progress::progress(const session& shell, const arguments& given)
    : shell_(shell),
      timeout_seconds_(given.number("--timeout", 1, std::numeric_limits<std::int32_t>::max())) {}

void progress::await(const check& remaining, std::string_view endpoint) const {
  using std::chrono::steady_clock;
  const auto began = steady_clock::now();
  transport::status_line status;
  std::optional<replica_states> known;
  try {
    while (true) {
      json replicas = shell_.api.get(all_replicas.path());
      if (!endpoint.empty()) {
        replicas = entries_with(replicas, "endpoint", endpoint);
      }
      const replica_states states = states_of(replicas);
      if (!known) {
        known = states;
        std::erase_if(*known, [](const auto& entry) { return entry.second != "ready"; });
      }
      announce_changes(std::exchange(*known, states), states, status);

      const std::optional<std::string> left = remaining(replicas);
      if (!left) {
        return;
      }
      const auto taken = std::chrono::floor<std::chrono::seconds>(steady_clock::now() - began);
      if (timeout_seconds_ && taken.count() >= *timeout_seconds_) {
        throw std::runtime_error(
            fmt::format("after {} s, {}; the cluster goes on", *timeout_seconds_, *left));
      }
      status.update(visible(fmt::format("{} ({} s)", *left, taken.count())));
      pause_for(std::chrono::milliseconds(250));
    }
  } catch (const interrupted&) {
    throw interrupted("no longer waiting; the cluster goes on");
  }
}

} // namespace troupe::tools::shell
