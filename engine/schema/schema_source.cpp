#include "engine/schema/schema_source.hpp"

#include <algorithm>
#include <array>
#include <memory>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

constexpr std::size_t deepest_schema = 128;
/// Work is counted in bytes that are copied. References can make a schema grow without end.
constexpr std::size_t free_work = std::size_t{8} << 10U;
constexpr std::size_t work_per_byte = 32;
/// Finding a member of an ordered object takes a pass over it.
constexpr std::size_t most_members = 4096;

enum class operand : std::uint8_t { anything, schema, count, number, text, list, map, unsupported };

constexpr auto operands = std::to_array<std::pair<std::string_view, operand>>({
    {"$ref", operand::text},
    {"allOf", operand::list},
    {"anyOf", operand::list},
    {"oneOf", operand::list},
    {"type", operand::anything},
    {"enum", operand::list},
    {"const", operand::anything},
    {"minimum", operand::number},
    {"maximum", operand::number},
    {"exclusiveMinimum", operand::number},
    {"exclusiveMaximum", operand::number},
    {"multipleOf", operand::number},
    {"minLength", operand::count},
    {"maxLength", operand::count},
    {"pattern", operand::text},
    {"format", operand::text},
    {"items", operand::schema},
    {"prefixItems", operand::list},
    {"minItems", operand::count},
    {"maxItems", operand::count},
    {"uniqueItems", operand::anything},
    {"properties", operand::map},
    {"patternProperties", operand::map},
    {"additionalProperties", operand::schema},
    {"unevaluatedProperties", operand::schema},
    {"propertyNames", operand::schema},
    {"required", operand::list},
    {"minProperties", operand::count},
    {"maxProperties", operand::count},
    {"not", operand::unsupported},
    {"if", operand::unsupported},
    {"contains", operand::unsupported},
    {"dependencies", operand::unsupported},
    {"dependentRequired", operand::unsupported},
    {"dependentSchemas", operand::unsupported},
    {"$dynamicRef", operand::unsupported},
    {"$recursiveRef", operand::unsupported},
});

const operand* operand_of(std::string_view keyword) {
  const auto* found = std::ranges::find(operands, keyword, &decltype(operands)::value_type::first);
  return found == operands.end() ? nullptr : &found->second;
}

/// Empty if the value is of that kind.
std::string_view lack_in(const schema_node& value, operand kind) {
  switch (kind) {
    case operand::schema:
      return value.is_object() || value.is_boolean() ? "" : "must be a schema";
    case operand::count:
      return value.is_number_unsigned() ? "" : "must be a whole number from 0 up";
    case operand::number:
      return value.is_number() ? "" : "must be a number";
    case operand::text:
      return value.is_string() ? "" : "must be a string";
    case operand::list:
      return value.is_array() ? "" : "must be an array";
    case operand::map:
      return value.is_object() ? "" : "must be an object";
    case operand::anything:
    case operand::unsupported:
      break;
  }
  return {};
}

schema_node in_latest_draft(schema_node schema) {
  for (const auto& [flag, bound] :
       {std::pair{"exclusiveMinimum", "minimum"}, std::pair{"exclusiveMaximum", "maximum"}}) {
    if (schema.value(flag, schema_node()).is_boolean()) {
      if (schema[flag] == true && schema.contains(bound)) {
        schema[flag] = schema_node(schema[bound]);
      } else {
        schema.erase(flag);
      }
    }
  }
  if (schema.contains("items") && schema["items"].is_array()) {
    schema["prefixItems"] = schema_node(schema["items"]);
    schema["items"] = schema.value("additionalItems", schema_node(true));
  }
  if (schema.contains("unevaluatedItems") && !schema.contains("items")) {
    schema["items"] = schema_node(schema["unevaluatedItems"]);
  }
  if (schema.contains("type") && !schema["type"].is_array()) {
    schema["type"] = schema_node::array({schema["type"]});
  }
  return schema;
}

schema_node common_items(const schema_node& some, const schema_node& others) {
  schema_node common = schema_node::array();
  std::ranges::copy_if(some, std::back_inserter(common),
                       [&](const schema_node& item) { return has_item(others, item); });
  return common;
}

schema_node common_types(const schema_node& some, const schema_node& others) {
  schema_node common = common_items(some, others);
  const auto is_numeric = [](const schema_node& types) {
    return has_item(types, "integer") || has_item(types, "number");
  };
  if (is_numeric(some) && is_numeric(others) && !is_numeric(common)) {
    common.push_back("integer");
  }
  return common;
}

bool has_wide_object(const nlohmann::json& value) {
  return (value.is_object() && value.size() > most_members) ||
         (value.is_structured() && std::ranges::any_of(value, has_wide_object));
}

schema_node parse_in_order(const json_schema& schema) {
  if (has_wide_object(nlohmann::json::parse(schema.text))) {
    throw request_error(request_fault::invalid, schema.field,
                        fmt::format("'{}' has an object with more members than the limit of {}.",
                                    schema.field, most_members));
  }
  return schema_node::parse(schema.text);
}

bool limits_other_names(const schema_node& flat) {
  return flat.value("additionalProperties", schema_node(true)) != true;
}

} // namespace

schema_node both(const schema_node& one, const schema_node& other) {
  return {{"allOf", schema_node::array({one, other})}};
}

bool is_constraint(std::string_view keyword) {
  return operand_of(keyword) != nullptr;
}

bool has_item(const schema_node& array, const schema_node& item) {
  return std::ranges::find(array, item) != array.end();
}

schema_source::descent::descent(schema_source& source) : source_(source) {
  if (source.depth_ >= deepest_schema) {
    source.refuse("$ref", "in a circle beside other keywords, or too deeply");
  }
  ++source.depth_;
}

schema_source::schema_source(const json_schema& schema)
    : root_(parse_in_order(schema)),
      field_(schema.field),
      budget_(free_work + (work_per_byte * schema.text.size())) {}

const schema_node& schema_source::resolve(const schema_node& reference) const {
  if (!reference.is_string()) {
    reject("$ref", "must be a string");
  }
  const auto& target = reference.get_ref<const std::string&>();
  if (target != "#" && !target.starts_with("#/")) {
    refuse("$ref", "with a target that does not start with \"#/\"");
  }
  try {
    return root_.at(schema_node::json_pointer(target.substr(1)));
  } catch (const schema_node::exception&) {
    reject("$ref", fmt::format("points to {:.200}, which is not there", target));
  }
}

schema_node schema_source::flatten(const schema_node& schema) {
  const descent deeper(*this);
  if (schema.is_boolean()) {
    return schema == true ? schema_node::object() : schema_node{{"type", schema_node::array()}};
  }
  spend(schema.dump().size());
  schema_node flat = own_keywords(schema);
  schema_node parts = flat.value("allOf", schema_node::array());
  if (flat.contains("$ref")) {
    parts.push_back(resolve(flat["$ref"]));
  }
  if (flat.contains("const")) {
    parts.push_back({{"enum", schema_node::array({flat["const"]})}});
  }
  for (const char* keyword : {"allOf", "$ref", "const"}) {
    flat.erase(keyword);
  }
  for (const schema_node& part : parts) {
    merge(flat, flatten(part));
  }
  // It is about the names that this subschema does not know, whatever it is merged with.
  if (flat.contains("unevaluatedProperties")) {
    if (flat.contains("anyOf") || flat.contains("oneOf")) {
      refuse("unevaluatedProperties", "beside 'anyOf' or 'oneOf'");
    }
    flat.emplace("additionalProperties", schema_node(flat["unevaluatedProperties"]));
    flat.erase("unevaluatedProperties");
  }
  return flat;
}

schema_node schema_source::own_keywords(const schema_node& schema) const {
  if (!schema.is_object()) {
    throw request_error(request_fault::invalid, field_,
                        fmt::format("'{}' has a value of the type {} where a schema must be, which "
                                    "is an object or a boolean.",
                                    field_, schema.type_name()));
  }
  schema_node own = schema_node::object();
  const schema_node latest = in_latest_draft(schema);
  for (const auto& [keyword, value] : latest.items()) {
    const operand* kind = operand_of(keyword);
    if (kind == nullptr) {
      continue;
    }
    if (*kind == operand::unsupported) {
      refuse(keyword);
    }
    if (const std::string_view lack = lack_in(value, *kind); !lack.empty()) {
      reject(keyword, lack);
    }
    own[keyword] = value;
  }
  if (!std::ranges::all_of(own.value("required", schema_node()), &schema_node::is_string)) {
    reject("required", "must hold only strings");
  }
  const schema_node types{"object", "array", "string", "number", "integer", "boolean", "null"};
  if (own.value("type", schema_node()).size() > types.size() ||
      !std::ranges::all_of(own.value("type", schema_node()),
                           [&](const schema_node& type) { return has_item(types, type); })) {
    reject("type", fmt::format("must be among {}", types.dump()));
  }
  return own;
}

void schema_source::merge(schema_node& into, const schema_node& other) {
  if ((into.contains("prefixItems") && other.contains("items")) ||
      (into.contains("items") && other.contains("prefixItems"))) {
    refuse("prefixItems", "in an allOf with other items");
  }
  if ((into.contains("patternProperties") && limits_other_names(other)) ||
      (other.contains("patternProperties") && limits_other_names(into))) {
    refuse("patternProperties", "in an allOf with other 'additionalProperties'");
  }
  spend(into.dump().size());
  merge_properties(into, other);
  for (const auto& [keyword, value] : other.items()) {
    if (keyword == "properties" || into.emplace(keyword, schema_node(value)).second ||
        into[keyword] == value) {
      continue;
    }
    schema_node& own = into[keyword];
    if (keyword == "type") {
      own = common_types(own, value);
    } else if (keyword == "enum") {
      spend(own.size() * value.size());
      own = common_items(own, value);
    } else if (keyword == "required") {
      own.insert(own.end(), value.begin(), value.end());
    } else if (keyword.starts_with("min") || keyword == "exclusiveMinimum") {
      own = schema_node(std::max(own, value));
    } else if (keyword.starts_with("max") || keyword == "exclusiveMaximum") {
      own = schema_node(std::min(own, value));
    } else if (*operand_of(keyword) == operand::schema) {
      own = both(own, value);
    } else {
      refuse(keyword, "twice for one value");
    }
  }
}

// A property that one side does not name still has to suit that side's `additionalProperties`.
void schema_source::merge_properties(schema_node& into, const schema_node& other) {
  if (!into.contains("properties") && !other.contains("properties")) {
    return;
  }
  const schema_node ours = into.value("properties", schema_node::object());
  const schema_node theirs = other.value("properties", schema_node::object());
  spend(ours.size() * theirs.size());
  const auto beside = [&](const schema_node& property, const schema_node& side) {
    const schema_node rest = side.value("additionalProperties", schema_node(true));
    if (rest != true && side.contains("patternProperties")) {
      refuse("patternProperties", "in an allOf with other properties");
    }
    spend(rest.dump().size());
    return rest == true ? property : both(property, rest);
  };
  schema_node merged = schema_node::object();
  for (const auto& [name, property] : ours.items()) {
    merged[name] = theirs.contains(name) ? both(property, theirs[name]) : beside(property, other);
  }
  for (const auto& [name, property] : theirs.items()) {
    if (!ours.contains(name)) {
      merged[name] = beside(property, into);
    }
  }
  into["properties"] = std::move(merged);
}

bool schema_source::matches(const std::string& pattern, std::string_view text) {
  constexpr std::uint32_t most_steps = 10'000;
  constexpr std::size_t work_of_a_match = 256;
  spend(work_of_a_match + pattern.size() + text.size());
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                    PCRE2_UTF | PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code) {
    reject("pattern", fmt::format("is no regular expression: {:.200}", pattern));
  }
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> found(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!limits || !found) {
    throw std::bad_alloc();
  }
  pcre2_set_match_limit(limits.get(), most_steps);
  const int status = pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(),
                                 0, 0, found.get(), limits.get());
  if (status < 0 && status != PCRE2_ERROR_NOMATCH) {
    refuse("pattern", "with one that backtracks so much");
  }
  return status >= 0;
}

void schema_source::spend(std::size_t bytes) {
  if (bytes > budget_) {
    refuse("$ref', 'allOf' or 'oneOf", "so much that it grows too large");
  }
  budget_ -= bytes;
}

void schema_source::reject(std::string_view keyword, std::string_view problem) const {
  throw request_error(request_fault::invalid, field_,
                      fmt::format("In '{}', the keyword '{}' {}.", field_, keyword, problem));
}

void schema_source::refuse(std::string_view keyword, std::string_view circumstance) const {
  throw request_error(
      request_fault::unsupported, field_,
      fmt::format("'{}' uses the keyword '{}'{}{}, which cannot be enforced; leave it out, and "
                  "check the answer yourself.",
                  field_, keyword, circumstance.empty() ? "" : " ", circumstance));
}

} // namespace troupe::engine
