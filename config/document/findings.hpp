#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace troupe::config {

enum class severity : std::uint8_t { error, warning, missing_key };

struct finding {
  severity kind = severity::error;
  /// 0 if it is about no one line.
  std::uint32_t line = 0;
  /// As in `endpoints.replicas.min`; empty if it is about no one key.
  std::string path;
  std::string text;
};

/// What reading one document has turned up.
struct findings {
  std::vector<finding> all;
  /// The paths of keys that are wrong or misspelt. A rule that needs one of them stays silent, so
  /// that one mistake makes one error.
  std::set<std::string> doubtful;
  /// The table that a key belongs in, for when it stands in another.
  std::map<std::string, std::string> homes;

  /// In the order of the file, as in `FILE:LINE: PATH: TEXT`, and without control characters.
  [[nodiscard]] std::vector<std::string> lines(severity kind, const std::string& file = {}) const;
};

} // namespace troupe::config
