#include "transport/csv/dialect.hpp"

#include <algorithm>
#include <optional>

#include "transport/csv/records.hpp"
#include "transport/http/message.hpp"
#include "transport/json/json_text.hpp"
#include "transport/tensors/refusal.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::csv {
namespace {

using tensors::refuse;

/// The likeliest first, when several split the lines evenly: numbers and prose hold commas.
constexpr std::string_view delimiters = "\t;,|";
constexpr std::size_t sampled_records = 32;

std::string_view first_line_of(std::string_view text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

void check_is_text(std::string_view file) {
  if (file.starts_with("PK\3\4") || file.starts_with("\xD0\xCF\x11\xE0")) {
    refuse("The body is a workbook or an archive, not CSV; save the sheet as CSV UTF-8.");
  }
  if (const std::size_t zero = file.find('\0'); zero != std::string_view::npos) {
    refuse(
        "Line {} holds a zero byte, as UTF-16 does; save the file as CSV UTF-8, or send it with "
        "\"Content-Type: text/csv; charset=utf-16le\".",
        count_line_ends(file.substr(0, zero)) + 1);
  }
  for (std::size_t start = 0; start < file.size();) {
    const std::string_view line = first_line_of(file.substr(start));
    if (!json::is_utf8(line)) {
      refuse(
          "Line {} is not UTF-8: {}. Save the file as CSV UTF-8, or name its charset, as in "
          "\"Content-Type: text/csv; charset=windows-1252\".",
          count_line_ends(file.substr(0, start)) + 1, tensors::shown(line));
    }
    start += line.size() + 1;
  }
}

std::optional<char> declared_delimiter(std::string_view line) {
  constexpr std::string_view key = "sep=";
  line.remove_prefix(line.starts_with('"') ? 1 : 0);
  if (line.size() > key.size() && http::equals_ignoring_case(line.substr(0, key.size()), key) &&
      line[key.size()] != '"') {
    return line[key.size()];
  }
  return std::nullopt;
}

/// How many of the first records it splits as it does the header. Absent if that stays whole.
std::optional<std::size_t> agreeing_records(std::string_view text, char delimiter) {
  record_reader reader(text, delimiter);
  std::optional<std::size_t> width;
  std::size_t agreeing = 0;
  try {
    for (std::size_t seen = 0; seen < sampled_records && reader.next();) {
      if (!reader.is_blank_line()) {
        width = width.value_or(reader.fields().size());
        agreeing += reader.fields().size() == width ? 1 : 0;
        ++seen;
      }
    }
  } catch (const engine::request_error&) {
    // Under the right delimiter, the full reading will say what is wrong.
    return width > 1 ? std::optional(agreeing) : std::nullopt;
  }
  return width > 1 ? std::optional(agreeing) : std::nullopt;
}

char likeliest_delimiter(std::string_view text) {
  char best = ',';
  std::optional<std::size_t> most;
  for (const char delimiter : delimiters) {
    if (const auto agreeing = agreeing_records(text, delimiter); agreeing > most) {
      best = delimiter;
      most = agreeing;
    }
  }
  return best;
}

} // namespace

dialect find_dialect(std::string_view file) {
  check_is_text(file);
  std::string_view text = tensors::without_byte_order_mark(file);
  // DOS ends a file with Ctrl-Z.
  text.remove_suffix(text.ends_with('\x1A') ? 1 : 0);
  const std::string_view first = first_line_of(text);
  if (const std::optional<char> delimiter = declared_delimiter(first)) {
    // Its line end stays, as a blank first line.
    return {.delimiter = *delimiter, .text = text.substr(first.size())};
  }
  return {.delimiter = likeliest_delimiter(text), .text = text};
}

} // namespace troupe::transport::csv
