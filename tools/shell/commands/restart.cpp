#include <algorithm>

#include <fmt/format.h>

#include "config/config_error.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/names.hpp"

namespace troupe::tools::shell {
namespace {

word_list actor_paths(const json& actors, std::string_view node) {
  return names_in(entries_with(actors, "node", node), "path");
}

/// An actor goes by its path, or by any end of it that no other has.
std::string find_actor(const session& shell, const std::string& node, const std::string& name) {
  all_nodes.find(shell, node);
  word_list matches;
  word_list last_parts;
  for (const std::string& path : actor_paths(shell.api.get("/tree"), node)) {
    if (path == name) {
      return path;
    }
    if (path.ends_with('/' + name)) {
      matches.push_back(path);
    }
    last_parts.push_back(path.substr(path.rfind('/') + 1));
  }
  if (matches.size() > 1) {
    throw config::config_error(fmt::format("'{}' could be {}", name, fmt::join(matches, " or ")));
  }
  if (matches.empty()) {
    throw std::runtime_error(fmt::format("node {} has no actor '{}'{}", node, name,
                                         suggest(name, last_parts, "; `tree` shows them")));
  }
  return matches.front();
}

void restart_actor(const session& shell, const std::string& node, const std::string& name) {
  const std::string path = find_actor(shell, node, name);
  shell.confirm(fmt::format("End {} on node {} as in a fault?", path, node));
  shell.report(shell.api.send("POST", all_nodes.path(node, "restart-actor"), {{"path", path}}));
}

const collection& kind_of_target(const session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  if (given.has("--endpoint") && given.has("--replica")) {
    throw config::config_error("give --endpoint or --replica, not both");
  }
  if (given.has("--endpoint") || given.has("--replica")) {
    const collection& said = given.has("--endpoint") ? all_endpoints : all_replicas;
    said.find(shell, name);
    return said;
  }
  word_list known;
  const auto is_in = [&](const collection& list) {
    const word_list names = names_in(shell.api.get(list.path()), list.key);
    known.insert(known.end(), names.begin(), names.end());
    return std::ranges::find(names, name) != names.end();
  };
  const bool is_endpoint = is_in(all_endpoints);
  const bool is_replica = is_in(all_replicas);
  if (is_endpoint && is_replica) {
    throw config::config_error(
        fmt::format("'{}' is an endpoint and a replica; add --endpoint or --replica", name));
  }
  if (!is_endpoint && !is_replica) {
    throw std::runtime_error(fmt::format("there is no endpoint or replica '{}'{}", name,
                                         suggest(name, known, "; an actor takes NODE ACTOR")));
  }
  return is_endpoint ? all_endpoints : all_replicas;
}

void restart(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  if (const auto actor = given.find("ACTOR")) {
    restart_actor(shell, name, *actor);
    return;
  }
  const collection& kind = kind_of_target(shell, given);
  shell.confirm(fmt::format("Restart {} {}?", kind.noun, name));
  shell.report(shell.api.send("POST", kind.path(name, "restart"), json::object()));
}

word_list target_names(const name_query& query) {
  word_list names;
  for (const name_source source :
       {names_of<all_endpoints>, names_of<all_replicas>, names_of<all_nodes>}) {
    const word_list more = source(query);
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

word_list actor_names(const name_query& query) {
  word_list names = actor_paths(get_quickly(query.shell, "/tree"), query.given["NAME"]);
  if (query.typed.find('/') == std::string_view::npos) {
    for (std::string& name : names) {
      name.erase(0, name.rfind('/') + 1);
    }
  }
  return names;
}

} // namespace

std::vector<command> restart_commands() {
  return {{"restart",
           "Restart an endpoint, a replica or an actor",
           restart,
           {{"NAME", "An endpoint or a replica; with ACTOR, a node", target_names},
            {"[ACTOR]", "Its name in `tree`, or its path", actor_names},
            {"--endpoint", "NAME is the endpoint, where a replica has the same name"},
            {"--replica", "NAME is the replica, where an endpoint has the same name"}}}};
}

} // namespace troupe::tools::shell
