#include <fmt/core.h>

#include "config/config_error.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// `revision` is an endpoint, or its `previous`.
json revision_row(const json& revision, std::uint64_t percent, const json& replicas) {
  const json ready = entries_with(replicas, "state", "ready");
  return {{"revision", at(revision, "revision")},
          {"traffic", fmt::format("{}%", percent)},
          {"ready", entries_with(ready, "revision", text_at(revision, "revision")).size()},
          {"model", at(revision, "model")},
          {"weights", text_at(revision, "weights").substr(0, 12)}};
}

void show_rollout(const session& shell, const json& endpoint) {
  const json& rollout = at(endpoint, "rollout");
  const json& previous = at(endpoint, "previous");
  if (shell.wants_json) {
    print_json({{"revision", at(endpoint, "revision")},
                {"weights", at(endpoint, "weights")},
                {"previous", previous},
                {"rollout", rollout}});
    return;
  }
  const json replicas =
      entries_with(shell.api.get(all_replicas.path()), "endpoint", text_at(endpoint, "name"));
  const std::uint64_t percent = rollout.is_null() ? 100 : number_at(rollout, "percent");
  json rows = json::array({revision_row(endpoint, percent, replicas)});
  if (!previous.is_null()) {
    rows.push_back(revision_row(previous, 100 - percent, replicas));
  }
  listing({number_column("REVISION", "revision"), text_column("TRAFFIC", "traffic"),
           number_column("READY", "ready"), text_column("WEIGHTS", "weights"),
           text_column("MODEL", "model")})
      .print_rows(rows);
  if (text_at(endpoint, "state") == "split") {
    remark("The split is fixed; --resume rolls on.");
  } else if (!rollout.is_null() && number_at(rollout, "next_percent") != percent) {
    remark(fmt::format("Replicas are being started for {}%.", text_at(rollout, "next_percent")));
  }
  if (!at(previous, "fault").is_null()) {
    remark(fmt::format("Revision {} was rolled back: {}.", text_at(previous, "revision"),
                       text_at(previous, "fault")),
           tone::warning);
  }
}

void steer_rollout(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  const std::optional<std::uint32_t> percent = given.number("--traffic", 0, 100);
  if (percent && given.has("--resume")) {
    throw config::config_error("give --traffic or --resume, not both");
  }
  const json endpoint = all_endpoints.find(shell, name);
  if (percent || given.has("--resume")) {
    shell.report(shell.api.send("POST", all_endpoints.path(name, "traffic"),
                                percent ? json{{"percent", *percent}} : json::object()));
  } else {
    show_rollout(shell, endpoint);
  }
}

void roll_back(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  const json endpoint = all_endpoints.find(shell, name);
  if (const json& previous = at(endpoint, "previous"); !previous.is_null()) {
    shell.confirm(fmt::format("Roll {} back to revision {}, of {}?", name,
                              text_at(previous, "revision"), text_at(previous, "model")));
  }
  shell.report(shell.api.send("POST", all_endpoints.path(name, "rollback"), json::object()));
}

} // namespace

std::vector<command> rollout_commands() {
  constexpr parameter endpoint{"ENDPOINT", "The endpoint", names_of<all_endpoints>};
  return {
      {"rollout",
       "Show an endpoint's revisions, or steer a new one's share",
       steer_rollout,
       {endpoint,
        {"--traffic PERCENT", "Fix the new revision's share; 100 switches over"},
        {"--resume", "Go on in steps"}}},
      {"rollback", "Go back to an endpoint's previous revision", roll_back, {endpoint}},
  };
}

} // namespace troupe::tools::shell
