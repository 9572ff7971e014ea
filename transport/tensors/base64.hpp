#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::tensors {

void append_base64(std::string& out, std::string_view bytes);

/// Skips blanks and line breaks, and does not insist on padding.
std::optional<std::string> from_base64(std::string_view text);
/// The same in place, for what follows the `first` bytes. False: `text` is garbage now.
bool decode_base64(std::string& text, std::size_t first = 0);

} // namespace troupe::transport::tensors
