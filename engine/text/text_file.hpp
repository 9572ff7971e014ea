#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace troupe::engine {

/// A model's file without its byte order mark, with `spare_bytes` of capacity past its end. Throws
/// `model_error`.
std::string read_text_file(const std::filesystem::path& file, std::size_t spare_bytes = 0);

} // namespace troupe::engine
