#include <cmath>
#include <limits>
#include <numeric>

#include "engine/cuda/forward/step_plan.hpp"
#include "test/gpu/checks/checks.hpp"

namespace troupe::test {
namespace {

struct sequence_part {
  int cached;
  int tokens;
};

struct attention_case {
  cuda::head_counts shape;
  int window;
  std::vector<sequence_part> parts;
};

/// Sequences in scattered blocks of a pool that is NaN wherever they have not written.
class attention_trial {
public:
  attention_trial(const cuda::gpu& device, const attention_case& setting)
      : device_(device),
        shape_(setting.shape),
        window_(setting.window),
        bench_(device, shape_.size + shape_.heads),
        block_elements_(2 * shape_.kv_heads * cuda::page_keys * shape_.width()),
        pool_(pool_blocks * block_elements_, std::numeric_limits<float>::quiet_NaN()) {
    for (const int block : bench_.shuffled(pool_blocks)) {
      blocks_.push_back(engine::block_id{static_cast<std::uint32_t>(block)});
    }
    std::span<const engine::block_id> free_blocks = blocks_;
    for (const auto [cached, tokens] : setting.parts) {
      const int count = cuda::divide_up(cached + tokens, cuda::page_keys);
      segments_.push_back({static_cast<std::uint32_t>(cached), std::span(tokens_).first(tokens),
                           free_blocks.first(count)});
      free_blocks = free_blocks.subspan(count);
      for (int index = 0; index < 2 * shape_.kv_heads * (cached + tokens); ++index) {
        const int position = index / 2 / shape_.kv_heads;
        std::ranges::copy(bench_.noise(1, shape_.size, shape_.width()),
                          slot(segments_.back(), position, index / 2 % shape_.kv_heads, index % 2));
      }
    }
  }

  void run(int multiprocessors) {
    cuda::step_plan plan(shape_, multiprocessors);
    plan.describe(segments_);
    const int heads = plan.extent().rows * shape_.heads;
    if (plan.prompt_tiles.empty()) {
      plan.pad_to(plan.extent().rows + 2);
    }
    const cuda::step_extent extent = plan.extent();
    const std::vector queries = bench_.noise(heads, shape_.size, shape_.width());
    cuda::attention_work work{.tiles = bench_.put(plan.prompt_tiles),
                              .rows = bench_.put(plan.rows),
                              .block_table = bench_.put(plan.block_table),
                              .shape = shape_,
                              .scale = scale(),
                              .window = window_,
                              .queries = bench_.put_bf16(queries),
                              .pages = {bench_.put_bf16(pool_), block_elements_, shape_.width()},
                              .partials = bench_.room<float>(extent.decode_tiles * shape_.kv_heads *
                                                             cuda::decode_tile_queries *
                                                             cuda::partial_floats(shape_.width())),
                              .output = bench_.room<bf16>(queries.size())};
    if (extent.prompt_tiles > 0) {
      cuda::attend_prompts(work, extent.prompt_tiles, device_.stream());
    }
    if (extent.decode_tiles > 0) {
      work.tiles = bench_.put(plan.decode_tiles);
      cuda::attend_decodes(work, extent.decode_tiles, device_.stream());
    }
    compare(queries.data(), bench_.get_floats(work.output, queries.size()).data());
  }

private:
  static constexpr int pool_blocks = 48;

  [[nodiscard]] float scale() const { return 2 / std::sqrt(static_cast<float>(shape_.size)); }

  float* slot(const engine::segment& part, int position, int kv_head, int is_value) {
    const auto block = static_cast<std::size_t>(part.blocks[position / cuda::page_keys]);
    const int key = (((2 * kv_head) + is_value) * cuda::page_keys) + (position % cuda::page_keys);
    return &pool_[(block * block_elements_) + (key * shape_.width())];
  }

  void compare(const float* query, const float* found) {
    for (const engine::segment& part : segments_) {
      for (std::size_t index = 0; index < part.tokens.size() * shape_.heads; ++index) {
        const int position = static_cast<int>(part.first_position + (index / shape_.heads));
        const int kv_head = static_cast<int>(index % shape_.heads) / shape_.group();
        for (const double expected : attend(part, position, kv_head, query)) {
          expect_near(*found++, expected, 3 * bf16_tolerance, "an attended value");
        }
        query += shape_.width();
      }
    }
  }

  std::vector<double> attend(const engine::segment& part, int position, int kv_head,
                             const float* query) {
    std::vector<double> mix(shape_.width());
    double total = 0;
    for (int seen = position; seen >= 0 && position - seen < window_; --seen) {
      const double weight =
          std::exp(scale() * std::inner_product(query, query + shape_.size,
                                                slot(part, seen, kv_head, 0), 0.0));
      total += weight;
      const float* value = slot(part, seen, kv_head, 1);
      for (double& sum : mix) {
        sum += weight * *value++;
      }
    }
    for (double& sum : mix) {
      sum /= total;
    }
    return mix;
  }

  const cuda::gpu& device_;
  cuda::head_counts shape_;
  int window_;
  workbench bench_;
  std::size_t block_elements_;
  std::vector<float> pool_;
  std::vector<engine::block_id> blocks_;
  std::vector<engine::token_id> tokens_ = std::vector<engine::token_id>(200);
  std::vector<engine::segment> segments_;
};

} // namespace

void check_attention(const cuda::gpu& device) {
  const std::vector<sequence_part> ragged{{0, 1},   {0, 2},    {0, 65},  {63, 1},
                                          {64, 1},  {60, 9},   {127, 3}, {190, 1},
                                          {400, 1}, {128, 64}, {310, 21}};
  const std::vector<sequence_part> decodes{{0, 1}, {15, 1}, {16, 1}, {700, 1}, {255, 1}};
  const attention_case cases[] = {
      {{2, 2, 64}, cuda::no_window, ragged},
      {{6, 2, 128}, cuda::no_window, ragged},
      {{7, 1, 24}, 100, ragged},
      {{1, 1, 80}, 1, ragged},
      {{2, 1, 64}, 64, {{30, 200}}},
      {{8, 2, 128}, cuda::no_window, decodes},
      {{20, 1, 64}, cuda::no_window, decodes},
      {{3, 1, 64}, 130, decodes},
  };
  // Few multiprocessors give pieces of several pages, and many give pieces of one or none.
  for (const attention_case& setting : cases) {
    attention_trial trial(device, setting);
    trial.run(1);
    trial.run(20);
  }
}

} // namespace troupe::test
