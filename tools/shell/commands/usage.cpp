#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "config/words.hpp"
#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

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
                       config::counted(tokens, "token")));
  }
  warn_of_missing_parts(reply);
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
  };
}

} // namespace troupe::tools::shell
