#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/commands/scaling.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// A tiny model's request costs a thousandth of a unit, and a month's usage millions.
std::string charge_text(const json& object, std::string_view key) {
  const double units = figure_at(object, key);
  return std::abs(units) < 100 ? fmt::format("{:.3g}", units) : fmt::format("{:.0f}", units);
}

std::string span_text(const json& object, std::string_view key) {
  const double seconds = figure_at(object, key);
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

column formatted_column(std::string title, std::string_view key,
                        std::string (*text)(const json&, std::string_view)) {
  return {std::move(title), [key, text](const json& row) { return fragment{text(row, key)}; },
          alignment::right};
}

fragment availability_cell(const json& row) {
  if (!at(row, "availability").is_number()) {
    return {};
  }
  const double share = figure_at(row, "availability");
  // Rounded down, so that only a clean record shows as 100%.
  return {fmt::format("{:.2f}%", std::floor(share * 10000) / 100),
          share < 1 ? tone::warning : tone::plain};
}

void warn_of_missing_parts(const json& reply) {
  for (const json& part : at(reply, "missing")) {
    remark(fmt::format("The part of node {} is missing: {}.", text_at(part, "node"),
                       text_at(part, "reason")),
           tone::warning);
  }
}

void show_usage(session& shell, const arguments& given) {
  std::string query;
  for (const auto& [name, key] : {std::pair{"TENANT", "tenant"},
                                  {"--endpoint", "endpoint"},
                                  {"--since", "since"},
                                  {"--until", "until"},
                                  {"--by", "group_by"}}) {
    for (const std::string& value : given.all(name)) {
      query += fmt::format("{}{}={}", query.empty() ? '?' : '&', key, transport::url_encode(value));
    }
  }
  const json reply = shell.api.get("/usage" + query);
  if (shell.wants_json) {
    print_json(reply);
  } else {
    print_list(shell, at(reply, "rows"),
               {text_column("TIME", "time"),
                text_column("TENANT", "tenant"),
                text_column("ENDPOINT", "endpoint"),
                number_column("REQUESTS", "requests"),
                number_column("LIMITED", "limited"),
                number_column("OVERLOADED", "overloaded"),
                number_column("FAILED", "failed"),
                number_column("IN", "input_tokens"),
                number_column("CACHED", "cached_tokens"),
                number_column("OUT", "output_tokens"),
                formatted_column("UNITS", "model_units", charge_text),
                formatted_column("GUARANTEED", "guaranteed_units", charge_text),
                {"AVAILABILITY", availability_cell, alignment::right}},
               "requests");
  }
  if (const std::uint64_t tokens = number_at(at(reply, "total"), "unpriced_tokens"); tokens > 0) {
    remark(fmt::format("The units leave out {} until their endpoint is calibrated.",
                       count_of(tokens, "token")));
  }
  warn_of_missing_parts(reply);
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
                          count_of(number_at(decision, "subset"), "replica"),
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

word_list usage_groupings(const name_query& /*query*/) {
  return {"tenant", "endpoint", "minute", "hour", "day", "none"};
}

} // namespace

std::vector<command> usage_commands() {
  return {
      {"usage",
       "Show what tenants have used, and how well they were served",
       show_usage,
       {{"[TENANT]", "Only this tenant", names_of<all_tenants>},
        {"--endpoint ENDPOINT", "Only this endpoint", names_of<all_endpoints>},
        {"--since TIME", "As in 15m, 7d, 2026-03-14 or 2026-03-14T09:30, in UTC"},
        {"--until TIME", "The end, which is left out"},
        {"--by LIST", "Of tenant, endpoint, and minute, hour or day (default: tenant,endpoint)",
         usage_groupings}}},
      {"why",
       "Explain an endpoint's scaling, or what became of a request",
       explain,
       {{"NAME", "An endpoint; a request's x-request-id, or the id in its reply",
         names_of<all_endpoints>},
        {"--request", "NAME is a request, where an endpoint has the same name"}}},
  };
}

} // namespace troupe::tools::shell
