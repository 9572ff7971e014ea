#include "tools/shell/listing.hpp"

#include <utility>

#include <fmt/core.h>

#include "tools/shell/json_values.hpp"
#include "tools/shell/terminal/output.hpp"

namespace troupe::tools::shell {
namespace {

tone tone_of_state(std::string_view state) {
  if (state == "up" || state == "ready" || state == "asleep" || state == "split" ||
      state == "spare") {
    return tone::good;
  }
  if (state == "down" || state == "failed" || state == "unavailable") {
    return tone::bad;
  }
  return tone::warning;
}

std::vector<table::heading> headings_of(const std::vector<column>& columns) {
  std::vector<table::heading> headings;
  headings.reserve(columns.size());
  for (const column& each : columns) {
    headings.push_back({each.title, each.side});
  }
  return headings;
}

std::optional<std::size_t> output_width() {
  const std::optional<screen_size> size = output_size();
  if (!size) {
    return std::nullopt;
  }
  return size->columns;
}

} // namespace

column text_column(std::string title, std::string_view key) {
  return {std::move(title), [=](const json& entry) { return fragment{text_at(entry, key)}; }};
}

column number_column(std::string title, std::string_view key) {
  column numbers = text_column(std::move(title), key);
  numbers.side = alignment::right;
  return numbers;
}

column formatted_column(std::string title, std::string_view key,
                        std::string (*text)(const json&, std::string_view)) {
  return {std::move(title), [key, text](const json& row) { return fragment{text(row, key)}; },
          alignment::right};
}

column state_column() {
  return {"STATE", [](const json& entry) {
            const std::string state = text_at(entry, "state");
            return fragment{state, tone_of_state(state)};
          }};
}

listing::listing(std::vector<column> columns)
    : columns_(std::move(columns)), table_(headings_of(columns_)) {}

std::vector<line> listing::lines_for(const json& entries, std::optional<std::size_t> width) {
  for (const json& entry : entries) {
    std::vector<fragment> cells;
    cells.reserve(columns_.size());
    for (const column& each : columns_) {
      cells.push_back(each.cell(entry));
    }
    table_.add(std::move(cells));
  }
  return table_.take_lines(width);
}

void listing::print_rows(const json& entries) {
  print(lines_for(entries, output_width()));
}

void print_list(const session& shell, const json& entries, std::vector<column> columns,
                std::string_view plural) {
  if (shell.wants_json) {
    print_json(entries);
  } else if (entries.empty()) {
    remark(fmt::format("No {}.", plural));
  } else {
    listing(std::move(columns)).print_rows(entries);
  }
}

void print_section(const json& entries, std::vector<column> columns) {
  if (entries.is_array() && !entries.empty()) {
    print_text("\n");
    listing(std::move(columns)).print_rows(entries);
  }
}

void print_pairs(const std::vector<std::pair<std::string, fragment>>& pairs) {
  table rows{std::vector<table::heading>(2)};
  for (const auto& [name, value] : pairs) {
    rows.add({{name}, value});
  }
  print(rows.take_lines(output_width()));
}

} // namespace troupe::tools::shell
