#include <algorithm>
#include <ctime>

#include <fmt/chrono.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/columns.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/full_screen.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

json take_snapshot(const session& shell) {
  json snapshot;
  for (const std::string part : {"cluster", "nodes", "endpoints", "replicas"}) {
    snapshot[part] = get_quickly(shell, "/" + part);
  }
  snapshot["events"] = get_quickly(shell, "/events?limit=8");
  return snapshot;
}

line headline(const json& snapshot) {
  std::uint64_t running = 0;
  std::uint64_t waiting = 0;
  for (const json& endpoint : at(snapshot, "endpoints")) {
    running += number_at(endpoint, "running");
    waiting += number_at(endpoint, "waiting");
  }
  const std::string leader = text_at(at(snapshot, "cluster"), "leader");
  return {{text_at(at(snapshot, "cluster"), "name"), tone::heading},
          {fmt::format("  {:%T}  ", fmt::localtime(std::time(nullptr))), tone::faint},
          leader.empty() ? fragment{"no leader", tone::bad} : fragment{"leader " + leader},
          {fmt::format("  {} running, {} waiting", running, waiting)}};
}

std::vector<line> page_of(json snapshot) {
  // A short screen loses the bottom of the page, which should be the oldest events.
  std::ranges::reverse(snapshot["events"].get_ref<json::array_t&>());
  std::vector<line> page{headline(snapshot)};
  for (auto [part, columns] : {std::pair{"nodes", node_columns()},
                               {"endpoints", endpoint_columns()},
                               {"replicas", replica_columns()},
                               {"events", brief_event_columns()}}) {
    const std::vector<line> lines = listing(std::move(columns)).lines_for(at(snapshot, part));
    if (!lines.empty()) {
      page.emplace_back();
      page.insert(page.end(), lines.begin(), lines.end());
    }
  }
  return page;
}

void keep_showing(const session& shell, std::vector<line> page, std::chrono::seconds interval) {
  full_screen screen;
  while (screen.show(page, interval)) {
    try {
      page = page_of(take_snapshot(shell));
    } catch (const no_reply&) {
      // The first two pieces are the cluster's name and the time of what is shown.
      page.front().resize(2);
      page.front().push_back({fmt::format("stale: no answer from {}", shell.api.url()), tone::bad});
    }
  }
}

void top(session& shell, const arguments& given) {
  const std::chrono::seconds interval(given.number("--interval", 1, 3600).value_or(1));
  const json snapshot = take_snapshot(shell);
  if (shell.wants_json) {
    print_json(snapshot);
  } else if (!full_screen::is_available()) {
    print(page_of(snapshot));
  } else {
    try {
      keep_showing(shell, page_of(snapshot), interval);
    } catch (const interrupted&) {
      return;
    }
  }
}

} // namespace

std::vector<command> top_commands() {
  return {{"top",
           "Watch the whole cluster on one screen",
           top,
           {{"--interval SECONDS", "Between updates (default: 1)"}}}};
}

} // namespace troupe::tools::shell
