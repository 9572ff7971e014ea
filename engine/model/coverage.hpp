#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace troupe::engine {

/// Words for the user, if the LLM of this `config.json` is of a family or a quantization that the
/// engine lacks. Throws `model_error` if the file cannot be read.
std::optional<std::string> why_engine_lacks(const std::filesystem::path& config_file);

} // namespace troupe::engine
