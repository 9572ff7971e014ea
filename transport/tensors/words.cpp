#include "transport/tensors/words.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "transport/http/message.hpp"

namespace troupe::transport::tensors {

using http::equals_ignoring_case;

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\uFEFF";
  while (text.starts_with(mark)) {
    text.remove_prefix(mark.size());
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 3> blanks{" ", "\t", "\u00A0"};
  std::size_t size = 0;
  do {
    size = text.size();
    for (const std::string_view blank : blanks) {
      text.remove_prefix(text.starts_with(blank) ? blank.size() : 0);
      text.remove_suffix(text.ends_with(blank) ? blank.size() : 0);
    }
  } while (text.size() < size);
  return text;
}

bool is_gap_mark(std::string_view text) {
  constexpr std::array<std::string_view, 11> marks{"",     "NA",  "N/A",  "#N/A", "#NA", "<NA>",
                                                   "-NaN", "NaN", "null", "None", "NaT"};
  return std::ranges::any_of(
      marks, [&](std::string_view mark) { return equals_ignoring_case(text, mark); });
}

std::optional<bool> truth_of(std::string_view text) {
  if (equals_ignoring_case(text, "true")) {
    return true;
  }
  if (equals_ignoring_case(text, "false")) {
    return false;
  }
  return std::nullopt;
}

std::optional<double> infinity_of(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  text.remove_prefix(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
  if (equals_ignoring_case(text, "inf") || equals_ignoring_case(text, "infinity")) {
    return sign * std::numeric_limits<double>::infinity();
  }
  return std::nullopt;
}

} // namespace troupe::transport::tensors
