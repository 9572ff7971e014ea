#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace troupe::transport::csv {

struct raw_field {
  /// Without its quotes, but any quote within is still doubled.
  std::string_view text;
  bool is_quoted = false;
};

/// Splits CSV text into records. Lines end with LF, CRLF or CR, which a quoted field may hold.
class record_reader {
public:
  record_reader(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  /// Moves to the next record, if there is one. Throws `engine::request_error`.
  bool next();

  [[nodiscard]] const std::vector<raw_field>& fields() const { return fields_; }
  /// The line on which the record starts.
  [[nodiscard]] std::uint32_t line() const { return line_; }
  /// It has no delimiter and no text.
  [[nodiscard]] bool is_blank_line() const;
  /// None of its fields has text.
  [[nodiscard]] bool is_empty() const;

private:
  raw_field read_field();
  raw_field read_quoted_field();
  [[nodiscard]] bool ends_field(char letter) const;
  /// What may stand around the quotes of a field.
  [[nodiscard]] std::string_view padding() const { return delimiter_ == ' ' ? "" : " "; }

  std::string_view rest_;
  char delimiter_;
  std::uint32_t next_line_ = 1;
  std::uint32_t line_ = 0;
  std::vector<raw_field> fields_;
};

/// Counts LF, CRLF and CR.
std::uint32_t count_line_ends(std::string_view text);

} // namespace troupe::transport::csv
