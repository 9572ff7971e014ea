#pragma once

#include <cstdint>

#include "engine/model/checkpoint.hpp"
#include "engine/model/files/settings.hpp"

namespace troupe::engine {

struct vision_shape {
  /// In pixels.
  std::uint32_t tile_edge = 0;
  std::uint32_t patch_edge = 0;
  /// A token is made of a square of patches with this edge.
  std::uint32_t merged_edge = 0;

  [[nodiscard]] std::uint32_t patches_across() const { return tile_edge / patch_edge; }
  [[nodiscard]] std::uint32_t tokens_across() const { return patches_across() / merged_edge; }
  [[nodiscard]] std::uint32_t tokens() const { return tokens_across() * tokens_across(); }
};

/// The part of a model that turns a tile of pixels into rows for its LLM.
struct vision_checkpoint {
  vision_shape shape;
  /// Its `token_embedding` multiplies a patch, as [channels][height][width], and its `output` the
  /// patches of one token, side by side. It has no `position_embedding`.
  checkpoint tower;
  /// Both are added to each patch: [patches][hidden size], and [hidden size].
  weight_tensor positions;
  weight_tensor patch_bias;
};

// These throw `model_error`.
vision_shape read_vision_shape(const settings& config);
vision_checkpoint open_vision_checkpoint(const std::filesystem::path& folder);

} // namespace troupe::engine
