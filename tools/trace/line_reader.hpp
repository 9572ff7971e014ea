#pragma once

#include <zlib.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace troupe::tools {

/// The lines of a text file, gzipped or not, with any line ends and byte order mark. Throws
/// `trace_error`.
class line_reader {
public:
  explicit line_reader(std::filesystem::path file);

  /// Moves to the next line that is not blank, or returns false at the end.
  bool advance();
  /// Without the spaces around it. Tabs stay, since they may part empty fields.
  [[nodiscard]] std::string_view line() const;

  [[noreturn]] void reject_line(std::string_view reason) const;
  [[noreturn]] void reject_file(std::string_view reason) const;

private:
  enum class encoding { utf8, utf16_little_endian, utf16_big_endian };

  encoding read_byte_order_mark();
  int next_byte();
  int next_character();
  bool read_line();

  std::filesystem::path file_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  encoding encoding_ = encoding::utf8;
  std::string line_;
  std::size_t line_number_ = 0;
  int previous_character_ = 0;
};

/// Without the leading and trailing characters that are among `blanks`.
std::string_view trim(std::string_view text, std::string_view blanks);

} // namespace troupe::tools
