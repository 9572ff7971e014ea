#include <algorithm>

#include <fmt/format.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

/// Three digits, or all that stand before the point. Empty for what is not known.
std::string amount_text(const json& object, std::string_view key, double factor = 1) {
  if (!at(object, key).is_number()) {
    return "";
  }
  const double amount = figure_at(object, key) * factor;
  return amount >= 100 ? fmt::format("{:.0f}", amount) : fmt::format("{:.3g}", amount);
}

column amount_column(std::string title, std::string_view key) {
  return {std::move(title), [key](const json& entry) { return fragment{amount_text(entry, key)}; },
          alignment::right};
}

fragment capacity_caveat(const json& entry) {
  constexpr double least_shown = 0.5;
  const double lack = figure_at(entry, "sold") - figure_at(entry, "have_in_decoders");
  if (lack >= least_shown) {
    return {fmt::format("its ready replicas are {:.0f} short of what is sold", lack), tone::bad};
  }
  return {at(entry, "calibrated") == true ? "" : "not calibrated yet, so these are estimates",
          tone::warning};
}

bool counts_rows(const json& entry) {
  return at(entry, "rows_per_second").is_number();
}

std::vector<column> capacity_columns(const json& list) {
  std::vector<column> columns{text_column("ENDPOINT", "endpoint"),
                              amount_column("HAVE", "have"),
                              amount_column("SOLD", "sold"),
                              amount_column("USED", "used"),
                              amount_column("SELLABLE", "sellable"),
                              amount_column("IN TOKENS/S", "input_tokens_per_second"),
                              amount_column("OUT TOKENS/S", "output_tokens_per_second")};
  if (std::ranges::any_of(list, counts_rows)) {
    columns.push_back(amount_column("ROWS/S", "rows_per_second"));
  }
  columns.push_back(number_column("FLOOR", "replica_floor"));
  columns.push_back({"", capacity_caveat, alignment::below});
  return columns;
}

std::string target_text(const json& targets, std::string_view key, std::string_view unit,
                        std::string_view stated) {
  if (at(targets, key).is_null()) {
    return "to be derived";
  }
  return fmt::format("{} {} ({})", amount_text(targets, key), unit,
                     at(targets, stated) == true ? "stated" : "derived");
}

void print_capacity_terms(const json& entry) {
  constexpr double thousand = 1000;
  constexpr double percent = 100;
  std::vector<std::pair<std::string, fragment>> rows;
  const auto add = [&rows](const char* name, std::string text) {
    rows.emplace_back(name, fragment{std::move(text)});
  };
  word_list sales;
  for (const auto& [tenant, units] : at(entry, "provisioned").items()) {
    sales.push_back(fmt::format("{} {}", tenant, text_of(units)));
  }
  add("sold to", sales.empty() ? "nobody" : fmt::to_string(fmt::join(sales, ", ")));
  add("used", fmt::format("{} in prefill, {} in decode", amount_text(entry, "used_prefill"),
                          amount_text(entry, "used_decode")));
  const json& prices = at(entry, "prices");
  const bool generates = prices.is_null() || at(entry, "output_tokens_per_second").is_number();
  if (!generates) {
    add(counts_rows(entry) ? "1,000 rows" : "1,000 tokens",
        amount_text(prices, "uncached_input", thousand));
    add("1,000 requests", "at least " + amount_text(entry, "least_units", thousand));
  } else if (!prices.is_null()) {
    add("typical request",
        fmt::format("{}% prefill, {}% decode", amount_text(entry, "prefill_share", percent),
                    amount_text(entry, "decode_share", percent)));
    add("1,000 tokens",
        fmt::format("{} in, {} cached, {} out", amount_text(prices, "uncached_input", thousand),
                    amount_text(prices, "cached_input", thousand),
                    amount_text(prices, "output", thousand)));
    add("attention", fmt::format("{} in and {} out more, for each 1,000 of their context",
                                 amount_text(prices, "prefill_attention", thousand * thousand),
                                 amount_text(prices, "decode_attention", thousand * thousand)));
  }
  const json& targets = at(entry, "targets");
  add(generates ? "first token" : "answer",
      target_text(targets, "first_token_seconds", "s", "first_token_stated"));
  if (generates) {
    add("then", target_text(targets, "tokens_per_second", "tokens/s", "tokens_per_second_stated"));
  }
  add("reference", at(entry, "reference").is_null() ? "none yet" : text_at(entry, "reference"));
  print_pairs(rows);
}

void show_capacity(session& shell, const arguments& given) {
  json list = shell.api.get("/capacity");
  const std::optional<std::string> name = given.find("ENDPOINT");
  if (name) {
    all_endpoints.find(shell, *name);
    list = entries_with(list, "endpoint", *name);
  }
  print_list(shell, list, capacity_columns(list), "endpoints");
  if (shell.wants_json || list.empty()) {
    return;
  }
  if (!name) {
    remark("In model units a minute; `capacity ENDPOINT` has prices, targets and replicas.");
    return;
  }
  print(line{});
  print_capacity_terms(list.front());
  print(line{});
  print_list(shell, at(list.front(), "replicas"),
             {text_column("REPLICA", "id"), text_column("NODE", "node"), state_column(),
              text_column("ROLE", "role"), amount_column("RATED", "rated"),
              amount_column("MEASURED", "measured")},
             "replicas");
}

void recalibrate(session& shell, const arguments& given) {
  const std::string name = given["ENDPOINT"];
  all_endpoints.find(shell, name);
  json body{{"rescale", given.has("--rescale")}};
  if (const auto replica = given.find("--replica")) {
    body["replica"] = *replica;
  }
  shell.confirm(fmt::format("Change what tenants of {} are charged? {}", name,
                            given.has("--rescale") ? "Limits and guarantees will buy other amounts."
                                                   : "A typical request will cost the same."));
  shell.report(shell.api.send("POST", all_endpoints.path(name, "recalibrate"), body));
}

} // namespace

std::vector<command> capacity_commands() {
  return {
      {"capacity",
       "Show the model units that endpoints have, have sold and use",
       show_capacity,
       {{"[ENDPOINT]", "Only this one, in detail", names_of<all_endpoints>}}},
      {"recalibrate",
       "Take an endpoint's prices anew from live costs",
       recalibrate,
       {{"ENDPOINT", "The endpoint", names_of<all_endpoints>},
        {"--replica REPLICA", "Whose costs (default: one like the reference replica)",
         names_of<all_replicas>},
        {"--rescale", "Make that replica the new 100"}}},
  };
}

} // namespace troupe::tools::shell
