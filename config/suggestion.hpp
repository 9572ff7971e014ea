#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace troupe::config {

/// The candidate that `word` is most likely a slip for: one a few edits away, whatever the case, or
/// else one that is a part of it or begins with it.
std::optional<std::string_view> nearest_word(std::string_view word,
                                             const std::vector<std::string_view>& candidates);

} // namespace troupe::config
