#include "transport/csv/sheet.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "transport/csv/dialect.hpp"
#include "transport/tensors/numerals.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::csv {
namespace {

using tensors::counted;
using tensors::refuse;
using tensors::shown;
using tensors::trimmed;
using tensors::value;

std::optional<double> number_in(std::string_view text) {
  const auto numeral = tensors::plain_numeral(trimmed(text), tensors::decimal_mark::point);
  return numeral ? tensors::real_number_of(*numeral) : std::nullopt;
}

/// As years and wavelengths do, which are names.
bool rise_evenly(std::span<const std::string_view> cells) {
  if (cells.size() < 3) {
    return false;
  }
  const auto step_to = [&](std::size_t index) {
    return number_in(cells[index]).value_or(NAN) - number_in(cells[index - 1]).value_or(NAN);
  };
  const double step = step_to(1);
  for (std::size_t index = 1; index < cells.size(); ++index) {
    if (!(std::abs(step_to(index) - step) < step / 100)) {
      return false;
    }
  }
  return true;
}

bool is_index_name(std::string_view name) {
  return name.empty() || name == "Unnamed: 0";
}

/// Absent if nothing but empty lines follows.
std::optional<record_reader> next_with_text(record_reader reader) {
  while (reader.next()) {
    if (!reader.is_empty()) {
      return reader;
    }
  }
  return std::nullopt;
}

bool is_all_quoted(const record_reader& line) {
  return std::ranges::all_of(line.fields(), &raw_field::is_quoted);
}

/// pandas numbers columns without names from 0. Among rows of a few whole numbers, such a line may
/// just as well be one of them.
bool is_pandas_header(std::span<const std::string_view> cells, const record_reader& next) {
  constexpr std::size_t widest_in_doubt = 4;
  if (is_index_name(cells[0])) {
    return cells.size() > 1 && tensors::are_positions(cells.subspan(1));
  }
  const auto is_whole = [](const raw_field& field) {
    return trimmed(field.text).find_first_not_of("-0123456789") == std::string_view::npos;
  };
  return tensors::are_positions(cells) &&
         (cells.size() > widest_in_doubt || !std::ranges::all_of(next.fields(), is_whole));
}

/// Whether the first line is a row. Taking one for the header would lose it without a word.
bool is_data(const record_reader& reader, std::span<const std::string_view> cells) {
  const std::optional<record_reader> next = next_with_text(reader);
  if (next &&
      (is_pandas_header(cells, *next) || (is_all_quoted(reader) && !is_all_quoted(*next)))) {
    return false;
  }
  const auto is_number = [](std::string_view cell) { return number_in(cell).has_value(); };
  const auto is_name = [&](std::string_view cell) {
    return !is_number(cell) && !tensors::is_gap_mark(cell) && !tensors::truth_of(cell);
  };
  const bool has_names = std::ranges::any_of(cells, is_name);
  if (!has_names && !(next && (rise_evenly(cells) || tensors::are_positions(cells)))) {
    return true;
  }
  for (const raw_field& field : reader.fields()) {
    if (!field.is_quoted && is_number(field.text)) {
      refuse(
          "Line {} may be a header or a row, since it holds the number {}; start the file with "
          "a line of names, and put quotes around names that are numbers.",
          reader.line(), shown(field.text));
    }
  }
  return false;
}

} // namespace

sheet::sheet(std::string_view file, header_rule rule) {
  const dialect found = find_dialect(file);
  table_.delimiter = found.delimiter;
  record_reader reader(found.text, found.delimiter);
  do {
    if (!reader.next()) {
      refuse("The CSV is empty; send a line of names and a line for each row.");
    }
  } while (reader.is_empty());
  read_first_line(reader, rule);
  read_rows(reader);
  drop_unnamed_columns();
}

void sheet::read_first_line(const record_reader& reader, header_rule rule) {
  first_line_ = reader.line();
  table_.width = reader.fields().size();
  for (const raw_field& field : reader.fields()) {
    table_.names.push_back(trimmed(text_of(field)));
    is_padded_ |= !field.is_quoted && trimmed(field.text) != field.text;
  }
  if (rule == header_rule::unless_numbers && is_data(reader, table_.names)) {
    table_.names.clear();
    row_fields_ = table_.width;
    add_row(reader);
    return;
  }
  quotes_text_ = is_all_quoted(reader);
}

void sheet::read_rows(record_reader& reader) {
  // Skipping a row without values would shift the answers after it. At the end, such lines are only
  // the rest of a spreadsheet's range.
  std::optional<std::uint32_t> hollow_line;
  while (reader.next()) {
    if (reader.is_blank_line() && table_.width > 1) {
      continue;
    }
    // A lone "" is how pandas keeps a missing value apart from a blank line.
    if (reader.is_blank_line() || (reader.is_empty() && table_.width > 1)) {
      hollow_line = hollow_line.value_or(reader.line());
      continue;
    }
    if (hollow_line) {
      refuse("Line {} has no values, but rows follow it; remove it, or write {} if it is a row{}.",
             *hollow_line, table_.width == 1 ? "\"\"" : "NA in it", title_advice());
    }
    check_width(reader);
    add_row(reader);
  }
}

void sheet::check_width(const record_reader& reader) {
  const std::span<const raw_field> fields = reader.fields();
  const auto has_text = [](const raw_field& field) { return !trimmed(field.text).empty(); };
  // A delimiter may end the header alone, or every row alone.
  if (row_fields_ == 0) {
    while (fields.size() < table_.width && table_.names.back().empty()) {
      table_.names.pop_back();
      --table_.width;
    }
    row_fields_ = std::max(fields.size(), table_.width);
  }
  if (fields.size() == row_fields_ &&
      std::ranges::none_of(fields.subspan(table_.width), has_text)) {
    return;
  }
  const std::size_t expected = fields.size() == row_fields_ ? table_.width : row_fields_;
  const bool is_like_header = expected == table_.width;
  std::string advice = "give every line as many, even empty ones";
  if (fields.size() > expected) {
    advice = fmt::format("put quotes around a value that holds {}{}",
                         shown(std::string(1, *table_.delimiter)), title_advice());
  }
  refuse("Line {} has {}, but line {} has {}; {}.", reader.line(), counted(fields.size(), "field"),
         is_like_header ? first_line_ : table_.lines.front(), expected, advice);
}

std::string_view sheet::title_advice() const {
  constexpr std::size_t longest_title = 8;
  return table_.lines.size() < longest_title ? " (and remove any title above the header)" : "";
}

void sheet::add_row(const record_reader& reader) {
  tensors::check_table_size(table_.lines.size() + 1, table_.width);
  table_.lines.push_back(reader.line());
  for (const raw_field& field : std::span(reader.fields()).first(table_.width)) {
    const std::string_view text = text_of(field);
    const bool is_gap = text.empty() || text == "#N/A" || text == "<NA>" ||
                        (quotes_text_ && !field.is_quoted && text == "NA");
    table_.cells.push_back(is_gap ? value() : value(tensors::value_kind::field, text));
  }
  if (table_.width > 1 && !tensors::are_positions(table_.names) &&
      std::ranges::equal(table_.row(table_.rows() - 1), table_.names, {}, &value::text)) {
    refuse("Line {} repeats the header; remove it.", reader.line());
  }
}

void sheet::drop_unnamed_columns() {
  if (table_.names.empty()) {
    return;
  }
  std::vector<bool> is_kept(table_.width);
  for (std::size_t index = 0; index < table_.cells.size(); ++index) {
    if (!trimmed(table_.cells[index].text()).empty()) {
      is_kept[index % table_.width] = true;
    }
  }
  // pandas and R save their row labels in a first column without a name.
  bool is_index = true;
  for (std::size_t column = 0; column < table_.width; ++column) {
    const std::string_view name = table_.names[column];
    is_index = is_index && is_index_name(name);
    is_kept[column] = !is_index && (is_kept[column] || !name.empty());
  }
  const auto drop = [&](auto& all) {
    std::size_t kept = 0;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (is_kept[index % is_kept.size()]) {
        all[kept++] = all[index];
      }
    }
    all.resize(kept);
  };
  drop(table_.cells);
  drop(table_.names);
  table_.width = table_.names.size();
}

std::string_view sheet::text_of(const raw_field& field) {
  std::string_view text = is_padded_ && !field.is_quoted ? trimmed(field.text) : field.text;
  if (field.is_quoted && text.find('"') != std::string_view::npos) {
    std::string& plain = unescaped_.emplace_back();
    for (std::size_t index = 0; index < text.size(); index += text[index] == '"' ? 2 : 1) {
      plain += text[index];
    }
    text = plain;
  }
  // ="00731" is how exports keep a spreadsheet from dropping the zeros.
  if (text.starts_with("=\"") && text.find('"', 2) == text.size() - 1) {
    return text.substr(2, text.size() - 3);
  }
  return text;
}

} // namespace troupe::transport::csv
