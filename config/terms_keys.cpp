#include "config/terms_keys.hpp"

#include <cmath>
#include <set>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

constexpr double least_amount = 0.001;
constexpr double most_units = 1e9;
constexpr double most_count = 1e15;
constexpr std::string_view all_endpoints = "*";

const value unwritten{.type = value::kind::null};

template <class Number>
value number_value(const std::optional<Number>& number) {
  return number ? value{.type = value::kind::real, .text = fmt::format("{}", *number)} : unwritten;
}

key_rule amount_key(std::string_view name, std::optional<double>& target, double most) {
  return {name,
          [&target, most](const entry& item) {
            target = parse_number(item.number(), least_amount, most);
          },
          number_value(target)};
}

key_rule whole_limit_key(std::string_view name, std::optional<std::uint64_t>& target) {
  const auto read = [&target](const entry& item) {
    if (item.number() == "0") {
      throw config_error(
          "0 is no limit that a request could keep; leave the key out for none, or give the tenant "
          "endpoints = [] to shut it out");
    }
    const double count = parse_number(item.number(), 1, most_count);
    if (count != std::floor(count)) {
      throw config_error(fmt::format("'{}' is not a whole number", item.number()));
    }
    target = static_cast<std::uint64_t>(count);
  };
  return {name, read, number_value(target)};
}

std::optional<std::vector<std::string>> read_endpoint_names(const entry& list) {
  if (list.type() == value::kind::string && list.string() == all_endpoints) {
    return std::nullopt;
  }
  std::set<std::string> names;
  list.for_each(value::kind::list, [&names](const entry& item) {
    if (item.string() == all_endpoints) {
      throw config_error("for all of them, write endpoints = \"*\", without brackets");
    }
    names.insert(parse_endpoint_name(item.string()));
  });
  return std::vector(names.begin(), names.end());
}

key_rule allowed_endpoints_key(tenant_update& tenant) {
  value written = unwritten;
  if (tenant.endpoints) {
    written.type = value::kind::list;
    for (const std::string& name : *tenant.endpoints) {
      written.items.push_back({.type = value::kind::string, .text = name});
    }
  }
  const auto read = [&tenant](const entry& list) {
    tenant.mentions_endpoints = true;
    tenant.endpoints = read_endpoint_names(list);
  };
  return {"endpoints", read, std::move(written)};
}

key_rule limits_key(tenant_update& tenant) {
  const key_rules inner{whole_limit_key("requests", tenant.limits.requests),
                        whole_limit_key("tokens", tenant.limits.tokens),
                        amount_key("model_units", tenant.limits.model_units, most_units)};
  const auto read = [&tenant, inner](const entry& table) {
    tenant.mentions_limits = true;
    table.read_keys(inner);
  };
  return {"limits", read, written_table(inner)};
}

key_rule provisioned_key(tenant_update& tenant) {
  value written;
  for (const auto& [endpoint, units] : tenant.provisioned) {
    written.items.push_back(number_value(std::optional(units)));
    written.items.back().key = endpoint;
  }
  const auto read_one = [&tenant](const entry& item) {
    if (item.type() == value::kind::table) {
      throw config_error("it is a table; put quotes around an endpoint's name if that has a dot");
    }
    const std::string endpoint = parse_endpoint_name(item.key());
    if (parse_number(item.number(), 0, most_units) > 0) {
      tenant.provisioned[endpoint] = parse_number(item.number(), least_amount, most_units);
    }
  };
  const auto read = [&tenant, read_one](const entry& table) {
    tenant.mentions_provisioned = true;
    table.for_each(value::kind::table, read_one);
  };
  return {"provisioned", read, std::move(written)};
}

} // namespace

key_rule targets_key(target_settings& targets) {
  constexpr double most_seconds = 3'600;
  constexpr double most_tokens_per_second = 1e6;
  std::optional<double>& seconds = targets.first_token_seconds;
  const auto read_time = [&seconds](const entry& item) {
    const bool is_number = item.type() == value::kind::integer || item.type() == value::kind::real;
    seconds = parse_seconds(is_number ? item.number() : item.string(), least_amount, most_seconds);
  };
  const key_rules inner{
      {"first_token", read_time,
       seconds ? value{.type = value::kind::string, .text = format_seconds(*seconds)} : unwritten},
      amount_key("tokens_per_second", targets.tokens_per_second, most_tokens_per_second)};
  return {"targets", [inner](const entry& table) { table.read_keys(inner); }, written_table(inner)};
}

key_rules tenant_terms_keys(tenant_update& tenant) {
  return {allowed_endpoints_key(tenant), limits_key(tenant), provisioned_key(tenant)};
}

} // namespace troupe::config
