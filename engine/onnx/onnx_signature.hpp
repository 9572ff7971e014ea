#pragma once

#include <filesystem>

#include "engine/types/signature.hpp"

namespace troupe::engine {

/// The graph's inputs and outputs, as arrays. It needs no ONNX Runtime, and reads no weights.
/// Throws `model_error`.
signature read_onnx_signature(const std::filesystem::path& file);

} // namespace troupe::engine
