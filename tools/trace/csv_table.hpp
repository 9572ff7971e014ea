#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/trace/line_reader.hpp"

namespace troupe::tools {

/// The rows of a table with a header, in any usual separator. Columns are found by name, whatever
/// their order, case and punctuation. Throws `trace_error`.
class csv_table {
public:
  /// Absent unless the reader's current line is a header with all of `columns`.
  static std::optional<csv_table> at_header(line_reader& lines,
                                            std::span<const std::string_view> columns);

  /// Moves to the next row, or returns false at the end.
  bool advance();

  // Each takes an index into `columns`.
  [[nodiscard]] std::uint32_t count(std::size_t column, std::uint32_t highest) const;
  /// Finite, and not negative.
  [[nodiscard]] double amount(std::size_t column) const;
  [[nodiscard]] std::chrono::sys_time<std::chrono::microseconds> time(std::size_t column) const;

private:
  csv_table(line_reader& lines, std::span<const std::string_view> columns, char separator)
      : lines_(lines), columns_(columns), separator_(separator) {}

  [[nodiscard]] std::string_view field(std::size_t column) const {
    return row_[positions_[column]];
  }
  [[nodiscard]] std::optional<double> number(std::size_t column) const;
  [[noreturn]] void reject(std::size_t column, std::string_view wanted) const;

  line_reader& lines_;
  std::span<const std::string_view> columns_;
  char separator_;
  std::size_t width_ = 0;
  /// Where each of `columns_` is.
  std::vector<std::size_t> positions_;
  std::vector<std::string_view> row_;
};

} // namespace troupe::tools
