#include <numeric>
#include <optional>

#include <catch2/catch.hpp>

#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/kernels/selection.hpp"
#include "test/engine/cpu/kernels/support.hpp"

namespace troupe::engine::cpu {
namespace {

constexpr std::size_t heads = 3;
constexpr std::size_t positions = (2 * span_tokens) + 10;
constexpr float score_scale = 0.5F;

/// One KV head of one sequence, in pages whose unwritten slots hold NaN.
class context {
public:
  context(const kernel_set& kernels, std::size_t width, std::optional<std::size_t> window)
      : kernels_(kernels), width_(width), window_(window) {}

  /// Writes the pages up to the last of `tokens`, and returns [tokens][heads][width].
  std::vector<float> attend(index_range tokens) {
    for (; written_ < tokens.end(); ++written_) {
      bf16* target = page(written_ / block_tokens);
      kernels_.store_key(&keys_[written_ * width_], width_, target, written_ % block_tokens);
      kernels_.store_value(&values_[written_ * width_], width_, target, written_ % block_tokens);
    }
    const std::size_t rows = tokens.count * heads;
    const std::size_t first_span = first_seen(tokens.first) / span_tokens;
    const std::size_t spans = divide_up(tokens.end(), span_tokens) - first_span;
    const std::size_t span_floats = rows * partial_floats(width_);
    aligned_buffer<float> partials;
    std::fill_n(partials.fit(spans * span_floats), spans * span_floats, poison);
    for (std::size_t span = 0; span < spans; ++span) {
      attend_span(tokens, first_span + span, partials.data() + (span * span_floats));
    }
    std::vector<float> output(rows * width_);
    for (std::size_t row = 0; row < rows; ++row) {
      kernels_.combine({partials.data() + (row * partial_floats(width_)), span_floats}, spans,
                       width_, &output[row * width_]);
    }
    return output;
  }

  [[nodiscard]] std::vector<double> reference(std::size_t position) const {
    std::vector<double> output(heads * width_);
    for (std::size_t head = 0; head < heads; ++head) {
      const float* query = &queries_[((position * heads) + head) * width_];
      const std::span mixed(&output[head * width_], width_);
      double total = 0;
      for (std::size_t key = first_seen(position); key <= position; ++key) {
        const double weight = std::exp(
            score_scale * std::inner_product(query, query + width_, &keys_[key * width_], 0.0));
        total += weight;
        for (std::size_t index = 0; index < width_; ++index) {
          mixed[index] += weight * values_[(key * width_) + index];
        }
      }
      for (double& value : mixed) {
        value /= total;
      }
    }
    return output;
  }

private:
  [[nodiscard]] std::size_t first_seen(std::size_t position) const {
    return position + 1 - std::min(position + 1, window_.value_or(positions));
  }

  bf16* page(std::size_t block) { return &pages_[block * page_elements(width_)]; }

  void attend_span(index_range tokens, std::size_t span, float* partials) {
    attention_span work{.queries = {&queries_[tokens.first * heads * width_], heads * width_},
                        .tokens = tokens.count,
                        .heads = heads,
                        .head_width = width_,
                        .first_query_position = tokens.first,
                        .first_key_position = span * span_tokens,
                        .window = window_,
                        .scale = score_scale,
                        .next_pages = {page(0), page(0), page(0), page(0)},
                        .partials = partials};
    for (std::size_t index = 0; index < span_blocks; ++index) {
      const std::size_t block = (span * span_blocks) + index;
      work.pages[index] = block * block_tokens < tokens.end() ? page(block) : nullptr;
    }
    kernels_.attend(work);
  }

  kernel_set kernels_;
  std::size_t width_;
  std::optional<std::size_t> window_;
  std::size_t written_ = 0;
  std::vector<float> queries_ = random_values(positions * heads * width_, 1);
  std::vector<float> keys_ = random_values(positions * width_, 2);
  std::vector<float> values_ = random_values(positions * width_, 3);
  std::vector<bf16> pages_ =
      std::vector(divide_up(positions, block_tokens) * page_elements(width_), to_bf16(poison));
};

std::optional<std::size_t> each_window() {
  return GENERATE(as<std::optional<std::size_t>>{}, std::nullopt, 1, 70, 300);
}

TEST_CASE("attention matches a plain softmax, with NaN in every unwritten slot") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  const std::optional<std::size_t> window = each_window();
  for (const std::size_t width : {32, 64, 96, 256}) {
    context sequence(kernels, width, window);
    for (const std::size_t position : {0, 1, 16, 63, 64, 255, 256, 258, 521}) {
      CAPTURE(kernels.name, window.value_or(0), width, position);
      // Weights rounded to bf16 are off by up to 1/256, and no value is above 1.
      CHECK(worst_error(sequence.attend({position, 1}), sequence.reference(position)) < 0.004);
    }
  }
}

TEST_CASE("a query's bits do not depend on its neighbours in a tile") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  const std::optional<std::size_t> window = each_window();
  const auto in_tiles_of = [&](std::size_t height) {
    context sequence(kernels, 32, window);
    std::vector<float> output;
    for (std::size_t first = 0; first < positions; first += height) {
      std::ranges::copy(sequence.attend({first, std::min(height, positions - first)}),
                        std::back_inserter(output));
    }
    return output;
  };
  const std::vector<float> one_by_one = in_tiles_of(1);
  for (const std::size_t height : {std::size_t{3}, std::size_t{7}, max_attention_rows / heads}) {
    CAPTURE(kernels.name, window.value_or(0), height);
    CHECK(same_bits(in_tiles_of(height), one_by_one));
  }
}

} // namespace
} // namespace troupe::engine::cpu
