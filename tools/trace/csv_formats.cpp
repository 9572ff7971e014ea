#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include "tools/trace/csv_table.hpp"
#include "tools/trace/formats.hpp"

namespace troupe::tools {
namespace {

constexpr std::array<std::string_view, 3> azure_columns = {"TIMESTAMP", "ContextTokens",
                                                           "GeneratedTokens"};
constexpr std::array<std::string_view, 2> rate_columns = {"timestamp", "rate"};
constexpr std::array<std::string_view, 2> minute_columns = {"minute", "count"};
constexpr int most_title_lines = 20;

trace read_azure_rows(csv_table& table) {
  trace read;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> origin;
  while (table.advance()) {
    const auto time = table.time(0);
    origin = origin.value_or(time);
    const auto input_tokens = table.count(1, longest_sequence);
    const auto output_tokens = table.count(2, longest_sequence);
    read.requests.push_back({time - *origin, input_tokens, output_tokens});
  }
  return read;
}

rate_series series_of(const std::map<seconds, double>& rates, seconds window) {
  rate_series series{.window = window};
  for (const auto& [start, rate] : rates) {
    series.windows.push_back({start - rates.begin()->first, rate});
  }
  return series;
}

rate_series read_rate_rows(csv_table& table, const line_reader& lines) {
  // Each client may have a row of its own.
  std::map<seconds, double> rates;
  while (table.advance()) {
    const seconds start(table.amount(0));
    rates[start] += table.amount(1);
  }
  if (rates.size() < 2) {
    lines.reject_file("needs two timestamps or more, which tell how long a rate lasts");
  }
  rate_series series = series_of(rates, seconds::max());
  for (std::size_t next = 1; next < series.windows.size(); ++next) {
    series.window =
        std::min(series.window, series.windows[next].start - series.windows[next - 1].start);
  }
  return series;
}

rate_series read_minute_rows(csv_table& table) {
  constexpr seconds minute(60);
  std::map<seconds, double> rates;
  while (table.advance()) {
    const seconds start = table.time(0).time_since_epoch();
    rates[start] += table.count(1, std::numeric_limits<std::uint32_t>::max()) / minute.count();
  }
  return series_of(rates, minute);
}

} // namespace

traffic read_csv(line_reader& lines) {
  for (int title_lines = 0; title_lines <= most_title_lines; ++title_lines) {
    if (auto table = csv_table::at_header(lines, azure_columns)) {
      return read_azure_rows(*table);
    }
    if (auto table = csv_table::at_header(lines, rate_columns)) {
      return read_rate_rows(*table, lines);
    }
    if (auto table = csv_table::at_header(lines, minute_columns)) {
      return read_minute_rows(*table);
    }
    if (!lines.advance()) {
      break;
    }
  }
  lines.reject_file(
      "is neither CSV with the columns TIMESTAMP, ContextTokens and GeneratedTokens (or timestamp "
      "and rate, or minute and count), nor one JSON object a line with the keys timestamp, "
      "input_length and output_length");
}

} // namespace troupe::tools
