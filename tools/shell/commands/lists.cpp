#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/columns.hpp"
#include "tools/shell/names.hpp"

namespace troupe::tools::shell {
namespace {

void status(session& shell, const arguments& /*given*/) {
  const json cluster = shell.api.get("/cluster");
  if (shell.wants_json) {
    print_json(cluster);
    return;
  }
  const std::string leader = text_at(cluster, "leader");
  print_pairs({
      {"cluster", {text_at(cluster, "name")}},
      {"node", {fmt::format("{} at {}", text_at(cluster, "node"), shell.api.url())}},
      {"leader", leader.empty()
                     ? fragment{"none: serving goes on, and changes are refused", tone::bad}
                     : fragment{fmt::format("{} in term {}", leader, text_at(cluster, "term"))}},
      {"version", {text_at(cluster, "version")}},
      {"token", {fmt::format("{} (role {})", text_at(cluster, "token"), text_at(cluster, "role"))}},
  });
}

void nodes(session& shell, const arguments& /*given*/) {
  print_list(shell, shell.api.get("/nodes"), node_columns(), "nodes");
}

void gpus(session& shell, const arguments& /*given*/) {
  print_list(shell, shell.api.get("/gpus"), gpu_columns(), "GPUs");
}

void endpoints(session& shell, const arguments& /*given*/) {
  print_list(shell, shell.api.get("/endpoints"), endpoint_columns(), "endpoints");
}

json narrowed_list(const session& shell, const arguments& given, const std::string& path) {
  json list = shell.api.get(path);
  for (const auto& [name, owners] : {std::pair{"ENDPOINT", all_endpoints}, {"--node", all_nodes}}) {
    if (const auto wanted = given.find(name)) {
      owners.find(shell, *wanted);
      list = entries_with(list, owners.noun, *wanted);
    }
  }
  return list;
}

void replicas(session& shell, const arguments& given) {
  print_list(shell, narrowed_list(shell, given, "/replicas"), replica_columns(), "replicas");
}

void workers(session& shell, const arguments& given) {
  print_list(shell, narrowed_list(shell, given, "/workers"),
             {number_column("PID", "pid"), text_column("NODE", "node"),
              text_column("REPLICA", "replica"), state_column(), number_column("RANK", "rank")},
             "workers");
}

} // namespace

std::vector<command> list_commands() {
  const std::vector<parameter> filters{
      {"[ENDPOINT]", "Only those of this endpoint", names_of<all_endpoints>},
      {"--node NODE", "Only those on this node", names_of<all_nodes>}};
  return {
      {"status", "Show the cluster, its leader and your role", status},
      {"nodes", "List the nodes", nodes},
      {"gpus", "List the GPUs, and who has them", gpus},
      {"endpoints", "List the endpoints", endpoints},
      {"replicas", "List the replicas, with their load", replicas, filters},
      {"workers", "List the worker processes", workers, filters},
  };
}

} // namespace troupe::tools::shell
