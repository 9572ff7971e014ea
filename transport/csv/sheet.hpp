#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "transport/csv/records.hpp"
#include "transport/tensors/table.hpp"

namespace troupe::transport::csv {

enum class header_rule : std::uint8_t {
  always,
  /// For a model that needs no names: a first line of numbers is a row.
  unless_numbers,
};

/// A CSV file as a table, whichever program has saved it.
class sheet {
public:
  /// `file` must outlive it. Throws `engine::request_error`.
  sheet(std::string_view file, header_rule rule);
  sheet(const sheet&) = delete;
  sheet& operator=(const sheet&) = delete;

  [[nodiscard]] const tensors::table& table() const { return table_; }

private:
  void read_first_line(const record_reader& reader, header_rule rule);
  void read_rows(record_reader& reader);
  void check_width(const record_reader& reader);
  [[nodiscard]] std::string_view title_advice() const;
  void add_row(const record_reader& reader);
  void drop_unnamed_columns();
  std::string_view text_of(const raw_field& field);

  tensors::table table_;
  /// The text of the fields that is not in the file as it stands.
  std::deque<std::string> unescaped_;
  std::uint32_t first_line_ = 0;
  /// The fields in each row, once one has been read. Any beyond the header's are empty.
  std::size_t row_fields_ = 0;
  /// The header has blanks around its names, so those around a cell are no part of it either.
  bool is_padded_ = false;
  /// All names have quotes, as R gives to all text. So a bare NA is no text.
  bool quotes_text_ = false;
};

} // namespace troupe::transport::csv
