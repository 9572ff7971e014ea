#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

#include "tools/shell/terminal/input.hpp"
#include "tools/shell/terminal/text.hpp"

namespace troupe::tools::shell {

/// A page that is drawn over and over on the alternate screen, and scrolls if it is too long.
class full_screen {
public:
  static bool is_available();

  /// Shows the page for `duration`, following keys and the terminal's size. Returns false once the
  /// user has asked to leave. The first line does not scroll.
  bool show(const std::vector<line>& page, std::chrono::milliseconds duration);

private:
  void draw(const std::vector<line>& page);
  bool obey_key();

  borrowed_terminal terminal_{borrowed_terminal::use::full_screen};
  std::ptrdiff_t lines_above_ = 0;
};

} // namespace troupe::tools::shell
