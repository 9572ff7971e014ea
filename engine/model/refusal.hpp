#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace troupe::engine {

/// Throws `model_error` with "FILE: PROBLEM", as one line whatever the two hold.
[[noreturn]] void refuse_file(const std::filesystem::path& file, std::string_view problem);

/// Cuts text that came from a file to a length that fits in a message.
std::string abridged(std::string_view text);

} // namespace troupe::engine
