#include <algorithm>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/progress.hpp"
#include "tools/shell/replica_range.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

std::string load_of(const json& endpoint) {
  return fmt::format(
      "{} ready, {} under way", config::counted(number_at(endpoint, "ready"), "replica"),
      config::counted(number_at(endpoint, "running") + number_at(endpoint, "waiting"), "request"));
}

void scale(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  json counts = json::object();
  for (const auto& [word, key] : {std::pair{"REPLICAS", "replicas"},
                                  {"--prefill", "prefill"},
                                  {"--decode", "decode"},
                                  {"--concurrency", "concurrency"}}) {
    if (const auto text = given.find(word)) {
      counts[key] = parse_replica_range(key, *text);
    }
  }
  if (counts.empty()) {
    throw config::config_error(
        "REPLICAS is missing; usage: scale ENDPOINT REPLICAS, scale ENDPOINT --concurrency N, "
        "or scale ENDPOINT [--prefill N] [--decode N]");
  }
  if (counts.contains("concurrency") && counts.size() > 1) {
    throw config::config_error("give --concurrency or a number of replicas, not both");
  }
  if (counts.contains("replicas") && counts.size() > 1) {
    throw config::config_error("give REPLICAS, or --prefill and --decode, not both");
  }
  all_endpoints.find(shell, name);
  shell.report(shell.api.send("POST", all_endpoints.path(name, "scale"), counts));
}

void delete_endpoint(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  const json endpoint = all_endpoints.find(shell, name);
  shell.confirm(fmt::format("Delete endpoint {} ({})?", name, load_of(endpoint)));
  shell.report(shell.api.send("DELETE", all_endpoints.path(name), nullptr));
}

void wait_for_endpoint(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  json endpoint;
  const auto remaining = [&](const json& /*replicas*/) -> std::optional<std::string> {
    endpoint = all_endpoints.find(shell, name);
    const std::string state = text_at(endpoint, "state");
    if (state == "ready" || state == "asleep" || state == "split") {
      return std::nullopt;
    }
    if (const json& rollout = at(endpoint, "rollout"); !rollout.is_null()) {
      return fmt::format("{} is {}, and revision {} has {}% of the requests", name, state,
                         text_at(endpoint, "revision"), text_at(rollout, "percent"));
    }
    const std::uint64_t wanted =
        std::max(number_at(at(endpoint, "replicas"), "min"),
                 number_at(at(endpoint, "prefill"), "min") + number_at(endpoint, "replica_floor"));
    return fmt::format("{} is {}, with {} of {} ready", name, state, text_at(endpoint, "ready"),
                       wanted);
  };
  progress(shell, given).await(remaining, name);
  if (const json& failed = at(endpoint, "previous");
      !failed.is_null() && at(failed, "failed_at_version") == at(endpoint, "version")) {
    throw std::runtime_error(fmt::format("revision {} of {} has been rolled back: {}",
                                         text_at(failed, "revision"), name,
                                         text_at(failed, "fault")));
  }
  if (shell.wants_json) {
    print_json(endpoint);
  } else {
    print(line{{name + " is " + text_at(endpoint, "state")}});
  }
}

} // namespace

std::vector<command> endpoint_commands() {
  constexpr parameter endpoint{"ENDPOINT", "The endpoint", names_of<all_endpoints>};
  return {
      {"scale",
       "Set how many replicas an endpoint has",
       scale,
       {endpoint,
        {"[REPLICAS]", "N, or MIN:MAX"},
        {"--concurrency N|MIN:MAX", "Instead of REPLICAS: requests at once to provide for"},
        {"--prefill N|MIN:MAX", "Instead of REPLICAS: how many compute prompts"},
        {"--decode N|MIN:MAX", "Instead of REPLICAS: how many generate"}}},
      {"wait",
       "Wait until an endpoint is as its settings say",
       wait_for_endpoint,
       {endpoint, timeout_flag}},
      {"delete", "Remove an endpoint and its replicas", delete_endpoint, {endpoint}},
  };
}

} // namespace troupe::tools::shell
