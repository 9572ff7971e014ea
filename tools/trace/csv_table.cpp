#include "tools/trace/csv_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "config/words.hpp"
#include "tools/trace/timestamp.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

std::vector<std::string_view> split_fields(std::string_view line, char separator) {
  std::vector<std::string_view> fields;
  bool is_quoted = false;
  std::size_t start = 0;
  for (std::size_t end = 0; end <= line.size(); ++end) {
    if (end == line.size() || (line[end] == separator && !is_quoted)) {
      fields.push_back(trim(line.substr(start, end - start), " \t\""));
      start = end + 1;
    } else if (line[end] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return fields;
}

/// So that "context_tokens" and "Context Tokens" name the same column.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const unsigned char character : name) {
    if (std::isalnum(character) != 0) {
      plain += static_cast<char>(std::tolower(character));
    }
  }
  return plain;
}

/// In much of the world 1.000 is a thousand, and in the rest 1,000 is.
bool may_mark_thousands(std::string_view number, std::string_view marks) {
  return number.size() > 4 && number.front() != '0' &&
         number.find_first_of(marks) == number.size() - 4;
}

} // namespace

std::optional<csv_table> csv_table::at_header(line_reader& lines,
                                              std::span<const std::string_view> columns) {
  for (const char separator : {',', ';', '\t', '|'}) {
    csv_table table(lines, columns, separator);
    const auto names = split_fields(lines.line(), separator);
    table.width_ = names.size();
    for (const std::string_view column : columns) {
      const auto found = std::ranges::find(names, plain_name(column), plain_name);
      table.positions_.push_back(found - names.begin());
    }
    if (std::ranges::max(table.positions_) < table.width_) {
      return table;
    }
  }
  return std::nullopt;
}

bool csv_table::advance() {
  while (lines_.advance()) {
    row_ = split_fields(lines_.line(), separator_);
    while (!row_.empty() && row_.back().empty()) {
      row_.pop_back();
    }
    if (row_.empty()) {
      continue;
    }
    if (row_.size() <= std::ranges::max(positions_) || row_.size() > width_) {
      lines_.reject_line(
          fmt::format("'{}' has {}, but the header has {}", transport::printable(lines_.line(), 60),
                      config::counted(row_.size(), "value"), config::counted(width_, "column")));
    }
    // Files that were joined repeat their header.
    if (plain_name(field(0)) != plain_name(columns_[0])) {
      return true;
    }
  }
  return false;
}

std::uint32_t csv_table::count(std::size_t column, std::uint32_t highest) const {
  const auto value = number(column);
  if (!value || *value != std::floor(*value) || *value > highest ||
      may_mark_thousands(field(column), ".,")) {
    reject(column, fmt::format("a count up to {} in plain digits", highest));
  }
  return static_cast<std::uint32_t>(*value);
}

double csv_table::amount(std::size_t column) const {
  const auto value = number(column);
  // Where commas part the fields, a point is a decimal point.
  if (!value || may_mark_thousands(field(column), separator_ == ',' ? "," : ".,")) {
    reject(column, "a number from 0 up, such as 1250 or 1.25, that cannot be read two ways");
  }
  return *value;
}

std::chrono::sys_time<std::chrono::microseconds> csv_table::time(std::size_t column) const {
  const auto value = parse_timestamp(field(column));
  if (!value) {
    reject(column, "like 2023-11-16 18:15:46.68");
  }
  return *value;
}

std::optional<double> csv_table::number(std::size_t column) const {
  std::string text(field(column));
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  const bool is_valid =
      result.ec == std::errc() && result.ptr == end && std::isfinite(value) && value >= 0;
  return is_valid ? std::optional(value) : std::nullopt;
}

void csv_table::reject(std::size_t column, std::string_view wanted) const {
  lines_.reject_line(fmt::format("{} is '{}', but must be {}", columns_[column],
                                 transport::printable(field(column), 60), wanted));
}

} // namespace troupe::tools
