#include "engine/schema/schema_values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

constexpr double boundless = std::numeric_limits<double>::infinity();

bool allows_type(const schema_node& flat, const std::string& type) {
  return !flat.contains("type") || has_item(flat["type"], type);
}

bool number_fits(const schema_node& flat, double number) {
  const bool is_whole = number == std::floor(number);
  return (allows_type(flat, "number") || (is_whole && allows_type(flat, "integer"))) &&
         number >= flat.value("minimum", -boundless) &&
         number <= flat.value("maximum", boundless) &&
         number > flat.value("exclusiveMinimum", -boundless) &&
         number < flat.value("exclusiveMaximum", boundless);
}

bool string_fits(schema_source& source, const schema_node& flat, const std::string& text) {
  const auto length = static_cast<double>(unicode::count_characters(text));
  return allows_type(flat, "string") && length >= flat.value("minLength", 0.0) &&
         length <= flat.value("maxLength", boundless) &&
         (!flat.contains("pattern") || source.matches(flat["pattern"], text));
}

bool object_never_fits(schema_source& source, const schema_node& written,
                       const schema_node& other) {
  const schema_node ours = written.value("properties", schema_node::object());
  const schema_node theirs = other.value("properties", schema_node::object());
  const schema_node present = written.value("required", schema_node::array());
  source.spend(ours.dump().size() + theirs.dump().size());
  const auto is_never_written = [&](const std::string& name) {
    return !is_open(written) && !ours.contains(name) && !has_item(present, name);
  };
  const auto is_always_wrong = [&](const std::string& name) {
    if (!theirs.contains(name)) {
      return other.value("additionalProperties", schema_node()) == false &&
             !other.contains("patternProperties");
    }
    return ours.contains(name) &&
           never_fits(source, source.flatten(ours[name]), source.flatten(theirs[name]));
  };
  return std::ranges::any_of(other.value("required", schema_node()), is_never_written) ||
         std::ranges::any_of(present, is_always_wrong);
}

} // namespace

std::vector<std::string> written_types(const schema_node& flat) {
  if (flat.contains("type")) {
    return flat["type"];
  }
  std::vector<std::string> types;
  const auto add_for = [&](const char* type, std::initializer_list<const char*> keywords) {
    if (std::ranges::any_of(keywords, [&](const char* each) { return flat.contains(each); })) {
      types.emplace_back(type);
    }
  };
  add_for("object", {"properties", "patternProperties", "additionalProperties", "required",
                     "propertyNames", "minProperties", "maxProperties"});
  add_for("array", {"items", "prefixItems", "minItems", "maxItems", "uniqueItems"});
  add_for("string", {"minLength", "maxLength", "pattern", "format"});
  add_for("number", {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"});
  return types;
}

// Beside a rule for names, XGrammar would take a named property for any other as well.
bool is_open(const schema_node& flat) {
  const bool has_names =
      !flat.value("properties", schema_node()).empty() || flat.contains("required");
  if (has_names && flat.contains("propertyNames")) {
    return false;
  }
  if (flat.contains("patternProperties")) {
    return !has_names;
  }
  const schema_node rest = flat.value("additionalProperties", schema_node());
  return rest.is_null() ? !flat.contains("properties") : rest != false;
}

bool may_admit(schema_source& source, const schema_node& flat, const schema_node& value) {
  if (flat.contains("enum")) {
    source.spend(flat["enum"].size());
    if (!has_item(flat["enum"], value)) {
      return false;
    }
  }
  if (value.is_number()) {
    return number_fits(flat, value);
  }
  return value.is_string() ? string_fits(source, flat, value)
                           : allows_type(flat, value.type_name());
}

bool never_fits(schema_source& source, const schema_node& written, const schema_node& other) {
  const schema_source::descent deeper(source);
  source.spend(1);
  for (const char* keyword : {"anyOf", "oneOf"}) {
    const auto misses = [&](const schema_node& option) {
      return never_fits(source, written, source.flatten(option));
    };
    if (other.contains(keyword) && std::ranges::all_of(other[keyword], misses)) {
      return true;
    }
    if (written.contains(keyword)) {
      schema_node rest = written;
      rest.erase(keyword);
      return std::ranges::all_of(written[keyword], [&](const schema_node& option) {
        return never_fits(source, source.flatten(both(rest, option)), other);
      });
    }
  }
  if (written.contains("enum")) {
    return std::ranges::none_of(
        written["enum"], [&](const schema_node& value) { return may_admit(source, other, value); });
  }
  const auto type_never_fits = [&](const std::string& type) {
    if (type == "number" || type == "integer") {
      return !allows_type(other, "number") && !allows_type(other, "integer");
    }
    return !allows_type(other, type) ||
           (type == "object" && object_never_fits(source, written, other));
  };
  const auto is_written = [&](const schema_node& value) {
    return may_admit(source, written, value);
  };
  const std::vector<std::string> types = written_types(written);
  return (other.contains("enum") && std::ranges::none_of(other["enum"], is_written)) ||
         ((written.contains("type") || !types.empty()) &&
          std::ranges::all_of(types, type_never_fits));
}

} // namespace troupe::engine
