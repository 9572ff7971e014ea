#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/document/findings.hpp"
#include "config/document/value.hpp"

namespace troupe::config {

class entry;

/// One key of a table, bound to the setting that it stands for.
struct key_rule {
  std::string_view name;
  /// May throw `config_error`.
  std::function<void(const entry&)> read;
  /// The setting as it was when the rule was made, for a writer. Null: leave it out.
  value written{.type = value::kind::null};
  /// Not empty: the key is required, and this is a value to suggest.
  std::string_view example;
};

using key_rules = std::vector<key_rule>;

/// A value together with its place in a document. The document and the findings must outlive it.
class entry {
public:
  entry(const value& root, findings& found) : value_(&root), found_(&found), line_(root.line) {}

  [[nodiscard]] value::kind type() const { return value_->type; }
  [[nodiscard]] bool is_present() const { return type() != value::kind::null; }
  [[nodiscard]] const std::string& key() const { return value_->key; }
  [[nodiscard]] std::uint32_t line() const { return line_; }

  /// An absent key is null, and stands on its table's line.
  [[nodiscard]] entry operator[](std::string_view key) const;
  /// Whether this key, here or in a sibling table, was wrong or misspelt.
  [[nodiscard]] bool is_doubtful() const { return found_->doubtful.contains(path_); }

  // Each of these throws `config_error` for a value of another type.

  /// Never empty, and without control characters.
  [[nodiscard]] const std::string& string() const;
  /// A string, an integer or a boolean, as text.
  [[nodiscard]] const std::string& scalar() const;
  [[nodiscard]] const std::string& digits() const;
  /// A number with or without a fraction, as text.
  [[nodiscard]] const std::string& number() const;
  [[nodiscard]] bool boolean() const;
  /// Calls `read` for each item of a list or a table, and records what it throws.
  void for_each(value::kind container, const std::function<void(const entry&)>& read) const;
  /// Records each key of a table that is wrong, unknown or missing.
  void read_keys(const key_rules& rules) const;

  void report(std::string text, severity kind = severity::error) const;
  /// Calls `read` with this entry, and records what it throws.
  void attempt(const std::function<void(const entry&)>& read) const;

private:
  [[nodiscard]] entry child(const value& item, std::string_view key) const;
  void expect(value::kind wanted) const;
  void report_unknown(const entry& item, const key_rules& rules) const;

  const value* value_;
  findings* found_;
  std::string path_;
  std::uint32_t line_;
};

/// The table of what the rules have to write.
value written_table(const key_rules& rules);

} // namespace troupe::config
