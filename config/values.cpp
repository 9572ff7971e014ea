#include "config/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "config/config_error.hpp"

namespace troupe::config {
namespace {

struct memory_unit {
  std::string_view name;
  std::uint64_t bytes = 0;
};

constexpr std::array<memory_unit, 9> memory_units{{
    {"TiB", 1ULL << 40U},
    {"TB", 1'000'000'000'000},
    {"GiB", 1ULL << 30U},
    {"GB", 1'000'000'000},
    {"MiB", 1ULL << 20U},
    {"MB", 1'000'000},
    {"KiB", 1ULL << 10U},
    {"kB", 1'000},
    {"B", 1},
}};

struct time_unit {
  std::string_view name;
  double seconds = 1;
  /// Dividing keeps 300ms equal to 0.3s.
  double parts = 1;
};

constexpr std::array<time_unit, 7> time_units{{
    {"d", 86'400},
    {"h", 3'600},
    {"m", 60},
    {"min", 60},
    {"s"},
    {""},
    {"ms", 1, 1'000},
}};

} // namespace

std::uint32_t parse_whole_number(std::string_view text, std::uint32_t least, std::uint32_t most) {
  std::uint32_t value = 0;
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure != std::errc{} || stop != text.end() || value < least || value > most) {
    throw config_error(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return value;
}

double parse_number(std::string_view text, double least, double most) {
  double number = 0;
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc{} || stop != text.end() || std::isnan(number) || number < least ||
      number > most) {
    throw config_error(fmt::format("'{}' is not a number from {} to {}", text, least, most));
  }
  return number;
}

double parse_seconds(std::string_view text, double least, double most) {
  double number = 0;
  const auto [stop, failure] = std::from_chars(text.begin(), text.end(), number);
  std::string name = lower_case({stop, text.end()});
  std::erase(name, ' ');
  const auto* unit = std::ranges::find(time_units, name, &time_unit::name);
  if (failure != std::errc{} || unit == time_units.end()) {
    throw config_error(fmt::format(
        "'{}' is not a time; give a number and one of ms, s, m, h and d, as in \"2s\"", text));
  }
  const double seconds = number * unit->seconds / unit->parts;
  if (std::isnan(seconds) || seconds < least || seconds > most) {
    throw config_error(fmt::format("'{}' is not a time from {} to {}", text, format_seconds(least),
                                   format_seconds(most)));
  }
  return seconds;
}

std::string format_seconds(double seconds) {
  const auto* unit = std::ranges::find_if(time_units, [seconds](const time_unit& each) {
    return each.seconds == 1 || (seconds > 0 && std::fmod(seconds, each.seconds) == 0);
  });
  return fmt::format("{}{}", seconds / unit->seconds, unit->name);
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

std::string parse_variable_name(std::string_view text) {
  const bool is_plain = lower_case(text).find_first_not_of(
                            "abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (text.empty() || !is_plain || (text.front() >= '0' && text.front() <= '9')) {
    throw config_error(
        "it is not the name of an environment variable; use letters, digits and _, "
        "as in SEARCH_KEY");
  }
  return std::string(text);
}

std::uint32_t parse_cpus(std::string_view text) {
  return parse_whole_number(text, 1, 4096);
}

std::uint64_t parse_memory(std::string_view text) {
  double number = 0;
  const auto [stop, failure] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  std::string name = lower_case({stop, text.end()});
  std::erase(name, ' ');
  // `G` and `Gi` are short for `GiB`, and no unit means bytes.
  const auto* unit = std::ranges::find_if(memory_units, [&](const memory_unit& each) {
    return name.empty() ? each.bytes == 1 : lower_case(each.name).starts_with(name);
  });
  if (failure != std::errc{} || unit == memory_units.end()) {
    throw config_error(fmt::format(
        "'{}' is not a size; give a number and a unit, as in \"512MiB\" or \"1.5GB\"", text));
  }
  const double bytes = std::round(number * static_cast<double>(unit->bytes));
  if (std::isnan(bytes) || bytes < 0x1p20 || bytes > 0x1p50) {
    throw config_error(
        fmt::format("'{}' is not from 1MiB to 1024TiB; give a size as in \"4GiB\"", text));
  }
  return static_cast<std::uint64_t>(bytes);
}

std::string format_memory(std::uint64_t bytes) {
  const auto* unit = std::ranges::find_if(
      memory_units, [bytes](const memory_unit& each) { return bytes % each.bytes == 0; });
  return fmt::format("{}{}", bytes / unit->bytes, unit->name);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

} // namespace troupe::config
