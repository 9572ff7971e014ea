#include "transport/mlflow/scoring_request.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "transport/csv/sheet.hpp"
#include "transport/http/message.hpp"
#include "transport/mlflow/tensor_forms.hpp"
#include "transport/tensors/column_matching.hpp"
#include "transport/tensors/json_tree.hpp"
#include "transport/tensors/params.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/table_typing.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::mlflow {
namespace {

using tensors::member;
using tensors::refuse;
using tensors::shown;
using tensors::value;

constexpr std::array<std::string_view, 4> form_keys{"dataframe_split", "dataframe_records",
                                                    "instances", "inputs"};
constexpr std::array<std::string_view, 3> bare_keys{"messages", "prompt", "input"};

bool has_input(const engine::signature& model, std::string_view name) {
  return model.inputs &&
         std::ranges::count(model.inputs->fields, name, &engine::field_spec::name) > 0;
}

[[noreturn]] void refuse_for_type_hint() {
  refuse(R"(The model's predict has a type hint, so send JSON with a list under "inputs".)");
}

std::span<const value> rows_in(const value& list, std::string_view key) {
  if (!list.is_array()) {
    refuse(R"("{}" must be a list of rows, but is {}.)", key, shown(list));
  }
  return list.items();
}

void name_columns(tensors::table& rows, const value& names) {
  if (!names.is_array() || !std::ranges::all_of(names.items(), &value::is_scalar)) {
    refuse(R"("columns" must be a list of names, but is {}.)", shown(names));
  }
  // Rows that are objects have names of their own.
  if (rows.rows() == 0 || !rows.names.empty()) {
    return;
  }
  if (names.items().size() != rows.width) {
    refuse(R"("columns" has {}, but each row of "data" has {}.)",
           tensors::counted(names.items().size(), "name"), tensors::counted(rows.width, "value"));
  }
  rows.names.reserve(rows.width);
  for (const value& name : names.items()) {
    rows.names.push_back(name.text());
  }
}

tensors::table table_of_split(const value& split) {
  const auto is_known = [](const member& part) {
    return part.name == "data" || part.name == "columns" || part.name == "index";
  };
  if (split["data"].is_null() || !std::ranges::all_of(split.members(), is_known)) {
    refuse(R"("dataframe_split" must be an object with "data", and perhaps "columns" and )"
           R"("index", but is {}.)",
           shown(split));
  }
  tensors::table rows = tensors::table_of_rows(rows_in(split["data"], "data"));
  if (const value names = split["columns"]; !names.is_null()) {
    name_columns(rows, names);
  }
  return rows;
}

/// Columns named 0, 1, 2 have no names, unless the model's are called so.
engine::prediction_request type_frame(tensors::table rows, const engine::signature& model) {
  if (tensors::are_positions(rows.names) && !has_input(model, "0")) {
    rows.names.clear();
  }
  return tensors::type_table(rows, model.inputs);
}

engine::prediction_request read_form(const member& form, const engine::signature& model) {
  if (form.name == "inputs") {
    return read_inputs(form.content, model.inputs);
  }
  if (model.inputs && model.inputs->layout == engine::data_layout::list) {
    refuse_for_type_hint();
  }
  if (form.name == "instances") {
    return read_instances(form.content, model.inputs);
  }
  tensors::table rows = form.name == "dataframe_split"
                            ? table_of_split(form.content)
                            : tensors::table_of_rows(rows_in(form.content, form.name));
  rows.has_base64 = true;
  return type_frame(std::move(rows), model);
}

bool is_bare_key(std::string_view key, const engine::signature& model) {
  return std::ranges::count(bare_keys, key) > 0 &&
         (!model.inputs || model.inputs->layout == engine::data_layout::list ||
          has_input(model, key));
}

/// The data and the params lie side by side, and only the signature tells them apart.
decoded_scoring decode_bare(const value& root, const engine::signature& model) {
  std::vector<member> data;
  for (const member& each : root.members()) {
    if (std::ranges::count(model.params, each.name, &engine::field_spec::name) == 0) {
      data.push_back(each);
    }
  }
  const bool takes_arrays = model.inputs && model.inputs->layout == engine::data_layout::arrays;
  decoded_scoring decoded{
      .request = takes_arrays ? read_inputs(value(data), model.inputs) : as_document(value(data)),
      .is_bare = true};
  decoded.request.params = tensors::read_params(root, model.params);
  return decoded;
}

[[noreturn]] void refuse_forms(const value& root) {
  std::vector<std::string_view> keys;
  for (const member& each : root.members()) {
    keys.push_back(each.name);
  }
  refuse("The body must be an object with exactly one of the keys {}, but {}.",
         tensors::listed(form_keys),
         root.is_array() ? "is a list" : "its keys are " + tensors::listed(keys));
}

decoded_scoring decode_json(std::string body, const engine::signature& model) {
  const tensors::json_tree tree(std::move(body));
  const value& root = tree.root();
  const member* form = nullptr;
  bool has_bare_key = false;
  for (const member& each : root.members()) {
    has_bare_key |= is_bare_key(each.name, model);
    // Typed clients send the forms that they do not use as null.
    if (std::ranges::count(form_keys, each.name) > 0 && !each.content.is_null()) {
      if (form != nullptr) {
        refuse_forms(root);
      }
      form = &each;
    }
  }
  if (form == nullptr) {
    if (!has_bare_key) {
      refuse_forms(root);
    }
    return decode_bare(root, model);
  }
  const value params = root["params"];
  if (!params.is_null() && !params.is_object()) {
    refuse(R"("params" must be an object, but is {}.)", shown(params));
  }
  decoded_scoring decoded{.request = read_form(*form, model)};
  decoded.request.params = tensors::read_params(params, model.params);
  return decoded;
}

decoded_scoring decode_csv(std::string_view body, const engine::signature& model) {
  const auto& inputs = model.inputs;
  if (inputs && inputs->layout == engine::data_layout::list) {
    refuse_for_type_hint();
  }
  const bool needs_names =
      inputs && !inputs->fields.empty() && !inputs->fields[0].name.empty() &&
      (inputs->layout == engine::data_layout::columns || inputs->fields.size() > 1);
  const csv::sheet file(body,
                        needs_names ? csv::header_rule::always : csv::header_rule::unless_numbers);
  // Nothing else tells a header from a first row of text.
  if (inputs && inputs->fields.size() == 1 &&
      inputs->fields[0].type == engine::element_type::text && !inputs->fields[0].name.empty() &&
      file.table().width == 1 && !file.table().names.empty()) {
    tensors::match_columns(file.table(), inputs->fields);
  }
  return {.request = type_frame(file.table(), model)};
}

std::string_view without_parameters(std::string_view content_type) {
  return tensors::trimmed(content_type.substr(0, content_type.find(';')));
}

bool names_json(std::string_view type) {
  return http::equals_ignoring_case(type, "application/json");
}

bool names_csv(std::string_view type) {
  return http::equals_ignoring_case(type, "text/csv") ||
         http::equals_ignoring_case(type, "application/csv") ||
         http::equals_ignoring_case(type, "text/tab-separated-values");
}

} // namespace

bool is_scoring_type(std::string_view content_type) {
  const std::string_view type = without_parameters(content_type);
  return names_json(type) || names_csv(type);
}

decoded_scoring decode_scoring(std::string body, std::string_view content_type,
                               const engine::signature& model) {
  const std::string_view type = without_parameters(content_type);
  if (names_json(type)) {
    return decode_json(std::move(body), model);
  }
  if (names_csv(type)) {
    return decode_csv(body, model);
  }
  throw http::protocol_error(
      http::status::unsupported_media_type,
      fmt::format(R"(Content-Type must be "application/json" or "text/csv", but is {}.)",
                  type.empty() ? "missing" : shown(type)));
}

} // namespace troupe::transport::mlflow
