#include <utility>

#include <fmt/core.h>

#include "tools/shell/commands/catalog.hpp"
#include "tools/shell/json_values.hpp"
#include "tools/shell/listing.hpp"
#include "tools/shell/names.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

column shard_load_column() {
  const auto cell = [](const json& entry) {
    return fragment{fmt::format("{:.1f}", figure_at(entry, "units_per_minute"))};
  };
  return {"UNITS/MIN", cell, alignment::right};
}

column shard_replicas_column(std::string title, std::string_view key) {
  constexpr std::size_t most_named = 8;

  const auto cell = [=](const json& entry) {
    std::string names;
    std::size_t count = 0;
    for (const json& replica : at(entry, key)) {
      if (++count <= most_named) {
        names += (names.empty() ? "" : " ") + text_of(replica);
      }
    }
    return fragment{count > most_named ? fmt::format("{} and {} more", names, count - most_named)
                                       : names};
  };
  return {std::move(title), cell};
}

fragment shard_tenant(const json& entry) {
  const std::string name = text_at(entry, "tenant");
  return name.empty() ? fragment{"(none)", tone::faint} : fragment{name};
}

fragment shard_key_share(const json& replica) {
  return {fmt::format("{:.1f}%", 100 * figure_at(replica, "key_share"))};
}

fragment shard_utilization(const json& replica) {
  const double capacity = figure_at(replica, "capacity_units_per_minute");
  if (capacity <= 0) {
    return {};
  }
  const double share = figure_at(replica, "units_per_minute") / capacity;
  return {fmt::format("{:.0f}%", 100 * share), share > 1 ? tone::warning : tone::plain};
}

fragment shard_key_range(const json& slice) {
  const std::string first = text_at(slice, "first_key");
  const std::string last = text_at(slice, "last_key");
  return {first == last ? first : fmt::format("{} to {}", first, last)};
}

void print_shard_plan(const json& plan) {
  const std::string region = text_at(plan, "region");
  print_text(
      visible(fmt::format("{}{}, plan {}", text_at(plan, "endpoint"),
                          region.empty() ? "" : " in " + region, text_at(plan, "generation"))) +
      "\n");
  print_section(at(plan, "replicas"), {text_column("REPLICA", "id"),
                                       text_column("NODE", "node"),
                                       text_column("RACK", "rack"),
                                       number_column("TENANTS", "tenants"),
                                       number_column("SLICES", "slices"),
                                       {"KEYS", shard_key_share, alignment::right},
                                       shard_load_column(),
                                       {"LOAD", shard_utilization, alignment::right}});
  print_section(at(plan, "tenants"), {{"TENANT", shard_tenant},
                                      shard_load_column(),
                                      number_column("SLICES", "slices"),
                                      number_column("RACKS", "racks"),
                                      shard_replicas_column("SUBSET", "subset")});
  print_section(at(plan, "hot_slices"), {{"HOT SLICE", shard_key_range},
                                         {"TENANT", shard_tenant},
                                         shard_load_column(),
                                         shard_replicas_column("OWNERS", "owners")});
}

void show_shards(session& shell, const arguments& given) {
  json plans = shell.api.get("/shards");
  if (const std::optional<std::string> endpoint = given.find("ENDPOINT")) {
    all_endpoints.find(shell, *endpoint);
    plans = entries_with(plans, "endpoint", *endpoint);
  }
  if (shell.wants_json || plans.empty()) {
    print_list(shell, plans, {}, "shard plans");
    return;
  }
  const char* gap = "";
  for (const json& plan : plans) {
    print_text(std::exchange(gap, "\n"));
    print_shard_plan(plan);
  }
}

} // namespace

std::vector<command> shard_commands() {
  return {{"shards",
           "Show tenants' subsets, each replica's keys and load, and the hot slices",
           show_shards,
           {{"[ENDPOINT]", "Only those of this endpoint", names_of<all_endpoints>}}}};
}

} // namespace troupe::tools::shell
