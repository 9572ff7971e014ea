#include "tools/shell/commands/help.hpp"

#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/syntax/completion.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

void help(session& /*shell*/, const arguments& given) {
  const word_list words = given.all("COMMAND");
  if (words.empty()) {
    print_overview();
    return;
  }
  std::vector<std::pair<std::string, fragment>> family;
  for (const command& each : all_commands()) {
    if (words.size() == 1 && each.name.starts_with(words.front() + ' ')) {
      family.emplace_back(each.usage(), fragment{std::string(each.summary)});
    }
  }
  if (family.empty()) {
    print_help(parse_command(all_commands(), words).chosen());
  } else {
    print_pairs(family);
  }
}

word_list command_names(const name_query& query) {
  const word_list before = query.given.all("COMMAND");
  return next_in_names(all_commands(), before.empty() ? "" : before.back() + ' ');
}

void leave(session& shell, const arguments& /*given*/) {
  shell.is_over = true;
}

} // namespace

void print_help(const command& chosen) {
  print(line{{"Usage: "}, {chosen.usage() + " [FLAGS]", tone::heading}});
  print_text(fmt::format("{}.\n\n", chosen.summary));
  std::vector<std::pair<std::string, fragment>> rows;
  for (const auto list : {std::span(chosen.parameters), shared_flags()}) {
    for (const parameter& each : list) {
      rows.emplace_back(fmt::format("  {}", each.spelling), fragment{std::string(each.help)});
    }
  }
  print_pairs(rows);
}

void print_overview() {
  std::vector<std::pair<std::string, fragment>> rows;
  for (const topic& each : all_topics()) {
    rows.emplace_back(each.title, fragment{});
    for (const command& row : each.commands) {
      rows.emplace_back("  " + row.usage(), fragment{std::string(row.summary)});
    }
  }
  print_pairs(rows);
}

std::vector<command> help_commands() {
  return {
      {"help",
       "List the commands, or the flags of one",
       help,
       {{"[COMMAND...]", "The command to explain", command_names}}},
      {"exit", "Leave, as Ctrl-D does", leave},
      {"quit", "The same", leave},
  };
}

} // namespace troupe::tools::shell
