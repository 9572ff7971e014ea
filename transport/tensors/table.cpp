#include "transport/tensors/table.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "transport/tensors/refusal.hpp"

namespace troupe::transport::tensors {
namespace {

constexpr std::size_t max_columns = 1UL << 16U;
/// As many as a body of the largest size can spell out.
constexpr std::size_t max_cells = 1UL << 23U;
constexpr std::size_t max_repeated_bytes = 16UL << 20U;

/// Columns in the order of their first mention. `rows` are objects.
table table_of_uneven_records(std::span<const value> rows) {
  table result;
  std::map<std::string_view, std::size_t> columns;
  for (const value& row : rows) {
    for (const member& cell : row.members()) {
      if (columns.try_emplace(cell.name, columns.size()).second) {
        result.names.push_back(cell.name);
        check_table_size(rows.size(), result.names.size());
      }
    }
  }
  result.width = result.names.size();
  result.cells.resize(rows.size() * result.width);
  std::vector<std::size_t> rows_filled(result.width);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const auto& [name, content] : rows[index].members()) {
      const std::size_t column = columns.at(name);
      if (std::exchange(rows_filled[column], index + 1) == index + 1) {
        refuse("Row {} has the key {} twice; remove one.", index + 1, shown(name));
      }
      result.cells[index * result.width + column] = content;
    }
  }
  return result;
}

table table_of_records(std::span<const value> rows) {
  const std::span<const member> first = rows.front().members();
  const auto is_like_first = [&](const value& row) {
    return std::ranges::equal(row.members(), first, {}, &member::name, &member::name);
  };
  if (!std::ranges::all_of(rows.subspan(1), is_like_first)) {
    return table_of_uneven_records(rows);
  }
  check_table_size(rows.size(), first.size());
  table result{.width = first.size()};
  result.names.reserve(result.width);
  for (const member& cell : first) {
    result.names.push_back(cell.name);
  }
  result.cells.reserve(rows.size() * result.width);
  for (const value& row : rows) {
    for (const member& cell : row.members()) {
      result.cells.push_back(cell.content);
    }
  }
  return result;
}

table table_of_lists(std::span<const value> rows) {
  table result{.width = rows.front().items().size()};
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const std::span<const value> cells = rows[index].items();
    if (cells.size() != result.width) {
      refuse("Row {} has {}, but row 1 has {}; write null for a missing one.", index + 1,
             counted(cells.size(), "value"), result.width);
    }
    result.cells.insert(result.cells.end(), cells.begin(), cells.end());
  }
  check_table_size(rows.size(), result.width);
  return result;
}

} // namespace

void table::copy_column(std::size_t index, std::vector<value>& to) const {
  to.clear();
  for (; index < cells.size(); index += width) {
    to.push_back(cells[index]);
  }
}

std::string table::place(std::size_t row_index, std::size_t column) const {
  const bool has_name = !names.empty() && !names[column].empty();
  return fmt::format("{} {}, column {}", lines.empty() ? "Row" : "Line",
                     lines.empty() ? row_index + 1 : lines[row_index],
                     has_name ? shown(names[column]) : std::to_string(column + 1));
}

void check_table_size(std::size_t rows, std::size_t width) {
  if (width > max_columns) {
    refuse("The table has more than the limit of {} columns; send it as a tensor.", max_columns);
  }
  if (rows * width > max_cells) {
    refuse("The table has more than the limit of {} cells; send it in parts.", max_cells);
  }
}

bool are_positions(std::span<const std::string_view> names) {
  std::size_t position = 0;
  return std::ranges::all_of(
      names, [&](std::string_view name) { return name == std::to_string(position++); });
}

table table_of_rows(std::span<const value> rows) {
  if (rows.empty()) {
    return {};
  }
  const value& first = rows.front();
  const auto odd = std::ranges::find_if(rows, [&](const value& row) {
    return row.is_array() != first.is_array() || row.is_object() != first.is_object();
  });
  if (odd != rows.end()) {
    refuse("Row {} is {}, but row 1 is {}; write all rows in one form.", odd - rows.begin() + 1,
           shown(*odd), shown(first));
  }
  if (first.is_scalar()) {
    return table_of_one_column(rows);
  }
  return first.is_object() ? table_of_records(rows) : table_of_lists(rows);
}

table table_of_columns(std::span<const member> columns) {
  const auto first_list =
      std::ranges::find_if(columns, [](const member& column) { return column.content.is_array(); });
  const std::size_t rows = first_list == columns.end() ? 1 : first_list->content.items().size();
  check_table_size(rows, columns.size());

  table result{.width = columns.size(), .cells = std::vector<value>(rows * columns.size())};
  std::size_t repeated_bytes = 0;
  for (const auto& [name, content] : columns) {
    if (content.is_array() && content.items().size() != rows) {
      refuse("Column {} has {}, but {} has {}.", shown(name),
             counted(content.items().size(), "value"), shown(first_list->name), rows);
    }
    repeated_bytes += rows * content.text().size();
    if (rows > 1 && (content.is_object() || repeated_bytes > max_repeated_bytes)) {
      refuse("Column {} must be a list of {}, as {} is.", shown(name), counted(rows, "value"),
             shown(first_list->name));
    }
    for (std::size_t index = 0; index < rows; ++index) {
      result.cells[index * result.width + result.names.size()] =
          content.is_array() ? content.items()[index] : content;
    }
    result.names.push_back(name);
  }
  return result;
}

table table_of_one_column(std::span<const value> cells) {
  return {.width = 1, .cells = {cells.begin(), cells.end()}};
}

} // namespace troupe::transport::tensors
