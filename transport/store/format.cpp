#include "transport/store/format.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cluster/types/state_format.hpp"

namespace troupe::transport::store {

bool is_known_format(std::string_view format) {
  for (std::uint32_t known = 1; known <= cluster::latest_format; ++known) {
    if (format == std::to_string(known)) {
      return true;
    }
  }
  return false;
}

std::string describe_unknown_format(std::string_view what, std::string_view format) {
  constexpr std::size_t max_digits = 9;
  const auto is_digit = [](char each) { return each >= '0' && each <= '9'; };
  if (format.empty() || format.size() > max_digits || !std::ranges::all_of(format, is_digit)) {
    return fmt::format("{} is damaged: its format version is not a number", what);
  }
  return fmt::format("{} has format {}, and this release reads up to {}; run a later release", what,
                     format, cluster::latest_format);
}

} // namespace troupe::transport::store
