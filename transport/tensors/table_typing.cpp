#include "transport/tensors/table_typing.hpp"

#include <algorithm>

#include "engine/types/elements.hpp"
#include "transport/tensors/arrays.hpp"
#include "transport/tensors/column_matching.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/type_guess.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::tensors {
namespace {

using engine::data_layout;
using engine::element_type;
using engine::field_spec;
using engine::prediction_request;
using engine::tensor;

/// Only columns of numbers count: a version or an address in a column of text shows nothing.
decimal_mark mark_shown_by(const table& source, std::span<const matched_column> matches) {
  if (!source.delimiter) {
    return decimal_mark::presumed_point;
  }
  bool has_points = false;
  bool has_commas = false;
  for (const auto& [field, column] : matches) {
    if (engine::element_bytes(field->type) == 0) {
      continue;
    }
    for (std::size_t row = 0; row < source.rows(); ++row) {
      const numeral_readings readings = readings_of(trimmed(source.row(row)[column].text()));
      has_points |= readings.with_point && !readings.with_comma;
      has_commas |= readings.with_comma && !readings.with_point;
    }
  }
  if (has_points != has_commas) {
    return has_points ? decimal_mark::point : decimal_mark::comma;
  }
  // Spreadsheets use semicolons where the comma is the decimal mark.
  return has_commas || source.delimiter == ';' ? decimal_mark::unknown
                                               : decimal_mark::presumed_point;
}

/// The shape of one row, if the field fixes it.
std::optional<std::vector<std::uint64_t>> fixed_row_shape(const field_spec& field) {
  if (!field.shape || field.shape->empty()) {
    return std::nullopt;
  }
  std::vector<std::uint64_t> shape;
  for (const std::optional<std::uint64_t>& size : std::span(*field.shape).subspan(1)) {
    if (!size) {
      return std::nullopt;
    }
    shape.push_back(*size);
  }
  return shape;
}

/// A table's row may be flat where the model's is not: 784 pixels for [1, 28, 28].
void conform_rows(tensor& data, const field_spec& field) {
  if (field.shape && data.shape.size() <= 2 && !engine::fits(data.shape, *field.shape)) {
    const std::uint64_t width = data.shape.size() == 2 ? data.shape[1] : 1;
    if (const auto shape = fixed_row_shape(field);
        shape && engine::element_count(*shape) == width) {
      data.shape.resize(1);
      data.shape.insert(data.shape.end(), shape->begin(), shape->end());
    }
  }
  conform(data, field);
}

prediction_request read_matched(const table& source, std::span<const matched_column> matches,
                                data_layout layout) {
  prediction_request request{.layout = layout};
  request.inputs.reserve(matches.size());
  cell_rules rules{.mark = mark_shown_by(source, matches), .has_base64 = source.has_base64};
  std::vector<value> cells;
  for (const matched_column& match : matches) {
    const field_spec& field = *match.field;
    const auto place = [&](std::span<const std::uint64_t> position) {
      return source.place(position.front(), match.column);
    };
    source.copy_column(match.column, cells);
    if (layout != data_layout::arrays) {
      // As in pandas, whose integers and booleans have no way to be missing.
      const bool is_whole = engine::is_integer(field.type) || field.type == element_type::boolean;
      rules.may_have_gaps = !field.is_required || !is_whole;
      request.inputs.push_back(read_array(value(cells), field.type, 1, rules, place));
      // A signature without names leaves the columns those that they came with.
      const bool keeps_name = field.name.empty() && !source.names.empty();
      request.inputs.back().name = keeps_name ? source.names[match.column] : field.name;
    } else {
      rules.has_base64 = false;
      const std::size_t rank = std::max<std::size_t>(rank_limit(field), 1);
      request.inputs.push_back(read_array(value(cells), field.type, rank, rules, place));
      conform_rows(request.inputs.back(), field);
    }
  }
  return request;
}

prediction_request read_guessed(const table& source) {
  std::vector<field_spec> fields(source.width);
  std::vector<matched_column> matches;
  std::vector<value> cells;
  for (std::size_t column = 0; column < source.width; ++column) {
    source.copy_column(column, cells);
    fields[column].type = guess_column_type(cells, source.delimiter != ',');
    fields[column].is_required = false;
    if (!source.names.empty()) {
      const std::string_view name = source.names[column];
      fields[column].name = name.empty() ? fmt::format("Unnamed: {}", column) : std::string(name);
    }
    matches.push_back({&fields[column], column});
  }
  return read_matched(source, matches, data_layout::columns);
}

prediction_request read_matrix(const table& source, const field_spec& field) {
  if (field.shape && field.shape->size() == 2 &&
      field.shape->back().value_or(source.width) != source.width) {
    refuse("The table has {}{}, but the model takes {}, in the order of its training data.",
           counted(source.width, "column"),
           source.names.empty() ? "" : fmt::format(" ({})", listed(source.names)),
           *field.shape->back());
  }
  std::vector<matched_column> matches;
  for (std::size_t column = 0; source.delimiter && column < source.width; ++column) {
    matches.push_back({&field, column});
  }
  const cell_rules rules{.mark = mark_shown_by(source, matches)};

  prediction_request request;
  tensor& matrix = request.inputs.emplace_back();
  matrix.type = field.type;
  matrix.shape = {source.rows(), source.width};
  matrix.numbers.reserve(source.cells.size() * engine::element_bytes(field.type));
  for (std::size_t index = 0; index < source.cells.size(); ++index) {
    if (const std::optional<std::string> fault = append_cell(matrix, source.cells[index], rules)) {
      refuse("{}: {}.", source.place(index / source.width, index % source.width), *fault);
    }
  }
  conform_rows(matrix, field);
  return request;
}

/// Whether the model's one input is a column of the table, rather than all of it.
std::optional<std::size_t> column_holding(const table& source, const field_spec& field) {
  const auto named = std::ranges::find(source.names, field.name);
  const bool is_named = !field.name.empty() && named != source.names.end();
  if (!is_named && source.width > 1) {
    return std::nullopt;
  }
  const std::size_t column = is_named ? named - source.names.begin() : 0;
  const std::optional<std::vector<std::uint64_t>> shape = fixed_row_shape(field);
  const bool takes_one_value = shape && engine::element_count(*shape) == 1;
  if (source.row(0)[column].is_array() || takes_one_value || (!field.shape && source.width == 1)) {
    return column;
  }
  return std::nullopt;
}

} // namespace

prediction_request type_table(const table& source, const std::optional<engine::data_spec>& inputs) {
  if (source.rows() == 0) {
    refuse("The request has no rows; send at least one.");
  }
  if (!inputs || inputs->fields.empty() || inputs->fields.front().name.empty() ||
      (inputs->layout == data_layout::arrays && inputs->fields.size() == 1)) {
    // Otherwise only the names that the model asks for must be there once.
    check_names_differ(source);
  }
  if (!inputs) {
    return read_guessed(source);
  }
  if (inputs->layout != data_layout::arrays || inputs->fields.size() != 1) {
    return read_matched(source, match_columns(source, inputs->fields), inputs->layout);
  }
  const field_spec& field = inputs->fields.front();
  if (const std::optional<std::size_t> column = column_holding(source, field)) {
    const matched_column match{&field, *column};
    return read_matched(source, {&match, 1}, data_layout::arrays);
  }
  return read_matrix(source, field);
}

} // namespace troupe::transport::tensors
