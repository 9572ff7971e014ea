#include "config/document/entry.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "config/config_error.hpp"
#include "config/suggestion.hpp"

namespace troupe::config {
namespace {

std::string_view in_words(value::kind type) {
  constexpr std::array words{"a string",      "a whole number", "a number with a fraction",
                             "true or false", "a date or time", "null",
                             "a list",        "a table"};
  return words.at(static_cast<std::size_t>(type));
}

/// Never quotes the value, which may be a secret.
std::string_view way_to_type(value::kind wanted, value::kind given) {
  if (wanted == value::kind::string) {
    return "write it as \"text\", in quotes";
  }
  if (wanted == value::kind::list) {
    return "write it as [first, second]";
  }
  if (wanted == value::kind::table) {
    return "write it as { key = value }";
  }
  if (wanted == value::kind::integer) {
    return given == value::kind::string ? "write digits, without quotes" : "write digits only";
  }
  return "write true or false, without quotes";
}

} // namespace

entry entry::child(const value& item, std::string_view key) const {
  entry inner = *this;
  inner.value_ = &item;
  inner.line_ = item.line != 0 ? item.line : line_;
  inner.path_ += path_.empty() || key.empty() ? "" : ".";
  inner.path_ += key;
  return inner;
}

entry entry::operator[](std::string_view key) const {
  static const value absent{.type = value::kind::null};
  const auto found = std::ranges::find(value_->items, key, &value::key);
  return child(found != value_->items.end() ? *found : absent, key);
}

void entry::expect(value::kind wanted) const {
  if (type() != wanted) {
    throw config_error(fmt::format("it is {}, and must be {}; {}",
                                   type() == value::kind::boolean ? value_->text : in_words(type()),
                                   in_words(wanted), way_to_type(wanted, type())));
  }
}

const std::string& entry::string() const {
  expect(value::kind::string);
  if (value_->text.empty()) {
    throw config_error("it is empty; give a value, or leave the key out");
  }
  if (std::ranges::any_of(value_->text, [](unsigned char letter) { return letter < ' '; })) {
    throw config_error("it holds a control character; remove it, or write a backslash as \\\\");
  }
  return value_->text;
}

const std::string& entry::scalar() const {
  if (type() != value::kind::integer && type() != value::kind::boolean) {
    expect(value::kind::string);
  }
  return value_->text;
}

const std::string& entry::digits() const {
  expect(value::kind::integer);
  return value_->text;
}

const std::string& entry::number() const {
  if (type() != value::kind::integer && type() != value::kind::real) {
    throw config_error(fmt::format("it is {}, and must be a number; write digits, without quotes",
                                   in_words(type())));
  }
  return value_->text;
}

bool entry::boolean() const {
  expect(value::kind::boolean);
  return value_->text == "true";
}

void entry::for_each(value::kind container, const std::function<void(const entry&)>& read) const {
  expect(container);
  for (const value& item : value_->items) {
    if (item.type != value::kind::null) {
      child(item, item.key).attempt(read);
    }
  }
}

void entry::read_keys(const key_rules& rules) const {
  for_each(value::kind::table, [&](const entry& item) {
    const auto rule = std::ranges::find(rules, item.key(), &key_rule::name);
    if (rule == rules.end()) {
      report_unknown(item, rules);
    } else {
      rule->read(item);
    }
  });
  for (const key_rule& rule : rules) {
    const entry item = (*this)[rule.name];
    const auto is_misspelling = [&](const value& other) {
      return std::ranges::find(rules, other.key, &key_rule::name) == rules.end() &&
             nearest_word(other.key, {rule.name});
    };
    if (!rule.example.empty() && !item.is_present() &&
        std::ranges::none_of(value_->items, is_misspelling)) {
      item.report(fmt::format("it is missing; add it, as in {} = {}", rule.name, rule.example));
    }
  }
}

void entry::report_unknown(const entry& item, const key_rules& rules) const {
  std::vector<std::string_view> names;
  std::string listing;
  for (const key_rule& rule : rules) {
    if (rule.read) {
      names.push_back(rule.name);
      listing += fmt::format("{}{}", listing.empty() ? "" : ", ", rule.name);
    }
  }
  const auto home = found_->homes.find(item.key());
  if (home != found_->homes.end()) {
    item.report(fmt::format("unknown key here; move it under {}", home->second));
  } else if (const auto meant = nearest_word(item.key(), names)) {
    found_->doubtful.insert((*this)[*meant].path_);
    item.report(fmt::format("unknown key; did you mean '{}'?", *meant));
  } else {
    item.report(fmt::format("unknown key; the keys here are {}", listing));
  }
}

void entry::report(std::string text, severity kind) const {
  if (kind == severity::error) {
    found_->doubtful.insert(path_);
  }
  found_->all.push_back({kind, line_, path_, std::move(text)});
}

void entry::attempt(const std::function<void(const entry&)>& read) const {
  try {
    read(*this);
  } catch (const config_error& error) {
    report(error.what());
  }
}

value written_table(const key_rules& rules) {
  value table;
  for (const key_rule& rule : rules) {
    const bool is_empty = rule.written.type == value::kind::table && rule.written.items.empty();
    if (rule.written.type != value::kind::null && !is_empty) {
      table.items.push_back(rule.written);
      table.items.back().key = rule.name;
    }
  }
  return table;
}

} // namespace troupe::config
