#include <utility>

#include <fmt/format.h>

#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/replica_range.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

std::string span_text(const json& object, std::string_view key) {
  const double seconds = figure_at(object, key);
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string work_summary(const json& work) {
  std::string text = fmt::format(
      "{} units ({} prefill, {} decode) for {} tokens in, {} of them cached, and {} out",
      charge_text(work, "model_units"), charge_text(work, "prefill_units"),
      charge_text(work, "decode_units"), text_at(work, "input_tokens"),
      text_at(work, "cached_tokens"), text_at(work, "output_tokens"));
  return number_at(work, "unpriced_tokens") > 0 ? text + "; not all have a price yet" : text;
}

std::string class_summary(const json& request) {
  std::string name = text_at(request, "class") == "guaranteed" ? "guaranteed" : "best effort";
  const json& provisioned = at(request, "provisioned");
  if (provisioned.is_null()) {
    return name;
  }
  return fmt::format("{}, with {} of {} provisioned units left", name,
                     charge_text(provisioned, "units_left"),
                     charge_text(provisioned, "units_per_minute"));
}

fragment timing_against_target(const json& request, std::string_view key) {
  const json& targets = at(request, "targets");
  if (targets.is_null()) {
    return {span_text(request, key)};
  }
  const bool is_late = figure_at(request, key) > figure_at(targets, key);
  return {fmt::format("{}, {} the target of {}", span_text(request, key),
                      is_late ? "over" : "within", span_text(targets, key)),
          is_late ? tone::bad : tone::plain};
}

void print_request_summary(const json& request) {
  const std::string outcome = text_at(request, "outcome");
  const bool is_well = outcome == "completed" || outcome == "running";
  std::vector<std::pair<std::string, fragment>> pairs{
      {"request",
       {fmt::format("{} at {}, through node {}", text_at(request, "id"), text_at(request, "time"),
                    text_at(request, "node"))}},
      {"outcome",
       {fmt::format("{} after {}", outcome, span_text(request, "seconds")),
        is_well ? tone::good : tone::warning}}};
  for (const std::string key : {"detail", "tenant", "endpoint"}) {
    if (!at(request, key).is_null()) {
      pairs.push_back({key, {text_at(request, key)}});
    }
  }
  pairs.push_back({"class", {class_summary(request)}});
  for (const std::string key : {"predicted", "charged"}) {
    pairs.push_back({key, {work_summary(at(request, key))}});
  }
  for (const auto& [title, key] :
       {std::pair{"first token", "first_token_seconds"}, {"between tokens", "token_seconds"}}) {
    if (at(request, key).is_number()) {
      pairs.emplace_back(title, timing_against_target(request, key));
    }
  }
  print_pairs(pairs);
}

void print_route_decision(const json& decision) {
  print_text("\n");
  print(line{{fmt::format("Attempt {}", text_at(decision, "attempt")), tone::heading},
             {fmt::format(", after {} at the router, with a subset of {}: {}",
                          span_text(decision, "queued_seconds"),
                          config::counted(number_at(decision, "subset"), "replica"),
                          text_at(decision, "reason"))}});
  if (at(decision, "replicas").empty()) {
    return;
  }
  const auto owner_cell = [](const json& row) {
    return fragment{at(row, "owns_key") == true ? "yes" : "no"};
  };
  listing({text_column("REPLICA", "replica"),
           text_column("NODE", "node"),
           formatted_column("SCORE", "score", charge_text),
           formatted_column("WAIT", "wait_seconds", span_text),
           formatted_column("PROMPT", "prompt_seconds", span_text),
           number_column("CACHED", "cached_tokens"),
           number_column("STREAMS", "streams"),
           number_column("FREE BLOCKS", "free_kv_blocks"),
           {"OWNS KEY", owner_cell}})
      .print_rows(at(decision, "replicas"));
}

void explain_request(const session& shell, const std::string& label) {
  const json request = shell.api.get("/requests?id=" + transport::url_encode(label));
  if (shell.wants_json) {
    print_json(request);
    return;
  }
  print_request_summary(request);
  for (const json& decision : at(request, "decisions")) {
    print_route_decision(decision);
  }
  word_list earlier;
  for (const json& id : at(request, "earlier")) {
    earlier.push_back(text_of(id));
  }
  if (!earlier.empty()) {
    remark(fmt::format("Earlier requests had the same id: {}.", fmt::join(earlier, ", ")));
  }
}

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

/// What the endpoint's count of replicas rests on now, and its latest decisions.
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

void explain(session& shell, const arguments& given) {
  const std::string name = given["NAME"];
  if (given.has("--request")) {
    explain_request(shell, name);
    return;
  }
  if (!entries_with(shell.api.get(all_endpoints.path()), "name", name).empty()) {
    explain_endpoint(shell, name);
    return;
  }
  try {
    explain_request(shell, name);
  } catch (const not_found& error) {
    throw not_found(fmt::format("{} No endpoint has that name either.", error.what()));
  }
}

} // namespace

std::vector<command> why_commands() {
  return {
      {"why",
       "Explain an endpoint's scaling, or what became of a request",
       explain,
       {{"NAME", "An endpoint; a request's x-request-id, or the id in its reply",
         names_of<all_endpoints>},
        {"--request", "NAME is a request, where an endpoint has the same name"}}},
  };
}

} // namespace troupe::tools::shell
