#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "engine/cuda/driver/gpu.hpp"

namespace troupe::engine::cuda {

enum class weight_encoding : std::uint8_t { float32, bf16, int8 };

/// Fills in a row that is all zeros. Any thread may call it.
using row_reader = std::function<void(int index, std::span<float> row)>;

/// How to fill one tensor on the GPU.
struct weight_upload {
  weight_encoding encoding = weight_encoding::bf16;
  int rows = 0;
  int width = 0;
  row_reader read;
  void* values = nullptr;
  /// With int8 only.
  float* scales = nullptr;
};

/// Encodes the weights on `threads` threads, through a few MiB of pinned memory.
void upload_weights(const gpu& device, std::span<const weight_upload> uploads, std::size_t threads);

} // namespace troupe::engine::cuda
