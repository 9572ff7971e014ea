#include <algorithm>

#include <fmt/core.h>

#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

std::string parent_of(const json& actor) {
  const std::string path = text_at(actor, "path");
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "" : path.substr(0, slash);
}

void describe_actor(const json& actor, line& row) {
  const std::string path = text_at(actor, "path");
  row.push_back({path.substr(path.rfind('/') + 1)});
  const auto note = [&](const std::string& text, tone look) {
    if (!text.empty()) {
      row.push_back({"  " + text, look});
    }
  };
  const std::string state = text_at(actor, "state");
  const std::uint64_t restarts = number_at(actor, "restarts");
  note(text_at(actor, "strategy"), tone::faint);
  note(state == "running" ? "" : state, tone::bad);
  note(restarts == 0 ? "" : config::counted(restarts, "restart"), tone::warning);
  note(text_at(actor, "last_error"), tone::faint);
}

/// `stems` continue the branches of the ancestors.
void draw_children(const json& actors, const std::string& parent, const std::string& stems,
                   std::vector<line>& lines) {
  std::vector<const json*> children;
  for (const json& actor : actors) {
    if (parent_of(actor) == parent && text_at(actor, "path") != parent) {
      children.push_back(&actor);
    }
  }
  for (const json* child : children) {
    const bool is_last = child == children.back();
    lines.push_back({{stems + (is_last ? "└─ " : "├─ "), tone::faint}});
    describe_actor(*child, lines.back());
    draw_children(actors, text_at(*child, "path"), stems + (is_last ? "   " : "│  "), lines);
  }
}

void tree(session& shell, const arguments& given) {
  json actors = shell.api.get("/tree");
  if (const auto node = given.find("NODE")) {
    all_nodes.find(shell, *node);
    actors = entries_with(actors, "node", *node);
  }
  if (shell.wants_json) {
    print_json(actors);
    return;
  }
  word_list node_names = names_in(actors, "node");
  std::ranges::sort(node_names);
  node_names.erase(std::ranges::unique(node_names).begin(), node_names.end());
  std::vector<line> lines;
  for (const std::string& node : node_names) {
    lines.push_back({{node, tone::heading}});
    draw_children(entries_with(actors, "node", node), "", "", lines);
  }
  if (lines.empty()) {
    remark("No actors: the node is not up.");
  }
  print(lines);
}

} // namespace

std::vector<command> tree_commands() {
  return {{"tree",
           "Draw the live supervision tree",
           tree,
           {{"[NODE]", "Only that of this node", names_of<all_nodes>}}}};
}

} // namespace troupe::tools::shell
