#include "config/document/toml_file.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/core.h>
#include <toml++/toml.h>

#include "config/config_error.hpp"
#include "config/document/text_file.hpp"

namespace troupe::config {
namespace {

value from_toml(const toml::node& node, int depth) {
  value result{.line = node.source().begin.line};
  if (depth > value::max_depth) {
    return result;
  }
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      result.items.push_back(from_toml(item, depth + 1));
      result.items.back().key = key.str();
    }
  } else if (const toml::array* list = node.as_array()) {
    result.type = value::kind::list;
    for (const toml::node& item : *list) {
      result.items.push_back(from_toml(item, depth + 1));
    }
  } else if (node.is_string()) {
    result.type = value::kind::string;
    result.text = node.as_string()->get();
  } else if (node.is_integer()) {
    result.type = value::kind::integer;
    result.text = std::to_string(node.as_integer()->get());
  } else if (node.is_boolean()) {
    result.type = value::kind::boolean;
    result.text = node.as_boolean()->get() ? "true" : "false";
  } else if (node.is_floating_point()) {
    result.type = value::kind::real;
    result.text = fmt::format("{}", node.as_floating_point()->get());
  } else {
    result.type = value::kind::date;
  }
  return result;
}

std::string_view line_of(std::string_view text, std::uint32_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return text.substr(0, text.find('\n'));
}

/// The bare key that a line assigns to, if any.
std::string_view key_on(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  const std::string_view key =
      line.substr(0, line.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-."));
  const std::size_t next = line.find_first_not_of(" \t", key.size());
  return next != std::string_view::npos && line[next] == '=' ? key : "";
}

std::string_view syntax_advice(std::string_view complaint, std::string_view line) {
  const auto says = [&](std::string_view part) {
    return complaint.find(part) != std::string_view::npos;
  };
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (says("utf-8")) {
    return "save the file as UTF-8";
  }
  if (has("“") || has("”") || has("‘") || has("’")) {
    return "replace the curly quotes with straight ones";
  }
  if (has("\u00A0") || has("\u200B") || has("\uFEFF")) {
    return "type the line again, since it holds an invisible character";
  }
  if (line.starts_with("```")) {
    return "remove the lines of backticks, which belong to Markdown";
  }
  if (says("redefine")) {
    return "give each key once, and start each node, endpoint and tenant with a [[header]]";
  }
  if (says("escape")) {
    return "write a backslash as \\\\, or put the text in single quotes";
  }
  if (says("inline table")) {
    return "keep { key = value, ... } on one line, with no comma at its end";
  }
  if (says("parsing string") || says("parsing literal string")) {
    return "close the quotes on the same line";
  }
  if (!key_on(line).empty()) {
    return "text goes in \"quotes\", and true and false are in lower case";
  }
  return "a line holds key = value, a [header] or a # comment";
}

} // namespace

std::optional<value> read_toml_file(const std::filesystem::path& file, findings& found) {
  std::string text;
  try {
    text = read_text_file(file);
    value root = from_toml(toml::parse(text), 0);
    root.line = 0;
    return root;
  } catch (const config_error& error) {
    found.all.push_back({.text = error.what()});
  } catch (const toml::parse_error& error) {
    const std::uint32_t number = error.source().begin.line;
    const std::string_view line = line_of(text, number);
    std::string_view complaint = error.description();
    const std::string_view advice = syntax_advice(complaint, line);
    if (complaint.starts_with("Error while parsing")) {
      complaint.remove_prefix(complaint.find(": ") + 2);
    }
    found.all.push_back({.line = number,
                         .path = std::string(key_on(line)),
                         .text = fmt::format("not valid TOML ({}); {}", complaint, advice)});
  }
  return std::nullopt;
}

} // namespace troupe::config
