#include "engine/cuda/forward/forward_pass.hpp"

#include <algorithm>
#include <cstring>

#include "engine/cuda/kernels/heads.hpp"
#include "engine/cuda/kernels/rowwise.hpp"

namespace troupe::engine::cuda {
namespace {

std::size_t times(int count, std::size_t each) {
  return static_cast<std::size_t>(count) * each;
}

std::size_t query_width(const device_model& model) {
  return times(model.heads().heads, model.heads().width());
}

} // namespace

forward_pass::forward_pass(const device_model& model, const step_plan& plan, int most_rows,
                           allocations& memory, rank_sum sum)
    : model_(model),
      sum_(std::move(sum)),
      rows_(memory, most_rows),
      block_table_(memory, times(most_rows,
                                 divide_up(static_cast<int>(model.shape.max_context), page_keys))),
      prompt_tiles_(memory, plan.most_prompt_tiles(most_rows)),
      decode_tiles_(memory, plan.decode_extent(most_rows).decode_tiles),
      pictures_(memory, model.shape.takes_pictures ? times(most_rows, model.hidden_width()) : 0),
      residual_(memory.on_device<float>(times(most_rows, model.hidden_width()))),
      update_(memory.on_device<float>(times(most_rows, model.hidden_width()))),
      normalized_(memory.on_device<bf16>(times(most_rows, model.hidden_width()))),
      turns_(memory.on_device<float2>(model.shape.rotary ? times(most_rows, model.heads().size / 2)
                                                         : 0)),
      projected_(
          memory.on_device<float>(times(most_rows, model.layers.at(0).projection.matrix.outputs))),
      queries_(memory.on_device<bf16>(times(most_rows, query_width(model)))),
      attended_(memory.on_device<bf16>(times(most_rows, query_width(model)))),
      partials_(memory.on_device<float>(
          times(plan.decode_extent(most_rows).decode_tiles * model.heads().kv_heads,
                decode_tile_queries * partial_floats(model.heads().width())))),
      products_(model, memory),
      feed_forward_(model, products_, rows_.on_device(), most_rows, memory) {}

void forward_pass::send(const gpu& device, const step_plan& plan) const {
  rows_.send(device, plan.rows);
  block_table_.send(device, plan.block_table);
  prompt_tiles_.send(device, plan.prompt_tiles);
  decode_tiles_.send(device, plan.decode_tiles);
  send_pictures(device, plan);
}

void forward_pass::send_pictures(const gpu& device, const step_plan& plan) const {
  const std::size_t row_bytes = model_.shape.picture_row_bytes();
  std::span<bf16> room = pictures_.on_host();
  for (std::string_view rows : plan.picture_rows) {
    for (; !rows.empty(); rows.remove_prefix(row_bytes)) {
      invariant(rows.size() >= row_bytes && !room.empty(), "each picture token has one whole row");
      const std::span<bf16> padded = room.first(model_.hidden_width());
      std::ranges::fill(padded, bf16{});
      std::memcpy(padded.data(), rows.data(), row_bytes);
      room = room.subspan(padded.size());
    }
  }
  pictures_.send_first(device, pictures_.capacity() - room.size());
}

void forward_pass::run_layers(const gpu& device, const step_extent& extent, bf16* pool) const {
  const auto& rotary = model_.shape.rotary;
  embed({.rows = rows_.on_device(),
         .tokens = static_cast<const bf16*>(model_.token_embedding.values),
         .positions = static_cast<const bf16*>(model_.position_embedding.values),
         .width = model_.hidden_width(),
         .inverse_frequencies = model_.inverse_frequencies,
         .pairs = rotary ? model_.heads().size / 2 : 0,
         .magnitude = rotary ? rotary->magnitude : 1,
         .residual = residual_,
         .turns = turns_,
         .pictures = pictures_.on_device()},
        extent.rows, device.stream());
  sum_rows(residual_, extent.rows);
  const device_linear* last = nullptr;
  for (std::size_t index = 0; index < model_.layers.size(); ++index) {
    const device_layer& layer = model_.layers[index];
    normalize(device, last, layer.attention_norm, extent.rows);
    products_.multiply(device, layer.projection.matrix, normalized_, extent.rows, projected_);
    attend(device, extent, index, pool);
    products_.multiply(device, layer.attention_output.matrix, attended_, extent.rows, update_);
    sum_rows(update_, extent.rows);
    normalize(device, &layer.attention_output, layer.feed_forward_norm, extent.rows);
    feed_forward_.run(device, index, normalized_, extent.rows, update_);
    sum_rows(update_, extent.rows);
    last = &layer.contract;
  }
}

void forward_pass::compute_logits(const gpu& device, const int* rows, int count,
                                  float* logits) const {
  normalize(device, &model_.layers.back().contract, model_.final_norm, count, rows);
  device.multiply(model_.output, normalized_, count, logits);
}

void forward_pass::attend(const gpu& device, const step_extent& extent, std::size_t layer,
                          bf16* pool) const {
  const device_layer& weights = model_.layers[layer];
  const layer_pages pages{row_of(pool, layer, model_.layer_elements()), model_.block_elements(),
                          model_.heads().width()};
  finish_heads({.rows = rows_.on_device(),
                .shape = model_.heads(),
                .projected = projected_,
                .projected_width = weights.projection.matrix.outputs,
                .bias = weights.projection.bias,
                .query_scale = weights.query_scale,
                .key_scale = weights.key_scale,
                .epsilon = model_.shape.norm_epsilon,
                .turns = turns_,
                .queries = queries_,
                .pages = pages},
               extent.rows, device.stream());
  attention_work work{
      .rows = rows_.on_device(),
      .block_table = block_table_.on_device(),
      .shape = model_.heads(),
      .scale = model_.shape.attention_scale,
      .window = static_cast<int>(model_.shape.layers[layer].sliding_window.value_or(no_window)),
      .queries = queries_,
      .pages = pages,
      .partials = partials_,
      .output = attended_};
  if (extent.prompt_tiles > 0) {
    work.tiles = prompt_tiles_.on_device();
    attend_prompts(work, extent.prompt_tiles, device.stream());
  }
  if (extent.decode_tiles > 0) {
    work.tiles = decode_tiles_.on_device();
    attend_decodes(work, extent.decode_tiles, device.stream());
  }
}

void forward_pass::sum_rows(float* values, int rows) const {
  if (sum_) {
    sum_({values, times(rows, model_.hidden_width())});
  }
}

void forward_pass::normalize(const gpu& device, const device_linear* last, const device_norm& norm,
                             int count, const int* rows) const {
  add_and_normalize({.residual = residual_,
                     .update = last != nullptr ? update_ : nullptr,
                     .update_bias = last != nullptr ? last->bias : nullptr,
                     .sources = rows,
                     .kind = model_.shape.norm,
                     .epsilon = model_.shape.norm_epsilon,
                     .size = static_cast<int>(model_.shape.hidden_size),
                     .scale = norm.scale,
                     .bias = norm.bias,
                     .output = normalized_},
                    count, device.stream());
}

} // namespace troupe::engine::cuda
