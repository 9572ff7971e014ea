#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/shell/terminal/text.hpp"

// Commands write through these alone, which make all text visible. Nothing is buffered.

namespace troupe::tools::shell {

/// Results go to `out`; errors, questions and remarks go to `err`.
enum class stream : std::uint8_t { in, out, err };

struct screen_size {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

bool is_terminal(stream which);
/// Whether it is a terminal that obeys escape sequences.
bool can_draw_on(stream which);
bool has_color(stream which);
/// Absent unless `out` is a terminal.
std::optional<screen_size> output_size();

// These throw `std::system_error` if a result cannot be written.
void print(const line& fragments, stream to = stream::out);
void print(const std::vector<line>& lines, stream to = stream::out);
/// Text with its own line ends.
void print_text(std::string_view text, stream to = stream::out);
void remark(std::string_view text, tone look = tone::faint);

/// For this folder's own escape sequences.
void write_verbatim(std::string_view bytes, stream to);

} // namespace troupe::tools::shell
