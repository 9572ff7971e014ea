#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "transport/tensors/value.hpp"

namespace troupe::transport::tensors {

/// Rows of cells without types, from any format. It is a view: its source must outlive it.
struct table {
  /// Empty if the columns are known by their positions.
  std::vector<std::string_view> names;
  std::size_t width = 0;
  /// Row after row.
  std::vector<value> cells;
  /// Its binary cells are base64.
  bool has_base64 = false;

  // Of a CSV file only.
  std::optional<char> delimiter;
  /// Where each row starts, from 1.
  std::vector<std::uint32_t> lines;

  [[nodiscard]] std::size_t rows() const { return width == 0 ? 0 : cells.size() / width; }
  [[nodiscard]] std::span<const value> row(std::size_t index) const {
    return std::span(cells).subspan(index * width, width);
  }
  void copy_column(std::size_t index, std::vector<value>& to) const;

  /// `Row 2, column "age"`, or `Line 3, column 1`.
  [[nodiscard]] std::string place(std::size_t row_index, std::size_t column) const;
};

/// Throws `engine::request_error` for a table over the limits. A sparse one can be far larger than
/// its request.
void check_table_size(std::size_t rows, std::size_t width);

/// Whether these are 0, 1, 2 and so on, as pandas names columns that have no names.
bool are_positions(std::span<const std::string_view> names);

// All of these throw `engine::request_error`.

/// Each row is an object, or each is a list, or each is a single value.
table table_of_rows(std::span<const value> rows);
/// Each member is a list, or one value for all rows.
table table_of_columns(std::span<const member> columns);
table table_of_one_column(std::span<const value> cells);

} // namespace troupe::transport::tensors
