#include "engine/schema/enforceable_schema.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "engine/schema/scalar_schemas.hpp"
#include "engine/schema/schema_values.hpp"
#include "engine/types/request_error.hpp"

namespace troupe::engine {
namespace {

schema_node any_of(std::vector<schema_node> options) {
  std::erase(options, false);
  if (options.size() > 1) {
    return {{"anyOf", std::move(options)}};
  }
  return options.empty() ? schema_node(false) : std::move(options.front());
}

void copy_keywords(schema_node& into, const schema_node& from,
                   std::initializer_list<const char*> keywords) {
  for (const char* keyword : keywords) {
    if (from.contains(keyword)) {
      into[keyword] = from[keyword];
    }
  }
}

/// Each call returns `false` for a schema that nothing fits.
class schema_writer {
public:
  explicit schema_writer(schema_source& source) : source_(source) {}

  schema_node whole(const schema_node& root) {
    schema_node result = write(root);
    if (!definitions_.empty() && result.is_object()) {
      result["$defs"] = std::move(definitions_);
    }
    return result;
  }

private:
  schema_node write(const schema_node& schema) {
    const schema_source::descent deeper(source_);
    if (const schema_node* target = sole_reference(schema)) {
      return reference_to(*target);
    }
    schema_node flat = source_.flatten(schema);
    for (const char* keyword : {"anyOf", "oneOf"}) {
      if (flat.contains(keyword)) {
        return write_options(std::move(flat), keyword);
      }
    }
    if (flat.contains("enum")) {
      return write_enum(flat);
    }
    std::vector<schema_node> options;
    for (const std::string& type : written_types(flat)) {
      options.push_back(write_type(flat, type));
    }
    return options.empty() && !flat.contains("type") ? schema_node::object()
                                                     : any_of(std::move(options));
  }

  /// Null if it has any constraint but one reference. Only such a reference can be recursive.
  [[nodiscard]] const schema_node* sole_reference(const schema_node& schema) const {
    if (!schema.is_object() || std::ranges::count_if(schema.get_ref<const schema_node::object_t&>(),
                                                     [](const auto& member) {
                                                       return is_constraint(member.first);
                                                     }) != 1) {
      return nullptr;
    }
    if (schema.contains("allOf") && schema["allOf"].is_array() && schema["allOf"].size() == 1) {
      return sole_reference(schema["allOf"][0]);
    }
    return schema.contains("$ref") ? &source_.resolve(schema["$ref"]) : nullptr;
  }

  schema_node reference_to(const schema_node& target) {
    const auto [entry, is_new] = names_.try_emplace(&target, fmt::format("d{}", names_.size()));
    const std::string& name = entry->second;
    if (is_new) {
      schema_node definition = write(target);
      definitions_[name] = std::move(definition);
    }
    if (definitions_.contains(name) && definitions_[name] == false) {
      return false;
    }
    return {{"$ref", "#/$defs/" + name}};
  }

  schema_node write_options(schema_node rest, const std::string& keyword) {
    const schema_node options = std::move(rest[keyword]);
    rest.erase(keyword);
    std::vector<schema_node> others;
    if (keyword == "oneOf") {
      for (const schema_node& option : options) {
        others.push_back(source_.flatten(option));
      }
    }
    std::vector<schema_node> written;
    for (const schema_node& option : options) {
      const schema_node joint = rest.empty() ? option : both(rest, option);
      const schema_node flat = others.empty() ? schema_node() : source_.flatten(joint);
      for (std::size_t other = 0; other < others.size(); ++other) {
        if (other != written.size() && !never_fits(source_, flat, others[other])) {
          source_.refuse("oneOf", "rather than 'anyOf' for options that may overlap");
        }
      }
      written.push_back(write(joint));
    }
    return any_of(std::move(written));
  }

  schema_node write_enum(schema_node flat) {
    const schema_node values = std::move(flat["enum"]);
    flat.erase("enum");
    schema_node untyped = flat;
    untyped.erase("type");
    const schema_node constrained = written_types(untyped);
    schema_node fitting = schema_node::array();
    for (const schema_node& value : values) {
      if ((value.is_structured() && has_item(constrained, value.type_name())) ||
          (value.is_number() && flat.contains("multipleOf"))) {
        source_.refuse("enum", "beside other keywords for its objects, arrays or multiples");
      }
      if (value.is_number_unsigned() && !std::in_range<std::int64_t>(value.get<std::uint64_t>())) {
        source_.refuse("enum", "with a whole number from 2^63 up");
      }
      if (may_admit(source_, flat, value)) {
        fitting.push_back(value);
      }
    }
    return fitting.empty() ? schema_node(false) : schema_node{{"enum", std::move(fitting)}};
  }

  schema_node write_type(const schema_node& flat, const std::string& type) {
    if (type == "object") {
      return write_object(flat);
    }
    if (type == "array") {
      return write_array(flat);
    }
    if (type == "string") {
      return string_schema(source_, flat);
    }
    if (type == "number" || type == "integer") {
      return number_schema(source_, flat, type == "integer");
    }
    return {{"type", type}};
  }

  schema_node write_array(const schema_node& flat) {
    if (flat.value("uniqueItems", schema_node()) == true && flat.value("maxItems", 2.0) > 1) {
      source_.refuse("uniqueItems");
    }
    schema_node result{{"type", "array"}};
    for (const schema_node& item : flat.value("prefixItems", schema_node())) {
      schema_node written = write(item);
      result["prefixItems"].push_back(std::move(written));
    }
    result["items"] = write(flat.value("items", schema_node(true)));
    copy_keywords(result, flat, {"minItems", "maxItems"});
    return result;
  }

  schema_node write_object(const schema_node& flat) {
    const schema_node required = flat.value("required", schema_node::array());
    const schema_node rest = flat.value("additionalProperties", schema_node(true));
    schema_node named = flat.value("properties", schema_node::object());
    source_.spend((named.size() + required.size()) * required.size() / 8);
    for (const std::string name : required) {
      named.emplace(name, schema_node());
    }
    schema_node result{{"type", "object"}, {"properties", schema_node::object()}};
    for (const auto& [name, declared] : named.items()) {
      schema_node property = write_property(flat, name, declared, rest);
      const bool is_required = has_item(required, name);
      if (property == false && is_required) {
        return false;
      }
      if (property != false) {
        result["properties"][name] = std::move(property);
      }
      if (is_required) {
        result["required"].push_back(name);
      }
    }
    result["additionalProperties"] = false;
    // A name that had to be left out must not come back as any other.
    if (is_open(flat) && result["properties"].size() == named.size()) {
      open_object(result, flat, rest);
    }
    copy_keywords(result, flat, {"minProperties", "maxProperties"});
    return result;
  }

  /// `declared` is null for a name that is only required.
  schema_node write_property(const schema_node& flat, const std::string& name, schema_node declared,
                             const schema_node& rest) {
    if (flat.contains("propertyNames") &&
        !may_admit(source_, source_.flatten(flat["propertyNames"]), name)) {
      return false;
    }
    if (flat.contains("patternProperties")) {
      for (const auto& [pattern, schema] : flat["patternProperties"].items()) {
        if (source_.matches(pattern, name)) {
          declared = declared.is_null() ? schema : both(declared, schema);
        }
      }
    }
    return write(declared.is_null() ? rest : declared);
  }

  void open_object(schema_node& result, const schema_node& flat, const schema_node& rest) {
    if (flat.value("minProperties", 0.0) > 1) {
      source_.refuse("minProperties", "for names that are free, and so may be repeated");
    }
    const schema_node patterns = flat.value("patternProperties", schema_node::object());
    if (patterns.size() > 1 || (!patterns.empty() && flat.contains("propertyNames"))) {
      source_.refuse("patternProperties", "with several rules for one name");
    }
    if (result["properties"].empty()) {
      result.erase("properties");
    }
    if (!patterns.empty()) {
      schema_node written = write(patterns.front());
      result["patternProperties"][anchored_pattern(source_, patterns.begin().key())] =
          std::move(written);
      return;
    }
    result["additionalProperties"] = write(rest);
    if (flat.contains("propertyNames")) {
      result["propertyNames"] = write(both(flat["propertyNames"], {{"type", "string"}}));
    }
  }

  schema_source& source_;
  std::map<const schema_node*, std::string> names_;
  schema_node definitions_ = schema_node::object();
};

} // namespace

std::string enforceable_schema(const json_schema& schema, std::string_view type) {
  schema_source source(schema);
  const schema_node& root = source.root();
  const schema_node result =
      schema_writer(source).whole(type.empty() ? root : both(root, {{"type", type}}));
  if (result == false) {
    throw request_error(request_fault::invalid, schema.field,
                        fmt::format("No {} fits '{}'; its keywords contradict each other.",
                                    type.empty() ? "value" : type, schema.field));
  }
  return result.dump();
}

} // namespace troupe::engine
