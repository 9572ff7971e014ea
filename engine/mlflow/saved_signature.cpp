#include "engine/mlflow/saved_signature.hpp"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/model/refusal.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

/// A column's type, or a param's. MLflow itself checks what lies within those that are `json`.
std::optional<element_type> column_type_named(std::string_view name) {
  using enum element_type;
  constexpr std::pair<std::string_view, element_type> types[] = {
      {"boolean", boolean}, {"integer", int32}, {"long", int64},          {"float", float32},
      {"double", float64},  {"string", text},   {"binary", bytes},        {"datetime", datetime},
      {"array", json},      {"object", json},   {"sparkml_vector", json}, {"map", json},
      {"any", json}};
  const auto* found = std::ranges::find(types, name, [](const auto& type) { return type.first; });
  return found == std::end(types) ? std::nullopt : std::optional(found->second);
}

/// By NumPy's names. Old releases wrote a string's width into its type, as in `str160`.
std::optional<element_type> tensor_type_named(std::string_view name) {
  using enum element_type;
  constexpr std::pair<std::string_view, element_type> stems[] = {{"bool", boolean},
                                                                 {"str", text},
                                                                 {"bytes", bytes},
                                                                 {"datetime64", datetime},
                                                                 {"object", json}};
  for (const auto& [stem, type] : stems) {
    if (name.starts_with(stem)) {
      return type;
    }
  }
  return element_type_named(name);
}

shape_spec shape_from(const nlohmann::json& sizes) {
  shape_spec shape;
  for (const nlohmann::json& size : sizes.get_ref<const nlohmann::json::array_t&>()) {
    const bool is_free = size.is_null() || size.get<std::int64_t>() < 0;
    shape.push_back(is_free ? std::nullopt : std::optional(size.get<std::uint64_t>()));
  }
  return shape;
}

/// Python writes `NaN` and `Infinity`, as a param's default, though JSON has neither.
std::string with_finite_numbers(std::string_view text) {
  std::string finite;
  bool is_quoted = false;
  while (!text.empty()) {
    if (!is_quoted && (text.starts_with("NaN") || text.starts_with("Infinity"))) {
      finite += '0';
      text.remove_prefix(text[0] == 'N' ? 3 : 8);
      continue;
    }
    is_quoted ^= text[0] == '"';
    const std::string_view next = text.substr(0, text[0] == '\\' ? 2 : 1);
    finite += next;
    text.remove_prefix(next.size());
  }
  return finite;
}

std::string name_in(const nlohmann::json& field) {
  const auto name = field.find("name");
  if (name == field.end() || name->is_null()) {
    return "";
  }
  // Years, say. The Python worker makes numbers of them again.
  return name->is_number() ? name->dump() : name->get<std::string>();
}

element_type known_type(std::optional<element_type> type, const std::string& name,
                        const yaml_value& list) {
  if (!type) {
    list.refuse(
        fmt::format("has the type \"{}\", which cannot be served; save the model with "
                    "another type, or without a signature",
                    abridged(name)));
  }
  return *type;
}

field_spec read_tensor_spec(const nlohmann::json& field, const yaml_value& list) {
  const nlohmann::json& spec = field.at("tensor-spec");
  const auto type = spec.at("dtype").get<std::string>();
  return {.name = name_in(field),
          .type = known_type(tensor_type_named(type), type, list),
          .shape = shape_from(spec.at("shape"))};
}

field_spec read_column_spec(const nlohmann::json& field, const yaml_value& list) {
  const auto type = field.at("type").get<std::string>();
  // Releases before 2.10 wrote `optional`.
  return {.name = name_in(field),
          .type = known_type(column_type_named(type), type, list),
          .shape = shape_spec{std::nullopt},
          .is_required = field.value("required", !field.value("optional", false))};
}

field_spec read_param_spec(const nlohmann::json& field, const yaml_value& list) {
  // Releases before 2.7 wrote `dtype`.
  const auto type = field.at(field.contains("type") ? "type" : "dtype").get<std::string>();
  const bool is_list = field.contains("shape") && !field.at("shape").is_null();
  return {.name = field.at("name").get<std::string>(),
          .type = known_type(column_type_named(type), type, list),
          .shape = is_list ? std::optional(shape_from(field.at("shape"))) : std::nullopt,
          .is_required = false};
}

template <class Reader>
std::vector<field_spec> read_fields(const yaml_value& list, Reader read) {
  std::vector<field_spec> fields;
  try {
    const nlohmann::json parsed =
        nlohmann::json::parse(with_finite_numbers(list.text().value_or("[]")));
    for (const nlohmann::json& field : parsed.get_ref<const nlohmann::json::array_t&>()) {
      fields.push_back(read(field, list));
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    list.refuse(fmt::format("is not a JSON list of fields ({}); copy or save the model again",
                            abridged(what.substr(what.find(' ') + 1))));
  }
  std::set<std::string_view> names;
  for (const field_spec& field : fields) {
    if (!field.name.empty() && !names.insert(field.name).second) {
      list.refuse(fmt::format("names \"{}\" twice", abridged(field.name)));
    }
  }
  return fields;
}

std::optional<data_spec> read_data_spec(const yaml_value& list) {
  std::size_t tensors = 0;
  std::vector<field_spec> fields =
      read_fields(list, [&](const nlohmann::json& field, const auto& within) {
        const bool is_tensor = field.at("type") == "tensor";
        tensors += is_tensor ? 1 : 0;
        return is_tensor ? read_tensor_spec(field, within) : read_column_spec(field, within);
      });
  if (fields.empty()) {
    return std::nullopt;
  }
  if (tensors != 0 && tensors != fields.size()) {
    list.refuse("mixes tensors and columns, which MLflow does not allow");
  }
  return data_spec{tensors == 0 ? data_layout::columns : data_layout::arrays, std::move(fields)};
}

} // namespace

signature read_saved_signature(const yaml_value& mlmodel) {
  const yaml_value saved = mlmodel["signature"];
  signature read{.inputs = read_data_spec(saved["inputs"]),
                 .outputs = read_data_spec(saved["outputs"]),
                 .params = read_fields(saved["params"], read_param_spec)};
  if (mlmodel["is_signature_from_type_hint"].is_true()) {
    // The model gets the list as it was sent, and checks it against the hint itself.
    const field_spec anything{.type = element_type::json, .shape = shape_spec{std::nullopt}};
    read.inputs = data_spec{data_layout::list, {anything}};
  }
  return read;
}

} // namespace troupe::engine
