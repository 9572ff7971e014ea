#pragma once

#include <cstdint>
#include <filesystem>

namespace troupe::transport::outside {

/// What it takes to run a GGUF file. A figure that the file does not give is 0.
struct gguf_shape {
  /// Of all its parts.
  std::uint64_t weight_bytes = 0;
  std::uint64_t context_tokens = 0;
  /// In 16 bits, with every layer attending to all positions, so never too little.
  std::uint64_t kv_bytes_per_token = 0;
};

/// Throws `engine::model_error`.
gguf_shape read_gguf_shape(const std::filesystem::path& file);

} // namespace troupe::transport::outside
