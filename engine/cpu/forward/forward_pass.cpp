#include "engine/cpu/forward/forward_pass.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <utility>

#include "engine/cpu/kernels/packing.hpp"
#include "engine/ranks/collectives.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine::cpu {
namespace {

/// From bf16, with zeros for the padding.
void widen_row(std::string_view bytes, std::span<float> target) {
  std::ranges::fill(target, 0.0F);
  for (std::size_t index = 0; index < bytes.size() / sizeof(bf16); ++index) {
    bf16 value{};
    std::memcpy(&value, &bytes[index * sizeof(bf16)], sizeof(bf16));
    target[index] = to_float(value);
  }
}

} // namespace

forward_pass::forward_pass(const packed_model& model, const kv_pool& pool, compute& cpu,
                           rank_group* group)
    : model_(model),
      cpu_(cpu),
      group_(group),
      attention_(model, pool, cpu),
      feed_forward_(model, cpu) {}

template <class Block>
void forward_pass::add_to_residual(const Block& block) {
  if (group_ == nullptr) {
    block(residual_);
    return;
  }
  const std::size_t width = model_.hidden_width;
  const float_rows update = update_buffer_.fit(rows_.size(), width);
  std::fill_n(update.data, rows_.size() * update.stride, 0.0F);
  block(update);
  sum_rows(update);
  cpu_.for_each_row(rows_.size(), width, [&](std::size_t row, float_rows /*scratch*/) {
    std::transform(update[row], update[row] + width, residual_[row], residual_[row], std::plus{});
  });
}

void forward_pass::sum_rows(float_rows rows) {
  sum_over_ranks(*group_, {rows.data, rows_.size() * rows.stride}, other_update_);
}

bool forward_pass::run(const step_batch& batch, const interruption& should_stop) {
  const auto stops_at = [&](std::size_t layer, double part) {
    return should_stop((static_cast<double>(layer) + part) /
                       static_cast<double>(model_.layers.size()));
  };
  embed(batch);
  if (group_ != nullptr) {
    sum_rows(residual_);
  }
  attention_.begin_step(rows_);
  for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) {
    if (stops_at(layer, 0)) {
      return false;
    }
    attention_.project(layer, rows_, residual_);
    // Past the last keys and values, a row matters only for its logits.
    if (layer + 1 == model_.layers.size()) {
      keep_only(batch.readouts);
    }
    if (!rows_.empty()) {
      add_to_residual([&](float_rows target) { attention_.attend(layer, rows_, target); });
      if (stops_at(layer, 0.5)) {
        return false;
      }
      add_to_residual(
          [&](float_rows target) { feed_forward_.add_to(layer, rows_.size(), residual_, target); });
    }
  }
  return true;
}

float_rows forward_pass::logits(index_range readouts) {
  const packed_matrix& matrix = model_.to_logits();
  const activations input = final_input_.fit(matrix.format, readouts.count, matrix.groups);
  const float_rows outliers = outlier_values_.fit(readouts.count, max_outlier_channels);
  cpu_.for_each_row(readouts.count, model_.hidden_width, [&](std::size_t row, float_rows scratch) {
    cpu_.kernels.normalize(model_.final_norm, residual_[readouts.first + row], scratch.data);
    for (std::size_t index = 0; index < model_.outliers.size(); ++index) {
      outliers[row][index] = std::exchange(scratch.data[model_.outliers[index].index], 0.0F);
    }
    cpu_.kernels.encode(scratch, input, {row, 1}, {0, matrix.groups});
  });
  const float_rows output = logits_.fit(readouts.count, matrix.panels * panel_columns);
  const matrix_rows run{&matrix, {0, readouts.count}};
  cpu_.multiply({&run, 1}, input, output);
  if (!model_.outliers.empty()) {
    cpu_.threads.for_each(readouts.count, [&](std::size_t row, std::size_t /*thread*/) {
      for (std::size_t index = 0; index < model_.outliers.size(); ++index) {
        const std::vector<float>& weights = model_.outliers[index].weights;
        cpu_.kernels.add_scaled(weights.data(), outliers[row][index], weights.size(), output[row]);
      }
    });
  }
  return output;
}

void forward_pass::embed(const step_batch& batch) {
  rows_.clear();
  for (const segment& part : batch.segments) {
    const std::size_t end = part.first_position + part.tokens.size();
    invariant(end <= model_.shape.max_context, "a segment lies within the context");
    invariant(end <= part.blocks.size() * block_tokens, "a segment has blocks for all its tokens");
    std::string_view pictures = part.picture_rows;
    for (std::size_t position = part.first_position; position < end; ++position) {
      const bool is_picture = is_picture_token(part.tokens[position - part.first_position]);
      const std::size_t bytes = is_picture ? model_.shape.picture_row_bytes() : 0;
      invariant(bytes <= pictures.size(), "a segment has a row for each picture token");
      rows_.push_back({&part, position, rows_.size(), pictures.substr(0, bytes)});
      pictures.remove_prefix(bytes);
    }
  }
  const std::size_t width = model_.hidden_width;
  residual_ = residual_buffer_.fit(rows_.size(), width);
  cpu_.for_each_row(rows_.size(), width, [&](std::size_t index, float_rows scratch) {
    const step_row& row = rows_[index];
    float* hidden = residual_[index];
    if (!row.picture.empty()) {
      widen_row(row.picture, {hidden, width});
      return;
    }
    const token_id token = row.owner->tokens[row.position - row.owner->first_position];
    invariant(static_cast<std::uint32_t>(token) < model_.shape.vocabulary_size,
              "a token is in the vocabulary");
    unpack_column(model_.token_embedding, token, hidden);
    if (model_.position_embedding) {
      unpack_column(*model_.position_embedding, row.position, scratch.data);
      std::transform(hidden, hidden + width, scratch.data, hidden, std::plus{});
    }
  });
}

void forward_pass::keep_only(std::span<const readout> readouts) {
  for (std::size_t index = 0; index < readouts.size(); ++index) {
    const std::size_t row = readouts[index].row;
    invariant(row < rows_.size() && (index == 0 || row > readouts[index - 1].row),
              "readouts name rows of the step, in ascending order");
    if (row != index) {
      rows_[index] = rows_[row];
      std::copy_n(residual_[row], model_.hidden_width, residual_[index]);
    }
  }
  rows_.resize(readouts.size());
}

} // namespace troupe::engine::cpu
