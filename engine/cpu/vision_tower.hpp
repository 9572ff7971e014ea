#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/cpu/forward/attention_block.hpp"
#include "engine/cpu/forward/feed_forward_block.hpp"
#include "engine/cpu/weights/weight_cache.hpp"
#include "engine/model/vision_checkpoint.hpp"
#include "engine/vision/pixel_scale.hpp"

namespace troupe::engine::cpu {

/// Turns tiles into rows for an LLM, with the kernels of that LLM and as exactly: a tile's rows do
/// not depend on the number of threads.
class vision_tower {
public:
  /// Throws `model_error`.
  vision_tower(const std::filesystem::path& folder, std::size_t threads);
  vision_tower(const vision_tower&) = delete;
  vision_tower& operator=(const vision_tower&) = delete;
  ~vision_tower() = default;

  [[nodiscard]] std::size_t row_width() const { return row_width_; }
  [[nodiscard]] std::uint64_t weight_bytes() const { return weight_bytes_; }
  [[nodiscard]] std::string weights_id() const { return to_string(weights_.contents); }

  /// Appends [tokens][row_width] of bf16.
  void encode(const rgb_image& tile, const pixel_scale& scale, std::string& rows);

private:
  mapped_weights load_weights(const std::filesystem::path& folder);
  void embed_patches(const rgb_image& tile, const pixel_scale& scale, float_rows residual);
  [[nodiscard]] float_rows merge_patches(float_rows residual);

  compute cpu_;
  vision_shape shape_;
  std::size_t row_width_ = 0;
  std::uint64_t weight_bytes_ = 0;
  packed_model model_;
  /// [patches][hidden width]: each position's embedding, and the bias of the patches' matrix.
  std::vector<float> offsets_;
  mapped_weights weights_;

  /// A tile is one segment, in blocks that each tile uses anew.
  std::vector<token_id> patches_;
  std::vector<block_id> blocks_;
  segment whole_;
  std::vector<step_row> rows_;
  kv_pool pool_;
  attention_block attention_;
  feed_forward_block feed_forward_;
  activation_buffer input_;
  row_buffer residual_;
  row_buffer output_;
};

} // namespace troupe::engine::cpu
