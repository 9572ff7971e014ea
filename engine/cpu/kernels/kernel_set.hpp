#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "engine/cpu/kernels/layout.hpp"

namespace troupe::engine::cpu {

/// Rises with any change to the bits that the kernels give.
inline constexpr int numerics_version = 1;

/// A view of rows of floats.
struct float_rows {
  float* data = nullptr;
  std::size_t stride = 0;

  [[nodiscard]] constexpr float* operator[](std::size_t row) const { return data + (row * stride); }
};

/// Some rows of the input times some panels of a matrix, plus its bias.
struct product {
  packed_matrix weights;
  index_range panels;
  activations input;
  index_range rows;
  /// Starts at the first of those rows and panels.
  float_rows output;
  /// Add to the output instead of replacing it.
  bool accumulate = false;
};

/// The inputs of this many rows stay in the L2 cache while the weights stream past.
inline constexpr std::size_t block_rows = 144;

/// One row's panels are dealt to threads in multiples of this, so that a kernel can read several
/// side by side.
inline constexpr std::size_t streamed_panels = 3;

struct normalization {
  /// [width], zero in the padding.
  const float* scale = nullptr;
  /// [width], or null.
  const float* bias = nullptr;
  /// Values, without and with padding.
  std::size_t size = 0;
  std::size_t width = 0;
  float epsilon = 0;
  /// Subtract the mean first: a layer norm, not an RMS norm.
  bool center = false;
};

/// Attention runs over spans of this many positions, counted from 0, and then combines them. The
/// spans never depend on the batch, so threads can share out one long context and stay exact.
inline constexpr std::size_t span_blocks = 4;
inline constexpr std::size_t span_tokens = span_blocks * block_tokens;

/// The most tokens times heads in one `attention_span`.
inline constexpr std::size_t max_attention_rows = 24;

/// What one span adds to one query is `head_width` weighted values and then this.
struct alignas(cache_line_bytes) partial_softmax {
  /// The largest score, in powers of 2.
  float maximum = 0;
  /// The sum of 2^(score - maximum).
  float sum = 0;
};

constexpr std::size_t partial_floats(std::size_t head_width) {
  return head_width + (sizeof(partial_softmax) / sizeof(float));
}

/// Consecutive tokens' queries that share a KV head, against one span of its pages.
struct attention_span {
  /// A row for each token, holding `heads` heads.
  float_rows queries;
  std::size_t tokens = 0;
  std::size_t heads = 0;
  std::size_t head_width = 0;
  std::size_t first_query_position = 0;
  std::size_t first_key_position = 0;
  std::optional<std::size_t> window;
  float scale = 1;
  /// Null past the last query. Positions after that query may hold anything, NaN too.
  std::array<const bf16*, span_blocks> pages{};
  /// Only a hint: the pages that this thread is likely to read next. None is null.
  std::array<const bf16*, span_blocks> next_pages{};
  /// [tokens * heads][partial_floats]
  float* partials = nullptr;
  /// Present: each query sees this many positions, wherever it stands.
  std::optional<std::size_t> context;
};

/// The kernels for one instruction set. Each output has one accumulator and one order of
/// operations, so its bits depend on its own row's inputs and on nothing else in the call.
struct kernel_set {
  std::string_view name;

  void (*multiply)(const product& work);

  /// Rounds floats into the given rows and groups of `target`.
  void (*encode)(float_rows source, activations target, index_range rows, index_range groups);

  /// The input's padding must be zero. It may be the output.
  void (*normalize)(const normalization& norm, const float* input, float* output);

  /// Each row is a group of gates and then a group of values. Leaves silu(gate) * value in the
  /// first.
  void (*gated_silu)(float_rows values, std::size_t rows);

  /// Applies the tanh form of gelu to the first group of each row.
  void (*gelu)(float_rows values, std::size_t rows);

  /// sums += weight * values, for any `count`.
  void (*add_scaled)(const float* values, float weight, std::size_t count, float* sums);

  /// `turn` has the head's layout, with cosines in its first half and sines in its second.
  void (*rotate)(float* head, const float* turn, std::size_t head_width);

  /// These write one token's slot in a page and nothing else, so threads may share a page.
  void (*store_key)(const float* head, std::size_t head_width, bf16* page, std::size_t slot);
  void (*store_value)(const float* head, std::size_t head_width, bf16* page, std::size_t slot);

  void (*attend)(const attention_span& work);

  /// Turns one query's partials, a row for each span, into its attention output.
  void (*combine)(float_rows partials, std::size_t spans, std::size_t head_width, float* output);
};

} // namespace troupe::engine::cpu
