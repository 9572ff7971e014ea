#pragma once

#include <string_view>

namespace troupe::transport::csv {

struct dialect {
  char delimiter = ',';
  /// The file without a byte order mark or Excel's `sep=` line.
  std::string_view text;
};

/// Throws `engine::request_error` if the file is not UTF-8 text.
dialect find_dialect(std::string_view file);

} // namespace troupe::transport::csv
