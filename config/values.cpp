#include "config/values.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "config/config_error.hpp"

namespace troupe::config {

std::uint32_t parse_whole_number(std::string_view text, std::uint32_t least, std::uint32_t most) {
  std::uint32_t value = 0;
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc{} || stop != text.end() || value < least || value > most) {
    throw config_error(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

std::string parse_secret(std::string_view text) {
  if (text.empty()) {
    throw config_error("it is empty");
  }
  if (!std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; })) {
    throw config_error("it may hold only printable ASCII characters, and no space");
  }
  return std::string(text);
}

} // namespace troupe::config
