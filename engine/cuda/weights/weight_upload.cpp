#include "engine/cuda/weights/weight_upload.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/cpu/system/thread_pool.hpp"

namespace troupe::engine::cuda {
namespace {

constexpr std::size_t weights_in_a_piece = 4 << 20;

std::size_t bytes_for_each(weight_encoding encoding) {
  switch (encoding) {
    case weight_encoding::float32:
      return sizeof(float);
    case weight_encoding::bf16:
      return sizeof(bf16);
    case weight_encoding::int8:
      break;
  }
  return 1;
}

/// A group's largest magnitude becomes 127.
void quantize(std::span<const float> row, std::byte* bytes, float* scales) {
  for (std::size_t first = 0; first < row.size(); first += group_size) {
    const std::span group = row.subspan(first, group_size);
    float largest = 0;
    for (const float weight : group) {
      largest = std::max(largest, std::abs(weight));
    }
    const float scale = largest / 127;
    *scales++ = scale;
    for (const float weight : group) {
      const float level = std::isnormal(scale) && std::isfinite(weight) ? weight / scale : 0;
      *bytes++ = static_cast<std::byte>(std::lrint(level) + int8_zero);
    }
  }
}

void encode(weight_encoding encoding, std::span<const float> row, std::byte* bytes, float* scales) {
  switch (encoding) {
    case weight_encoding::float32:
      std::ranges::copy(std::as_bytes(row), bytes);
      break;
    case weight_encoding::bf16:
      std::ranges::transform(row, reinterpret_cast<bf16*>(bytes),
                             [](float weight) { return to_bf16(weight); });
      break;
    case weight_encoding::int8:
      quantize(row, bytes, scales);
      break;
  }
}

std::size_t rows_in_a_piece(const weight_upload& upload) {
  return std::clamp<std::size_t>(weights_in_a_piece / upload.width, 1, upload.rows);
}

} // namespace

void upload_weights(const gpu& device, std::span<const weight_upload> uploads,
                    std::size_t threads) {
  std::size_t most_weights = 0;
  for (const weight_upload& upload : uploads) {
    most_weights = std::max(most_weights, rows_in_a_piece(upload) * upload.width);
  }
  allocations memory;
  const std::span values = memory.pinned<std::byte>(most_weights * sizeof(float));
  const std::span scales = memory.pinned<float>((most_weights / group_size) + 1);
  cpu::thread_pool pool(threads);
  std::vector<std::vector<float>> rows(pool.size());

  for (const weight_upload& upload : uploads) {
    const std::size_t row_bytes = upload.width * bytes_for_each(upload.encoding);
    const std::size_t groups = upload.width / group_size;
    const auto end = static_cast<std::size_t>(upload.rows);
    for (std::size_t first = 0; first < end; first += rows_in_a_piece(upload)) {
      const std::size_t count = std::min(rows_in_a_piece(upload), end - first);
      pool.for_each(count, [&](std::size_t index, std::size_t thread) {
        rows[thread].assign(upload.width, 0);
        upload.read(static_cast<int>(first + index), rows[thread]);
        encode(upload.encoding, rows[thread], &values[index * row_bytes], &scales[index * groups]);
      });
      device.upload(values.first(count * row_bytes),
                    row_of(static_cast<std::byte*>(upload.values), first, row_bytes));
      if (upload.encoding == weight_encoding::int8) {
        device.upload(std::as_bytes(scales.first(count * groups)),
                      row_of(upload.scales, first, groups));
      }
      device.finish();
    }
  }
}

} // namespace troupe::engine::cuda
