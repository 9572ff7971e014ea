#include <fmt/core.h>

#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/progress.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

std::optional<std::string> left_to_drain(const session& shell, const std::string& name,
                                         const json& replicas) {
  if (text_at(all_nodes.find(shell, name), "drain") == "none") {
    throw std::runtime_error(fmt::format("node {} has been undrained meanwhile", name));
  }
  const json left = entries_with(replicas, "node", name);
  if (left.empty()) {
    return std::nullopt;
  }
  std::uint64_t requests = 0;
  for (const json& replica : left) {
    requests += number_at(replica, "running") + number_at(replica, "waiting");
  }
  return fmt::format("node {} still has {} with {}", name, config::counted(left.size(), "replica"),
                     config::counted(requests, "request"));
}

void drain(session& shell, const arguments& given) {
  const std::string name = given["NODE"];
  const bool is_forced = given.has("--force");
  const progress draining(shell, given);
  const std::string replicas =
      config::counted(number_at(all_nodes.find(shell, name), "replicas"), "replica");
  shell.confirm(fmt::format("Drain node {} ({}){}?", name, replicas,
                            is_forced ? ", even if that leaves an endpoint with none" : ""));
  shell.report(shell.api.send("POST", all_nodes.path(name, "drain"), {{"force", is_forced}}));
  if (given.has("--no-wait")) {
    return;
  }
  draining.await([&](const json& all) { return left_to_drain(shell, name, all); });
  if (!shell.wants_json) {
    print(line{{fmt::format("node {} is drained", name)}});
  }
}

void undrain(session& shell, const arguments& given) {
  all_nodes.find(shell, given["NODE"]);
  shell.report(shell.api.send("POST", all_nodes.path(given["NODE"], "undrain"), json::object()));
}

void forget(session& shell, const arguments& given) {
  const std::string name = given["NODE"];
  const std::string state = text_at(all_nodes.find(shell, name), "state");
  shell.confirm(fmt::format("Forget node {}, which is {}?", name, state));
  shell.report(shell.api.send("DELETE", all_nodes.path(name), nullptr));
}

} // namespace

std::vector<command> node_commands() {
  constexpr parameter node{"NODE", "The node", names_of<all_nodes>};
  return {
      {"drain",
       "Move a node's replicas away, replacements first",
       drain,
       {node,
        {"--force", "Also end an endpoint's last replica that has nowhere to go"},
        {"--no-wait", "Return at once; the drain goes on"},
        timeout_flag}},
      {"undrain", "Let a node take replicas again", undrain, {node}},
      {"forget", "Remove a node that is down from the cluster", forget, {node}},
  };
}

} // namespace troupe::tools::shell
