#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "engine/types/completion_request.hpp"

namespace troupe::engine {

/// Properties are written in the order in which the schema has them.
using schema_node = nlohmann::ordered_json;

/// A client's JSON Schema, of any draft from 4 on. It bounds the work that is done on it, and its
/// calls throw `request_error`.
class schema_source {
public:
  explicit schema_source(const json_schema& schema);

  [[nodiscard]] const schema_node& root() const { return root_; }
  [[nodiscard]] const schema_node& resolve(const schema_node& reference) const;

  /// A subschema with `$ref` and `allOf` worked in, and only keywords that constrain, each of the
  /// right type. `type` is an array, `const` an `enum`, and bounds and items are as in draft 2020.
  [[nodiscard]] schema_node flatten(const schema_node& schema);

  /// Whether the pattern is found in the text.
  [[nodiscard]] bool matches(const std::string& pattern, std::string_view text);

  void spend(std::size_t bytes);

  [[noreturn]] void reject(std::string_view keyword, std::string_view problem) const;
  [[noreturn]] void refuse(std::string_view keyword, std::string_view circumstance = {}) const;

  /// Counts one level of recursion while it lives.
  class descent {
  public:
    explicit descent(schema_source& source);
    descent(const descent&) = delete;
    descent& operator=(const descent&) = delete;
    ~descent() { --source_.depth_; }

  private:
    schema_source& source_;
  };

private:
  [[nodiscard]] schema_node own_keywords(const schema_node& schema) const;
  void merge(schema_node& into, const schema_node& other);
  void merge_properties(schema_node& into, const schema_node& other);

  schema_node root_;
  std::string field_;
  std::size_t budget_;
  std::size_t depth_ = 0;
};

/// Whether it constrains, and is not just a note or an extension.
bool is_constraint(std::string_view keyword);

/// A schema of what fits the two.
schema_node both(const schema_node& one, const schema_node& other);

bool has_item(const schema_node& array, const schema_node& item);

} // namespace troupe::engine
