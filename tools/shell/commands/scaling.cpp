#include "tools/shell/commands/scaling.hpp"

#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/replica_range.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// A node or a tenant may have the same name.
json decisions_about(const session& shell, const std::string& name) {
  json decisions = json::array();
  for (const json& event :
       shell.api.get("/events?limit=100&subject=" + transport::url_encode(name))) {
    const std::string kind = text_at(event, "kind");
    if (kind.starts_with("endpoint_") || kind.starts_with("rollout_") ||
        kind.starts_with("concurrency_")) {
      decisions.push_back(event);
    }
  }
  return decisions;
}

json pending_replicas_of(const session& shell, const std::string& name) {
  return entries_with(entries_with(shell.api.get("/replicas"), "endpoint", name), "state",
                      "pending");
}

} // namespace

void explain_endpoint(const session& shell, const std::string& name) {
  const json roles = entries_with(shell.api.get("/scaling"), "endpoint", name);
  const json decisions = decisions_about(shell, name);
  const json pending = pending_replicas_of(shell, name);
  if (shell.wants_json) {
    print_json(
        {{"endpoint", name}, {"scaling", roles}, {"decisions", decisions}, {"pending", pending}});
    return;
  }
  listing({text_column("ROLE", "role"),
           {"RANGE", [](const json& row) { return fragment{replicas_text(row)}; }},
           number_column("WANTED", "wanted"),
           number_column("GRANTED", "granted"),
           number_column("LOAD", "load"),
           number_column("5 MIN", "usual_load"),
           number_column("SPARE", "spare"),
           number_column("FORECAST", "forecast"),
           number_column("TARGET", "concurrency_target"),
           number_column("START S", "start_seconds")})
      .print_rows(roles);
  print_text("\n");
  for (const json& event : decisions) {
    print(line{{text_at(event, "time").substr(0, 19) + "  ", tone::faint},
               {text_at(event, "message")}});
  }
  for (const json& replica : pending) {
    print(line{{text_at(replica, "id") + " is pending: " + text_at(replica, "last_error")}});
  }
}

} // namespace troupe::tools::shell
