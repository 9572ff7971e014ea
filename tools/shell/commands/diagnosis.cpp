#include "tools/shell/commands/diagnosis.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <vector>

#include <fmt/core.h>

#include "cluster/types/media_pool.hpp"
#include "config/words.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/text.hpp"

namespace troupe::tools::shell {
namespace {

constexpr std::size_t most_told_events = 30;
/// Replicas that fail together mostly say the same, and each may take a while to ask.
constexpr std::size_t most_outputs = 4;

/// An outage is when some parts cannot be had, and when the others are needed most.
class lenient_reader {
public:
  explicit lenient_reader(const session& shell) : shell_(shell) {}

  /// Null if it cannot be had.
  json get(const std::string& part, std::string path) {
    try {
      return shell_.api.get(std::move(path));
    } catch (const interrupted&) {
      throw;
    } catch (const std::runtime_error& error) {
      unavailable_.push_back({{"part", part}, {"error", error.what()}});
      return nullptr;
    }
  }

  [[nodiscard]] const json& unavailable() const { return unavailable_; }

private:
  const session& shell_;
  json unavailable_ = json::array();
};

json entries_where(const json& list, const auto& is_wanted) {
  json found = json::array();
  std::copy_if(list.begin(), list.end(), std::back_inserter(found), is_wanted);
  return found;
}

/// As `chat` for `chat-0` and `chat+media-2.1`.
std::string endpoint_behind(std::string_view replica) {
  const std::size_t dash = replica.find_last_not_of("0123456789.");
  const bool is_numbered = dash < replica.size() - 1 && replica[dash] == '-';
  return is_numbered ? cluster::owner_of(replica.substr(0, dash)) : "";
}

json events_about(const json& events, const std::string& name) {
  json found = entries_where(events, [&](const json& event) {
    const std::string kind = text_at(event, "kind");
    const std::string subject = text_at(event, "subject");
    if (kind.starts_with("tenant_") || kind.starts_with("token_")) {
      return false;
    }
    return kind.starts_with("node_") || kind.starts_with("leader_") || kind.starts_with("gpu_") ||
           cluster::owner_of(subject) == name ||
           (!kind.starts_with("endpoint_") && endpoint_behind(subject) == name);
  });
  const auto kept = static_cast<std::ptrdiff_t>(std::min(found.size(), most_told_events));
  found.erase(found.begin(), found.end() - kept);
  return found;
}

bool has_lost_worker(const json& replica) {
  return number_at(replica, "restarts") > 0 || text_at(replica, "state") == "failed";
}

json last_output(lenient_reader& api, const json& replicas) {
  json outputs = json::array();
  std::size_t asked = 0;
  for (const json& replica : replicas) {
    if (has_lost_worker(replica) && asked++ < most_outputs) {
      const std::string id = text_at(replica, "id");
      if (json log = api.get("output of " + id, all_replicas.path(id, "logs")); !log.is_null()) {
        outputs.push_back(std::move(log));
      }
    }
  }
  return outputs;
}

using finding_list = std::vector<std::string>;

void judge_cluster(const json& report, finding_list& findings) {
  if (!report["cluster"].is_null() && at(report["cluster"], "leader").is_null()) {
    findings.emplace_back("The cluster has no leader, so nothing is placed, scaled or changed.");
  }
  for (const json& node : entries_with(report["nodes"], "state", "down")) {
    findings.push_back(fmt::format("Node {} is down.", text_at(node, "name")));
  }
}

void judge_endpoint(const json& report, finding_list& findings) {
  const json& endpoint = report["endpoint"];
  if (const std::string state = text_at(endpoint, "state");
      state == "unavailable" || state == "degraded") {
    findings.push_back(fmt::format("It is {}, with {} of at least {} replicas ready.", state,
                                   number_at(endpoint, "ready"),
                                   number_at(endpoint, "replica_floor")));
  }
  if (const std::string fault = text_at(at(endpoint, "previous"), "fault"); !fault.empty()) {
    findings.push_back("Its last change was rolled back: " + fault);
  }
  for (const json& role : report["scaling"]) {
    if (number_at(role, "granted") < number_at(role, "wanted")) {
      findings.push_back(fmt::format("{} wants {} replicas, and there is room for {}.",
                                     text_at(role, "endpoint"), number_at(role, "wanted"),
                                     number_at(role, "granted")));
    }
  }
  for (const json& replica : report["replicas"]) {
    const std::string state = text_at(replica, "state");
    if (const std::string error = text_at(replica, "last_error"); !error.empty()) {
      const std::uint64_t restarts = number_at(replica, "restarts");
      findings.push_back(
          fmt::format("{} is {}{}: {}", text_at(replica, "id"), state,
                      restarts > 0 ? " after " + config::counted(restarts, "restart") : "", error));
    }
  }
}

void judge_requests(const json& totals, finding_list& findings) {
  const auto tell = [&](std::string_view key, std::string_view what) {
    if (const std::uint64_t count = number_at(totals, key); count > 0) {
      findings.push_back(fmt::format("{} of {} in the last 15 minutes {}.", count,
                                     config::counted(number_at(totals, "requests"), "request"),
                                     what));
    }
  };
  tell("failed", "failed");
  tell("overloaded", "found no room");
  tell("limited", "met a tenant's limit");
  tell("missed_targets", "missed a latency target");
}

} // namespace

json gather_diagnosis(const session& shell, const std::string& name) {
  json report{{"endpoint", all_endpoints.find(shell, name)}};
  const std::set<std::string> own{name, cluster::media_pool_of(name)};
  const auto is_own = [&](const json& entry) { return own.contains(text_at(entry, "endpoint")); };
  lenient_reader api(shell);
  report["cluster"] = api.get("cluster", "/cluster");
  report["nodes"] = entries_where(api.get("nodes", "/nodes"),
                                  [](const json& node) { return text_at(node, "state") != "up"; });
  report["replicas"] = entries_where(api.get("replicas", "/replicas"), is_own);
  report["scaling"] = entries_where(api.get("scaling", "/scaling"), is_own);
  report["requests"] = at(
      api.get("requests", "/usage?since=15m&group_by=none&endpoint=" + transport::url_encode(name)),
      "total");
  report["events"] = events_about(api.get("events", "/events?limit=10000"), name);
  report["output"] = last_output(api, report["replicas"]);
  report["unavailable"] = api.unavailable();

  finding_list findings;
  judge_cluster(report, findings);
  judge_endpoint(report, findings);
  judge_requests(report["requests"], findings);
  report["findings"] = findings;
  return report;
}

} // namespace troupe::tools::shell
