#include "tools/shell/terminal/table.hpp"

#include <algorithm>
#include <utility>

namespace troupe::tools::shell {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t indent_below = 4;

/// Goes on from `row`, which is `indent` columns wide, with lines that are indented as far.
void add_wrapped(line row, const fragment& cell, std::size_t indent,
                 std::optional<std::size_t> width, std::vector<line>& lines) {
  const std::size_t room = width ? *width - std::min(indent, *width) : width_of(cell.text);
  for (std::string& piece : wrap(cell.text, room)) {
    row.push_back({std::move(piece), cell.look});
    lines.push_back(std::exchange(row, {{std::string(indent, ' ')}}));
  }
}

void add_below(const fragment& cell, std::optional<std::size_t> width, std::vector<line>& lines) {
  add_wrapped({{std::string(indent_below, ' ')}}, cell, indent_below, width, lines);
}

} // namespace

table::table(std::vector<heading> headings)
    : headings_(std::move(headings)), widths_(headings_.size()) {}

void table::add(std::vector<fragment> cells) {
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::string& title = headings_.at(index).title;
    if (headings_[index].side == alignment::below) {
      continue;
    }
    if (cells[index].text.empty()) {
      cells[index] = {title.empty() ? "" : "-", tone::faint};
      continue;
    }
    needs_header_ = needs_header_ || (widths_[index] == 0 && !title.empty());
    widths_[index] = std::max({widths_[index], width_of(title), width_of(cells[index].text)});
  }
  rows_.push_back(std::move(cells));
}

std::vector<line> table::take_lines(std::optional<std::size_t> width) {
  std::vector<line> lines;
  if (std::exchange(needs_header_, false)) {
    std::vector<fragment> titles;
    titles.reserve(headings_.size());
    for (const heading& each : headings_) {
      titles.push_back({each.title, tone::heading});
    }
    lay_out(titles, width, lines);
  }
  for (const std::vector<fragment>& cells : std::exchange(rows_, {})) {
    lay_out(cells, width, lines);
    for (std::size_t index = 0; index < cells.size(); ++index) {
      if (headings_[index].side == alignment::below && !cells[index].text.empty()) {
        add_below(cells[index], width, lines);
      }
    }
  }
  return lines;
}

void table::lay_out(const std::vector<fragment>& cells, std::optional<std::size_t> width,
                    std::vector<line>& lines) const {
  constexpr std::size_t narrowest_wrap = 24;
  line row;
  std::size_t start = 0;
  std::size_t used = 0;
  bool ends_in_number = false;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (widths_[index] == 0) {
      continue;
    }
    if (const fragment& cell = cells[index]; !cell.text.empty()) {
      const std::size_t taken = width_of(cell.text);
      const bool is_right = headings_[index].side == alignment::right;
      const std::size_t begin = is_right ? start + widths_[index] - taken : start;
      row.push_back({std::string(begin - used, ' ')});
      row.push_back(cell);
      used = begin + taken;
      ends_in_number = is_right;
    }
    start += widths_[index] + column_gap;
  }
  if (!width || used <= *width || ends_in_number) {
    lines.push_back(std::move(row));
    return;
  }
  const fragment last = row.back();
  row.pop_back();
  if (const std::size_t indent = used - width_of(last.text); indent + narrowest_wrap <= *width) {
    add_wrapped(std::move(row), last, indent, width, lines);
  } else {
    row.pop_back();
    lines.push_back(std::move(row));
    add_below(last, width, lines);
  }
}

} // namespace troupe::tools::shell
