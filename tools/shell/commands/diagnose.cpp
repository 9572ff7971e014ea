#include <fmt/core.h>

#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/columns.hpp"
#include "tools/shell/commands/diagnosis.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

void print_findings(const json& report) {
  const json& endpoint = report["endpoint"];
  print(line{{fmt::format(
      "{} ({}) is {}, and has had {} in the last 15 minutes.", text_at(endpoint, "name"),
      text_at(endpoint, "model"), text_at(endpoint, "state"),
      report["requests"].is_null()
          ? "unknown requests"
          : config::counted(number_at(report["requests"], "requests"), "request"))}});
  for (const json& finding : report["findings"]) {
    print(line{{"- " + text_of(finding), tone::warning}});
  }
  for (const json& part : report["unavailable"]) {
    print(
        line{{fmt::format("- Not available: {}: {}", text_at(part, "part"), text_at(part, "error")),
              tone::faint}});
  }
  if (report["findings"].empty() && report["unavailable"].empty()) {
    print_text("Nothing looks wrong.\n");
  }
}

void diagnose(session& shell, const arguments& given) {
  constexpr std::uint32_t shown_lines = 20;
  const json report = gather_diagnosis(shell, std::string(given["ENDPOINT"]));
  if (shell.wants_json) {
    print_json(report);
    return;
  }
  print_findings(report);
  print_section(report["replicas"], replica_columns());
  print_section(report["events"], brief_event_columns());
  for (const json& log : report["output"]) {
    const std::string text(last_lines(text_at(log, "text"), shown_lines));
    if (!text.empty()) {
      print_text(fmt::format("\nThe last output of {}, on node {}:\n{}{}", text_at(log, "replica"),
                             text_at(log, "node"), text, text.ends_with('\n') ? "" : "\n"));
    }
  }
}

} // namespace

std::vector<command> diagnose_commands() {
  return {{"diagnose",
           "Gather what is wrong with an endpoint",
           diagnose,
           {{"ENDPOINT", "Its name", names_of<all_endpoints>}}}};
}

} // namespace troupe::tools::shell
