#include "tools/shell/difference.hpp"

#include <vector>

#include <fmt/core.h>

#include "tools/shell/json_values.hpp"
#include "tools/shell/replica_range.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

using flat_settings = std::map<std::string, std::string>;

flat_settings flatten(const std::string& key, const json& value) {
  if (value.is_null()) {
    return {};
  }
  if (is_count_key(key) || !value.is_object()) {
    return {{key, is_count_key(key) ? replicas_text(value) : text_of(value)}};
  }
  flat_settings flat;
  for (const auto& [name, inner] : value.items()) {
    flat.merge(flatten(key.empty() ? name : fmt::format("{}.{}", key, name), inner));
  }
  return flat;
}

/// Screens are shared and the output of scripts is logged.
std::string fit_to_show(std::string_view key, const std::string& value) {
  return key.starts_with("env.") ? "<hidden>" : value;
}

void add_field(const json& field, bool is_new, std::vector<line>& lines) {
  const flat_settings before = flatten(text_at(field, "field"), at(field, "from"));
  const flat_settings after = flatten(text_at(field, "field"), at(field, "to"));
  flat_settings both = before;
  both.insert(after.begin(), after.end());
  for (const auto& entry : both) {
    const std::string& key = entry.first;
    const auto side = [&](const flat_settings& settings) {
      return settings.contains(key) ? fit_to_show(key, settings.at(key)) : "(not set)";
    };
    const fragment label{fmt::format("    {}: ", key)};
    if (is_new) {
      lines.push_back({label, {side(after)}});
    } else if (!before.contains(key) || !after.contains(key) || before.at(key) != after.at(key)) {
      lines.push_back({label, {side(before), tone::bad}, {" → "}, {side(after), tone::good}});
    }
  }
}

fragment mark_of(std::string_view action) {
  if (action == "create") {
    return {"+ ", tone::good};
  }
  return action == "delete" ? fragment{"- ", tone::bad} : fragment{"~ ", tone::warning};
}

} // namespace

std::map<std::string, std::string> settings_text(const json& settings) {
  flat_settings flat = flatten("", settings);
  for (auto& [key, value] : flat) {
    value = fit_to_show(key, value);
  }
  return flat;
}

void show_difference(const session& shell, const json& outcome) {
  std::vector<line> lines;
  for (const json& change : at(outcome, "changes")) {
    const std::string action = text_at(change, "action");
    fragment title = mark_of(action);
    title.text += fmt::format("{} {}", text_at(change, "kind"), text_at(change, "name"));
    lines.push_back({title});
    if (at(change, "restarts") == true && action == "update") {
      lines.back().push_back({" (its workers will be replaced)"});
    }
    for (const json& field : at(change, "fields")) {
      add_field(field, action == "create", lines);
    }
  }
  if (!shell.wants_json) {
    print(lines);
  } else if (shell.will_ask()) {
    print(lines, stream::err);
  }
}

} // namespace troupe::tools::shell
