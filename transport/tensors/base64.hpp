#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe::transport::tensors {

void append_base64(std::string& out, std::string_view bytes);

/// Skips blanks and line breaks, and does not insist on padding.
std::optional<std::string> from_base64(std::string_view text);

} // namespace troupe::transport::tensors
