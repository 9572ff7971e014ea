#include "config/stage_keys.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/values.hpp"

namespace troupe::config {
namespace {

constexpr std::size_t most_guards = 8;
constexpr std::array<std::string_view, 3> side_names{"input", "output", "both"};

value written_word(std::string_view text) {
  return {.type = value::kind::string, .text = std::string(text)};
}

guard_side parse_side(std::string_view text) {
  const auto* name = std::ranges::find(side_names, text);
  if (name == side_names.end()) {
    throw config_error(fmt::format("'{}' is not a side; use input, output or both", text));
  }
  return static_cast<guard_side>(name - side_names.begin());
}

bool parse_fails_open(std::string_view text) {
  if (text != "open" && text != "closed") {
    throw config_error(fmt::format("'{}' is neither open nor closed", text));
  }
  return text == "open";
}

double read_guard_timeout(const entry& item) {
  constexpr double least = 0.01;
  constexpr double most = 600;
  const bool is_text = item.type() == value::kind::string;
  return parse_seconds(is_text ? item.string() : item.number(), least, most);
}

key_rules guard_keys(guard_settings& guard) {
  return {
      {"endpoint", [&](const entry& item) { guard.endpoint = parse_endpoint_name(item.string()); },
       written_word(guard.endpoint), "\"toxicity\""},
      {"on", [&](const entry& item) { guard.on = parse_side(item.string()); },
       written_word(to_string(guard.on))},
      {"label", [&](const entry& item) { guard.label = item.scalar(); }, written_word(guard.label),
       "\"toxic\""},
      {"threshold",
       [&](const entry& item) { guard.threshold = parse_number(item.number(), 0, 1); },
       {.type = value::kind::real, .text = fmt::format("{}", guard.threshold)}},
      {"fail", [&](const entry& item) { guard.fails_open = parse_fails_open(item.string()); },
       written_word(guard.fails_open ? "open" : "closed")},
      {"timeout", [&](const entry& item) { guard.timeout_seconds = read_guard_timeout(item); },
       written_word(format_seconds(guard.timeout_seconds))},
  };
}

/// The port is empty if there is none. An IPv6 address keeps its brackets.
std::pair<std::string_view, std::string_view> split_off_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return {text, {}};
  }
  return {text.substr(0, colon), text.substr(colon + 1)};
}

} // namespace

key_rule guards_key(std::vector<guard_settings>& guards) {
  value written{.type = guards.empty() ? value::kind::null : value::kind::list};
  for (guard_settings& guard : guards) {
    written.items.push_back(written_table(guard_keys(guard)));
  }
  const auto read_one = [&guards](const entry& table) {
    if (guards.size() == most_guards) {
      throw config_error(fmt::format("an endpoint has at most {} guards", most_guards));
    }
    table.read_keys(guard_keys(guards.emplace_back()));
  };
  return {"guards", [read_one](const entry& list) { list.for_each(value::kind::list, read_one); },
          std::move(written)};
}

key_rule media_hosts_key(std::vector<std::string>& hosts) {
  value written{.type = hosts.empty() ? value::kind::null : value::kind::list};
  std::ranges::transform(hosts, std::back_inserter(written.items), written_word);
  const auto read_one = [&hosts](const entry& item) {
    hosts.push_back(parse_media_host(item.string()));
  };
  return {"hosts", [read_one](const entry& list) { list.for_each(value::kind::list, read_one); },
          std::move(written)};
}

std::string_view to_string(guard_side side) {
  return side_names.at(static_cast<std::size_t>(side));
}

std::optional<std::string> fault_of_guards(const endpoint_settings& guarded,
                                           std::span<const std::string> endpoints) {
  for (const guard_settings& guard : guarded.guards) {
    if (guard.endpoint == guarded.name) {
      return "an endpoint cannot be its own guard; name a classifier";
    }
    if (!guard.endpoint.empty() && std::ranges::count(endpoints, guard.endpoint) == 0) {
      return fmt::format("there would be no endpoint '{}'; deploy it, or remove that guard",
                         guard.endpoint);
    }
  }
  return std::nullopt;
}

std::string parse_media_host(std::string_view text) {
  const std::string lower = lower_case(text);
  const auto [host, port] = split_off_port(lower);
  const std::string_view name = host.substr(host.starts_with("*.") ? 2 : 0);
  const bool is_bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  const std::string_view allowed =
      is_bracketed ? "[]0123456789abcdef:." : "abcdefghijklmnopqrstuvwxyz0123456789-._";
  if (name.empty() || name.find_first_not_of(allowed) != std::string_view::npos ||
      lower.ends_with(':')) {
    throw config_error(fmt::format(
        "'{}' is not a host; write it as images.example.com, *.example.com or 10.0.0.5:9000",
        text));
  }
  if (port.empty()) {
    return std::string(host);
  }
  return fmt::format("{}:{}", host,
                     parse_whole_number(port, 1, std::numeric_limits<std::uint16_t>::max()));
}

bool lists_host(std::span<const std::string> hosts, std::string_view host, std::string_view port) {
  const std::string wanted = lower_case(host);
  return std::ranges::any_of(hosts, [&](std::string_view listed) {
    const auto [name, only_port] = split_off_port(listed);
    const bool matches = name.starts_with("*.") ? wanted.ends_with(name.substr(1)) : wanted == name;
    return matches && (only_port.empty() || only_port == port);
  });
}

} // namespace troupe::config
