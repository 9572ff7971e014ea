#include "transport/csv/records.hpp"

#include <algorithm>

#include "transport/tensors/refusal.hpp"
#include "transport/tensors/table.hpp"
#include "transport/tensors/words.hpp"

namespace troupe::transport::csv {

bool record_reader::next() {
  if (rest_.empty()) {
    return false;
  }
  line_ = next_line_;
  fields_.clear();
  fields_.push_back(read_field());
  while (rest_.starts_with(delimiter_)) {
    rest_.remove_prefix(1);
    fields_.push_back(read_field());
    tensors::check_table_size(1, fields_.size());
  }
  rest_.remove_prefix(rest_.starts_with('\r') ? 1 : 0);
  rest_.remove_prefix(rest_.starts_with('\n') ? 1 : 0);
  ++next_line_;
  return true;
}

bool record_reader::is_blank_line() const {
  return fields_.size() == 1 && !fields_.front().is_quoted && is_empty();
}

bool record_reader::is_empty() const {
  return std::ranges::all_of(
      fields_, [](const raw_field& field) { return tensors::trimmed(field.text).empty(); });
}

raw_field record_reader::read_field() {
  const std::size_t start = rest_.find_first_not_of(padding());
  if (start != std::string_view::npos && rest_[start] == '"') {
    rest_.remove_prefix(start + 1);
    return read_quoted_field();
  }
  const std::string_view text(
      rest_.begin(), std::ranges::find_if(rest_, [&](char letter) { return ends_field(letter); }));
  rest_.remove_prefix(text.size());
  return {text};
}

raw_field record_reader::read_quoted_field() {
  std::size_t end = rest_.find('"');
  while (end != std::string_view::npos && rest_.substr(end + 1).starts_with('"')) {
    end = rest_.find('"', end + 2);
  }
  if (end == std::string_view::npos) {
    tensors::refuse("Line {}, column {}: the quote that opens {} is never closed.", next_line_,
                    fields_.size() + 1, tensors::shown(rest_));
  }
  const std::string_view text = rest_.substr(0, end);
  rest_.remove_prefix(std::min(rest_.find_first_not_of(padding(), end + 1), rest_.size()));
  if (!rest_.empty() && !ends_field(rest_.front())) {
    tensors::refuse(
        "Line {}, column {}: more follows the quote that closes {}; within quotes, "
        "write a quote twice.",
        next_line_, fields_.size() + 1, tensors::shown(text));
  }
  next_line_ += count_line_ends(text);
  return {text, true};
}

bool record_reader::ends_field(char letter) const {
  return letter == delimiter_ || letter == '\n' || letter == '\r';
}

std::uint32_t count_line_ends(std::string_view text) {
  std::uint32_t count = 0;
  char previous = 0;
  for (const char letter : text) {
    count += letter == '\r' || (letter == '\n' && previous != '\r') ? 1 : 0;
    previous = letter;
  }
  return count;
}

} // namespace troupe::transport::csv
