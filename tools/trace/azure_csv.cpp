#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

#include "tools/trace/formats.hpp"
#include "tools/trace/timestamp.hpp"
#include "transport/console/status_line.hpp"

namespace troupe::tools {
namespace {

constexpr std::array<std::string_view, 3> column_names = {"TIMESTAMP", "ContextTokens",
                                                          "GeneratedTokens"};
constexpr int most_title_lines = 20;

struct table_layout {
  char separator = ',';
  std::size_t width = 0;
  /// Where each of `column_names` is.
  std::array<std::size_t, column_names.size()> positions{};
};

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

std::optional<table_layout> read_header(std::string_view line, char separator) {
  const auto fields = split_fields(line, separator);
  table_layout layout{.separator = separator, .width = fields.size()};
  for (std::size_t column = 0; column < column_names.size(); ++column) {
    const auto found = std::ranges::find(fields, plain_name(column_names[column]), plain_name);
    if (found == fields.end()) {
      return std::nullopt;
    }
    layout.positions[column] = found - fields.begin();
  }
  return layout;
}

table_layout find_header(line_reader& lines) {
  for (int title_lines = 0; title_lines <= most_title_lines; ++title_lines) {
    for (const char separator : {',', ';', '\t', '|'}) {
      if (const auto layout = read_header(lines.line(), separator)) {
        return *layout;
      }
    }
    if (!lines.advance()) {
      break;
    }
  }
  lines.reject_file(
      "is neither CSV with the columns TIMESTAMP, ContextTokens and GeneratedTokens, nor JSONL "
      "with the keys timestamp, input_length and output_length");
}

std::uint32_t read_count(const line_reader& lines, std::string_view name, std::string_view field) {
  std::uint32_t count = 0;
  const auto [end, error] = std::from_chars(field.begin(), field.end(), count);
  const std::string_view rest(end, field.end());
  // ".000" is left out: in much of the world 1.000 is a thousand.
  const bool is_whole =
      rest.empty() || rest == ".0" || rest == ".00" || rest == ",0" || rest == ",00";
  if (error != std::errc() || !is_whole || count > longest_sequence) {
    lines.reject_line(fmt::format("{} is '{}', but must be a count up to {} in plain digits", name,
                                  transport::printable(field, 60), longest_sequence));
  }
  return count;
}

} // namespace

trace read_azure_csv(line_reader& lines) {
  const table_layout layout = find_header(lines);
  const auto [time_at, input_at, output_at] = layout.positions;
  const std::size_t fewest_fields = std::ranges::max(layout.positions) + 1;
  trace read;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> origin;
  while (lines.advance()) {
    auto fields = split_fields(lines.line(), layout.separator);
    while (!fields.empty() && fields.back().empty()) {
      fields.pop_back();
    }
    // Files that were joined repeat their header.
    if (fields.empty() || (fields.size() > time_at && plain_name(fields[time_at]) == "timestamp")) {
      continue;
    }
    if (fields.size() < fewest_fields || fields.size() > layout.width) {
      lines.reject_line(fmt::format("'{}' has {} values, but the header has {} columns",
                                    transport::printable(lines.line(), 60), fields.size(),
                                    layout.width));
    }
    const auto time = parse_timestamp(fields[time_at]);
    if (!time) {
      lines.reject_line(fmt::format("TIMESTAMP is '{}', but must be like 2023-11-16 18:15:46.68",
                                    transport::printable(fields[time_at], 60)));
    }
    origin = origin.value_or(*time);
    const auto input_tokens = read_count(lines, column_names[1], fields[input_at]);
    const auto output_tokens = read_count(lines, column_names[2], fields[output_at]);
    read.requests.push_back({*time - *origin, input_tokens, output_tokens});
  }
  return read;
}

} // namespace troupe::tools
