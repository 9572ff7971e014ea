#include "engine/cpu/vision_tower.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "engine/cpu/kernels/selection.hpp"
#include "engine/cpu/weights/weights_name.hpp"

namespace troupe::engine::cpu {

vision_tower::vision_tower(const std::filesystem::path& folder, std::size_t threads)
    : cpu_(choose_kernels(), threads),
      weights_(load_weights(folder)),
      patches_(model_.shape.max_context),
      blocks_(divide_up(patches_.size(), block_tokens)),
      whole_{.tokens = patches_, .blocks = blocks_},
      pool_(model_, blocks_.size()),
      attention_(model_, pool_, cpu_),
      feed_forward_(model_, cpu_) {
  std::ranges::generate(blocks_, [next = 0U]() mutable { return block_id{next++}; });
  for (std::size_t patch = 0; patch < patches_.size(); ++patch) {
    rows_.push_back({&whole_, patch, patch});
  }
}

mapped_weights vision_tower::load_weights(const std::filesystem::path& folder) {
  const vision_checkpoint source = open_vision_checkpoint(folder);
  shape_ = source.shape;
  row_width_ = source.tower.output.value().rows;
  const packing_plan plan = arrange(source.tower, quantization::none, model_);
  weight_bytes_ = plan.bytes();

  std::vector<float> bias(model_.shape.hidden_size);
  source.patch_bias.read_row(0, bias);
  offsets_.resize(source.positions.rows * model_.hidden_width);
  for (std::uint32_t patch = 0; patch < source.positions.rows; ++patch) {
    const std::span row(&offsets_[patch * model_.hidden_width], bias.size());
    source.positions.read_row(patch, row);
    std::ranges::transform(row, bias, row.begin(), std::plus{});
  }

  const weight_key key{weights_name({.folder = folder}), "vision",
                       fmt::format("{}.v{}", source.tower.fingerprint, numerics_version)};
  mapped_weights weights = map_weights(plan, key, cpu_.threads);
  plan.bind(weights.bytes.data());
  return weights;
}

void vision_tower::encode(const rgb_image& tile, const pixel_scale& scale, std::string& rows) {
  const float_rows residual = residual_.fit(rows_.size(), model_.hidden_width);
  embed_patches(tile, scale, residual);
  for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) {
    attention_.project(layer, rows_, residual);
    attention_.attend(layer, rows_, residual);
    feed_forward_.add_to(layer, rows_.size(), residual, residual);
  }
  const float_rows tokens = merge_patches(residual);
  std::vector<bf16> rounded(row_width_);
  for (std::size_t token = 0; token < shape_.tokens(); ++token) {
    std::transform(tokens[token], tokens[token] + row_width_, rounded.begin(), to_bf16);
    rows.append(reinterpret_cast<const char*>(rounded.data()), row_width_ * sizeof(bf16));
  }
}

void vision_tower::embed_patches(const rgb_image& tile, const pixel_scale& scale,
                                 float_rows residual) {
  const packed_matrix& matrix = model_.token_embedding;
  const activations input = input_.fit(matrix.format, rows_.size(), matrix.groups);
  const std::size_t width = matrix.groups * group_size;
  const std::size_t edge = shape_.patch_edge;
  const std::size_t across = shape_.patches_across();
  cpu_.for_each_row(rows_.size(), width, [&](std::size_t patch, float_rows scratch) {
    std::fill_n(scratch.data, width, 0.0F);
    scale.write_planes(tile, {patch % across * edge, patch / across * edge, {edge, edge}},
                       scratch.data);
    cpu_.kernels.encode(scratch, input, {patch, 1}, {0, matrix.groups});
    std::copy_n(&offsets_[patch * model_.hidden_width], model_.hidden_width, residual[patch]);
  });
  const matrix_rows run{&matrix, {0, rows_.size()}};
  cpu_.multiply_add({&run, 1}, input, residual);
}

float_rows vision_tower::merge_patches(float_rows residual) {
  const packed_matrix& matrix = model_.output.value();
  const activations input = input_.fit(matrix.format, shape_.tokens(), matrix.groups);
  const std::size_t width = matrix.groups * group_size;
  const std::size_t edge = shape_.merged_edge;
  cpu_.for_each_row(shape_.tokens(), width, [&](std::size_t token, float_rows scratch) {
    const std::size_t top = token / shape_.tokens_across() * edge;
    const std::size_t left = token % shape_.tokens_across() * edge;
    float* next = scratch.data;
    for (std::size_t part = 0; part < edge * edge; ++part) {
      float* patch =
          residual[((top + (part / edge)) * shape_.patches_across()) + left + (part % edge)];
      cpu_.kernels.normalize(model_.final_norm, patch, patch);
      next = std::copy_n(patch, model_.shape.hidden_size, next);
    }
    std::fill(next, scratch.data + width, 0.0F);
    cpu_.kernels.encode(scratch, input, {token, 1}, {0, matrix.groups});
  });
  const float_rows output = output_.fit(shape_.tokens(), matrix.panels * panel_columns);
  const matrix_rows run{&matrix, {0, shape_.tokens()}};
  cpu_.multiply({&run, 1}, input, output);
  return output;
}

} // namespace troupe::engine::cpu
