#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/shell/terminal/text.hpp"

namespace troupe::tools::shell {

enum class alignment : std::uint8_t {
  left,
  right,
  /// No column, but a line under the row, for a long text that few rows have.
  below,
};

/// Aligns rows of cells. A column that has had nothing but empty cells is left out, and any other
/// empty cell shows a dash.
class table {
public:
  struct heading {
    /// Without any title there is no header, and no dashes.
    std::string title;
    alignment side = alignment::left;
  };

  explicit table(std::vector<heading> headings);

  /// One cell for each heading.
  void add(std::vector<fragment> cells);

  /// The rows added since the last call, under a header if a column is new. Columns never shrink.
  /// Given a `width`, the last column wraps within it.
  std::vector<line> take_lines(std::optional<std::size_t> width);

private:
  void lay_out(const std::vector<fragment>& cells, std::optional<std::size_t> width,
               std::vector<line>& lines) const;

  std::vector<heading> headings_;
  /// 0: left out.
  std::vector<std::size_t> widths_;
  std::vector<std::vector<fragment>> rows_;
  bool needs_header_ = false;
};

} // namespace troupe::tools::shell
