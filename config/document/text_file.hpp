#pragma once

#include <filesystem>
#include <string>

namespace troupe::config {

/// A small file's text as UTF-8 with `\n` for line ends, however an editor has saved it. Bytes of
/// an encoding that it cannot tell are left alone. Throws `config_error`.
std::string read_text_file(const std::filesystem::path& file);

} // namespace troupe::config
