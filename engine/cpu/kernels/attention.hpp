#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include "engine/cpu/kernels/kernel_set.hpp"
#include "engine/cpu/kernels/tile.hpp"

namespace troupe::engine::cpu {

/// One span of attention: scores, their exact maximum, then the weighted values.
///
/// A query's neighbours decide which positions are visited, but those that it may not see get a
/// weight of exactly 0, and a position's lane depends only on the position. So the neighbours
/// change none of its bits.
template <class Isa>
class attention {
public:
  static void attend(const attention_span& work) { attention(work).run(); }

  static void combine(float_rows partials, std::size_t spans, std::size_t head_width,
                      float* output) {
    float maximum = masked;
    for (std::size_t span = 0; span < spans; ++span) {
      maximum = std::max(maximum, softmax_of(partials[span], head_width).maximum);
    }
    floats total{};
    for (std::size_t span = 0; span < spans; ++span) {
      const partial_softmax partial = softmax_of(partials[span], head_width);
      const floats weight = math::exp2(math::splat(partial.maximum - maximum));
      total += weight * partial.sum;
      for (std::size_t index = 0; index < head_width; index += lanes) {
        const floats so_far = span == 0 ? floats{} : math::load(output + index);
        math::store(output + index,
                    Isa::multiply_add(weight, math::load(partials[span] + index), so_far));
      }
    }
    const floats inverse = 1.0F / total;
    for (std::size_t index = 0; index < head_width; index += lanes) {
      math::store(output + index, math::load(output + index) * inverse);
    }
  }

private:
  using math = vector_math<Isa>;
  using floats = typename Isa::floats;
  using operand = typename Isa::operand;
  static constexpr std::size_t lanes = Isa::lanes;
  static constexpr std::size_t max_tile_rows = 6;
  static constexpr float masked = -std::numeric_limits<float>::infinity();

  // The scratch arrays stay unset: clearing them would cost more than a short span.
  // NOLINTNEXTLINE(*-member-init)
  explicit attention(const attention_span& work)
      : work_(work),
        rows_(work.tokens * work.heads),
        first_block_(visible(0).first / block_tokens),
        end_(visible(work.tokens - 1).end()),
        end_block_(divide_up(end_, block_tokens)) {}

  static partial_softmax& softmax_of(float* partial, std::size_t head_width) {
    return *reinterpret_cast<partial_softmax*>(partial + head_width);
  }

  /// The positions that a token sees, counted from the start of the span.
  [[nodiscard]] index_range visible(std::size_t token) const {
    const std::size_t end = work_.context.value_or(work_.first_query_position + token + 1);
    const std::size_t first = end - std::min(end, work_.window.value_or(end));
    const auto within_span = [&](std::size_t position) {
      return std::min(position - std::min(position, work_.first_key_position), span_tokens);
    };
    return {within_span(first), within_span(end) - within_span(first)};
  }

  [[nodiscard]] float_rows partials() const {
    return {work_.partials, partial_floats(work_.head_width)};
  }

  [[nodiscard]] const bf16* values_of(std::size_t block) const {
    return work_.pages[block] + (work_.head_width * block_tokens);
  }

  void run() {
    round_queries();
    for (std::size_t block = first_block_; block < end_block_; ++block) {
      cover<block_tokens>(block_tokens, [&](auto rows, auto vectors, auto row, auto column) {
        score<rows(), vectors()>(block, row, column);
      });
    }
    for (std::size_t token = 0; token < work_.tokens; ++token) {
      const index_range seen = visible(token);
      for (std::size_t head = 0; head < work_.heads; ++head) {
        exponentiate((token * work_.heads) + head, seen);
      }
    }
    const auto mix_tile = [&](auto rows, auto vectors, auto row, auto column) {
      mix<rows(), vectors()>(row, column);
    };
    if (work_.head_width % (2 * head_alignment) == 0) {
      cover<2 * head_alignment>(work_.head_width, mix_tile);
    } else {
      cover<head_alignment>(work_.head_width, mix_tile);
    }
  }

  /// Calls `body` for the tiles of all rows by `columns`, a multiple of `unit`.
  template <std::size_t unit, class Body>
  void cover(std::size_t columns, const Body& body) const {
    const std::size_t tiles = divide_up(rows_, max_tile_rows);
    for (std::size_t index = 0; index < tiles; ++index) {
      const index_range part = even_part(rows_, tiles, index);
      with_constant<max_tile_rows>(part.count, [&](auto rows) {
        constexpr std::integral_constant<std::size_t, tile_vectors<Isa>(rows(), unit)> vectors;
        for (std::size_t column = 0; column < columns; column += vectors() * lanes) {
          body(rows, vectors, part.first, column);
        }
      });
    }
  }

  void round_queries() {
    std::size_t row = 0;
    for (std::size_t token = 0; token < work_.tokens; ++token) {
      for (std::size_t head = 0; head < work_.heads; ++head, ++row) {
        const float* query = work_.queries[token] + (head * work_.head_width);
        for (std::size_t index = 0; index < work_.head_width; index += lanes) {
          math::store_operands(&queries_[index / group_size][row][index % group_size],
                               math::load(query + index));
        }
      }
    }
  }

  /// Pages are scattered, so the hardware cannot guess the next. While the first tiles read a page,
  /// this fetches as much of a later one, in order and from both its halves, which memory does
  /// fastest.
  struct page_lookahead {
    const bf16* next = nullptr;
    std::size_t half = 0;

    template <std::size_t columns>
    [[gnu::always_inline]] void advance() {
      constexpr std::size_t line = cache_line_bytes / sizeof(bf16);
#pragma GCC unroll 16
      for (std::size_t index = 0; index < columns; index += line) {
        __builtin_prefetch(next + index, 0, 2);
        __builtin_prefetch(next + index + half, 0, 2);
      }
      next += columns;
    }
  };

  /// For a tile that begins when `elements` of each half have been fetched.
  [[nodiscard]] page_lookahead lookahead_at(std::size_t block, std::size_t elements) const {
    return {work_.next_pages[block - first_block_] + elements, page_elements(work_.head_width) / 2};
  }

  template <std::size_t rows, std::size_t vectors>
  [[gnu::noinline, gnu::flatten]] void score(std::size_t block, std::size_t row,
                                             std::size_t column) {
    const bf16* keys = work_.pages[block] + (2 * column);
    page_lookahead ahead = lookahead_at(block, column * work_.head_width / 2);
    tile<Isa, rows, vectors> result;
    for (std::size_t first = 0; first < work_.head_width; first += head_alignment) {
      const operand* queries = &queries_[first / group_size][row][first % group_size];
      for (std::size_t index = 0; index < head_alignment; index += 2) {
        if (row == 0) {
          ahead.template advance<result.columns>();
        }
        result.add_pair(queries + index, keys);
        keys += 2 * block_tokens;
      }
    }
    result.store({&scores_[row][(block * block_tokens) + column], span_tokens});
  }

  /// Replaces the scores at `positions` that lie outside `seen`, whatever they hold.
  static void mask(float* scores, index_range positions, index_range seen) {
    for (std::size_t index = positions.first / lanes * lanes; index < positions.end();
         index += lanes) {
      const auto position = math::lane_indices() + static_cast<std::int32_t>(index);
      floats kept = math::load(scores + index);
      kept = position >= static_cast<std::int32_t>(seen.first) ? kept : math::splat(masked);
      kept = position < static_cast<std::int32_t>(seen.end()) ? kept : math::splat(masked);
      math::store(scores + index, kept);
    }
  }

  void exponentiate(std::size_t row, index_range seen) {
    float* scores = scores_[row];
    const std::size_t first = first_block_ * block_tokens;
    const std::size_t end = round_up(end_, lanes);
    mask(scores, {first, seen.first - first}, seen);
    mask(scores, {seen.end(), end - seen.end()}, seen);
    floats maxima = math::splat(masked);
    for (std::size_t index = first; index < end; index += lanes) {
      maxima = math::larger(math::load(scores + index), maxima);
    }
    const float scale = work_.scale * std::numbers::log2e_v<float>;
    const float maximum = math::maximum(maxima) * scale;
    const floats shift = math::splat(seen.count > 0 ? -maximum : 0);
    floats sums{};
    for (std::size_t index = first; index < end; index += lanes) {
      const floats weights =
          math::exp2(Isa::multiply_add(math::load(scores + index), math::splat(scale), shift));
      math::store_operands(&weights_[index / block_tokens][row][index % block_tokens], weights);
      sums += weights;
    }
    partial_softmax& partial = softmax_of(partials()[row], work_.head_width);
    partial.maximum = maximum;
    partial.sum = math::sum(sums);
  }

  template <std::size_t rows, std::size_t vectors>
  [[gnu::noinline, gnu::flatten]] void mix(std::size_t row, std::size_t column) {
    tile<Isa, rows, vectors> result;
    const std::size_t width = work_.head_width;
    for (std::size_t block = first_block_; block < end_block_; ++block) {
      const bf16* values = values_of(block) + (2 * column);
      page_lookahead ahead = lookahead_at(block, (width + column) * block_tokens / 2);
      const operand* weights = weights_[block][row];
      const std::size_t tokens = std::min<std::size_t>(block_tokens, end_ - (block * block_tokens));
      std::size_t token = 0;
      for (; token + 2 <= tokens; token += 2) {
        if (row == 0) {
          ahead.template advance<result.columns>();
        }
        result.add_pair(weights + token, values + (token * width));
      }
      // The other half of this pair is unwritten, and a weight of 0 would not cancel a NaN.
      if (token < tokens) {
        result.add_pair(weights + token, values + (token * width), 0xffffU);
      }
    }
    result.store({partials()[row] + column, partials().stride});
  }

  const attention_span& work_;
  std::size_t rows_;
  /// What any of the tokens sees: from this block up to the position `end_`.
  std::size_t first_block_;
  std::size_t end_;
  std::size_t end_block_;
  alignas(cache_line_bytes)
      operand queries_[max_head_width / group_size][max_attention_rows][group_size];
  alignas(cache_line_bytes) float scores_[max_attention_rows][span_tokens];
  alignas(cache_line_bytes) operand weights_[span_blocks][max_attention_rows][block_tokens];
};

} // namespace troupe::engine::cpu
