#include "engine/machine/kernel_files.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

namespace troupe::engine::kernel_files {

std::string read(const std::filesystem::path& file) {
  const std::ifstream stream(file);
  std::ostringstream text;
  text << stream.rdbuf();
  return text.str();
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  auto start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const auto end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::optional<std::uint64_t> number(std::string_view text) {
  std::uint64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc{}) {
    return std::nullopt;
  }
  return value;
}

std::string_view field(std::string_view text, std::string_view key) {
  for (const auto line : split(text, "\n")) {
    const auto words = split(line, ": \t");
    if (words.size() >= 2 && words[0] == key) {
      return words[1];
    }
  }
  return {};
}

std::set<std::uint64_t> cpu_list(std::string_view text) {
  constexpr std::uint64_t most_cpus = 1U << 16U;
  std::set<std::uint64_t> cpus;
  for (const auto range : split(text, ",\n")) {
    const auto first = number(range);
    const auto dash = range.find('-');
    const auto last = dash == std::string_view::npos ? first : number(range.substr(dash + 1));
    if (!first || !last || *last >= most_cpus) {
      return {};
    }
    for (auto cpu = *first; cpu <= *last; ++cpu) {
      cpus.insert(cpu);
    }
  }
  return cpus;
}

} // namespace troupe::engine::kernel_files
