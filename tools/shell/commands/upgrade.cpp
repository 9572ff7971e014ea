#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

void show_upgrade(session& shell, const arguments& /*given*/) {
  json upgrade = shell.api.get("/upgrade");
  const json nodes = shell.api.get("/nodes");
  if (shell.wants_json) {
    upgrade["nodes"] = nodes;
    print_json(upgrade);
    return;
  }
  listing({text_column("NODE", "name"), state_column(), text_column("BUILD", "build"),
           number_column("READS FORMAT", "known_format")})
      .print_rows(nodes);
  const std::string rest =
      at(upgrade, "finalized") == true
          ? "There is nothing to finalize."
          : fmt::format("`upgrade finalize` allows format {}.", text_at(upgrade, "latest_format"));
  print_text("\n");
  print(line{
      {fmt::format("The store has format {}, and may take up to {}. {}",
                   text_at(upgrade, "stored_format"), text_at(upgrade, "allowed_format"), rest)}});
}

void finalize_upgrade(session& shell, const arguments& /*given*/) {
  shell.confirm("Let the store take a format that earlier releases cannot read?");
  shell.report(shell.api.send("POST", "/upgrade/finalize", json::object()));
}

} // namespace

std::vector<command> upgrade_commands() {
  return {
      {"upgrade status", "Show each node's build, and the store's format", show_upgrade},
      {"upgrade finalize", "Allow the new settings, once all nodes are upgraded", finalize_upgrade},
  };
}

} // namespace troupe::tools::shell
