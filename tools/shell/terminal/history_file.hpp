#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::tools::shell {

/// The user's commands, one a line, in a private file to which all their shells append. Where it
/// cannot be kept, the shell says so once and does without.
class history_file {
public:
  static constexpr std::size_t kept_lines = 1000;

  /// Oldest first.
  std::vector<std::string> open();
  void append(std::string_view text) const;

private:
  std::optional<std::filesystem::path> path_;
};

} // namespace troupe::tools::shell
