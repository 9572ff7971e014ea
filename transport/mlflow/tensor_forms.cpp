#include "transport/mlflow/tensor_forms.hpp"

#include <algorithm>
#include <vector>

#include "transport/tensors/arrays.hpp"
#include "transport/tensors/column_matching.hpp"
#include "transport/tensors/python_json.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/table_typing.hpp"
#include "transport/tensors/type_guess.hpp"

namespace troupe::transport::mlflow {
namespace {

using engine::data_spec;
using engine::field_spec;
using engine::prediction_request;
using tensors::member;
using tensors::table;
using tensors::value;

bool is_list_of_objects(const value& data) {
  return !data.items().empty() && data.items().front().is_object();
}

bool holds_json(const field_spec& field) {
  return field.type == engine::element_type::json;
}

table one_record(const value& object) {
  return tensors::table_of_rows({&object, 1});
}

table table_for_columns(const value& data, std::span<const field_spec> fields) {
  const std::span<const value> whole(&data, 1);
  if (fields.size() == 1 && holds_json(fields[0])) {
    if (fields[0].name.empty()) {
      return tensors::table_of_one_column(data.is_array() ? data.items() : whole);
    }
    if (!data.is_object() && !is_list_of_objects(data)) {
      return tensors::table_of_one_column(whole);
    }
  }
  if (!data.is_object()) {
    return tensors::table_of_rows(data.is_array() ? data.items() : whole);
  }
  // Where a cell may be a list, MLflow takes an object for one row.
  return std::ranges::any_of(fields, holds_json) ? one_record(data)
                                                 : tensors::table_of_columns(data.members());
}

prediction_request read_arrays(const value& data, const std::optional<data_spec>& inputs) {
  const std::span<const field_spec> fields = inputs->fields;
  const bool is_one_input = fields.size() == 1;
  prediction_request request;
  if (is_list_of_objects(data) && !(is_one_input && holds_json(fields[0]))) {
    return tensors::type_table(tensors::table_of_rows(data.items()), inputs);
  }
  if (!data.is_object()) {
    if (!is_one_input) {
      tensors::refuse("The model has {}, so send an object with the keys {}.",
                      tensors::counted(fields.size(), "input"), tensors::listed(fields));
    }
    request.inputs.push_back(tensors::read_input(data, fields[0]));
    return request;
  }
  if (is_one_input && data.members().size() > 1 && data[fields[0].name].is_null()) {
    return tensors::type_table(tensors::table_of_columns(data.members()), inputs);
  }
  const table named = one_record(data);
  for (const auto& [field, column] : tensors::match_columns(named, fields)) {
    request.inputs.push_back(tensors::read_input(named.cells[column], *field));
  }
  return request;
}

/// The model checks the items against its type hint.
prediction_request read_list(const value& data) {
  if (!data.is_array()) {
    tensors::refuse(R"("inputs" must be a list, as the model's type hint says, but is {}.)",
                    tensors::shown(data));
  }
  prediction_request request{.layout = engine::data_layout::list};
  engine::tensor& list = request.inputs.emplace_back();
  list.type = engine::element_type::json;
  list.shape = {data.items().size()};
  for (const value& item : data.items()) {
    tensors::append_value(list.strings.emplace_back(), item);
  }
  return request;
}

/// Absent unless NumPy would make a plain array of each.
std::optional<prediction_request> guess_arrays(std::span<const member> arrays) {
  prediction_request request;
  for (const auto& [name, content] : arrays) {
    const std::optional<engine::element_type> type = tensors::guess_array_type(content);
    if (!type) {
      return std::nullopt;
    }
    request.inputs.push_back(
        tensors::read_input(content, {.name = std::string(name), .type = *type}));
  }
  return request;
}

prediction_request read_without_signature(const value& data) {
  const member whole{"", data};
  if (data.is_object()) {
    tensors::check_names_differ(one_record(data));
  }
  std::optional<prediction_request> arrays =
      guess_arrays(data.is_object() ? data.members() : std::span(&whole, 1));
  return arrays ? std::move(*arrays) : as_document(data);
}

} // namespace

prediction_request read_inputs(const value& data, const std::optional<data_spec>& inputs) {
  if (!data.is_scalar() && data.items().empty() && data.members().empty()) {
    tensors::refuse("The request has no rows; send at least one.");
  }
  if (!inputs) {
    return read_without_signature(data);
  }
  if (inputs->layout == engine::data_layout::columns) {
    return tensors::type_table(table_for_columns(data, inputs->fields), inputs);
  }
  return inputs->layout == engine::data_layout::list ? read_list(data) : read_arrays(data, inputs);
}

prediction_request read_instances(const value& data, const std::optional<data_spec>& inputs) {
  if (inputs || !is_list_of_objects(data)) {
    return read_inputs(data, inputs);
  }
  const table rows = tensors::table_of_rows(data.items());
  std::vector<std::vector<value>> cells(rows.width);
  std::vector<member> columns;
  for (std::size_t column = 0; column < rows.width; ++column) {
    rows.copy_column(column, cells[column]);
    columns.push_back({rows.names[column], value(cells[column])});
  }
  return read_inputs(value(columns), inputs);
}

prediction_request as_document(const value& data) {
  prediction_request request{.layout = engine::data_layout::document};
  engine::tensor& document = request.inputs.emplace_back();
  document.type = engine::element_type::json;
  tensors::append_value(document.strings.emplace_back(), data);
  return request;
}

} // namespace troupe::transport::mlflow
