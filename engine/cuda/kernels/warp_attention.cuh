#pragma once

#include "engine/cuda/kernels/attention.hpp"
#include "engine/cuda/kernels/lanes.cuh"

namespace troupe::engine::cuda {

/// Below any score, but finite, so that the difference of two peaks is never NaN.
inline constexpr float no_peak = -1e30F;

/// A page's keys or values in shared memory, in chunks of eight dimensions.
template <int Width>
struct shared_page {
  static constexpr int row_chunks = Width / 8;

  uint4 chunks[page_keys][row_chunks];

  /// Eight neighbouring keys have any one chunk in eight different sets of banks.
  __device__ uint4* at(int key, int chunk) { return &chunks[key][chunk ^ (key % 8)]; }

  /// Beyond the `written` ones a page holds what another sequence has left. That may be NaN, which
  /// a weight of 0 would not remove.
  template <int Threads>
  __device__ void begin_fetch(const bf16* page, int written) {
    TROUPE_UNROLL
    for (int first = 0; first < page_keys * row_chunks; first += Threads) {
      const int index = first + thread_index();
      const int key = index / row_chunks;
      begin_copy(reinterpret_cast<const uint4*>(page) + index, key < written,
                 at(key, index % row_chunks));
    }
  }
};

/// Query `query` of a KV head, as an index into [rows][heads].
__device__ inline int head_of_query(const head_counts& shape, int kv_head, int query) {
  const int group = shape.group();
  return (query / group * shape.heads) + (kv_head * group) + (query % group);
}

/// A running softmax of 16 queries over `Keys` keys of each page, in one warp's registers. A lane
/// has two queries, lane / 4 and 8 more, as its halves. Scores are in powers of two.
template <int Width, int Keys>
class warp_attention {
public:
  float peaks[2] = {no_peak, no_peak};
  /// Of this lane's keys alone, until `finish`.
  float totals[2] = {};
  /// Of the dimensions 8 * index + lane % 4 * 2 and the next, for each half.
  float mixes[Width / 8][4] = {};

  /// Queries past `last_query` repeat it.
  __device__ warp_attention(const attention_work& work, int kv_head, int first_query,
                            int last_query) {
    TROUPE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int query = min(first_query + (8 * half) + (lane_index() / 4), last_query);
      positions_[half] = work.rows[query / work.shape.group()].position;
      const auto* pairs = reinterpret_cast<const std::uint32_t*>(
          row_of(work.queries, head_of_query(work.shape, kv_head, query), Width));
      TROUPE_UNROLL
      for (int step = 0; step < Width / 16; ++step) {
        queries_[step][half] = pairs[(8 * step) + (lane_index() % 4)];
        queries_[step][2 + half] = pairs[(8 * step) + 4 + (lane_index() % 4)];
      }
    }
  }

  __device__ void score(shared_page<Width>& keys, int first_key, float scale) {
    const int lane = lane_index();
    for_each_score([](float& value, int /*half*/, int /*key*/) { value = 0; });
    TROUPE_UNROLL
    for (int step = 0; step < Width / 16; ++step) {
      TROUPE_UNROLL
      for (int run = 0; run < Keys / 16; ++run) {
        std::uint32_t pairs[4];
        const int key = first_key + (16 * run) + (lane / 16 * 8) + (lane % 8);
        load_squares(keys.at(key, (2 * step) + (lane / 8 % 2)), pairs);
        multiply_add(queries_[step], pairs[0], pairs[1], scores_[2 * run]);
        multiply_add(queries_[step], pairs[2], pairs[3], scores_[(2 * run) + 1]);
      }
    }
    for_each_score([&](float& value, int /*half*/, int /*key*/) { value *= scale; });
  }

  __device__ void hide_unseen(int first_position, int window) {
    for_each_score([&](float& value, int half, int key) {
      const int distance = positions_[half] - (first_position + key);
      value = distance >= 0 && distance < window ? value : -infinity;
    });
  }

  /// Turns the scores into weights, and brings all before them to the new peaks.
  __device__ void weigh() {
    float raised[2] = {peaks[0], peaks[1]};
    for_each_score(
        [&](float value, int half, int /*key*/) { raised[half] = fmaxf(raised[half], value); });
    TROUPE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const float peak = across_lanes<4>(raised[half], larger_of{});
      const float shrink = power_of_two(peaks[half] - peak);
      peaks[half] = peak;
      totals[half] *= shrink;
      TROUPE_UNROLL
      for (int index = 0; index < Width / 8; ++index) {
        mixes[index][2 * half] *= shrink;
        mixes[index][(2 * half) + 1] *= shrink;
      }
    }
    for_each_score([&](float& value, int half, int /*key*/) {
      value = power_of_two(value - peaks[half]);
      totals[half] += value;
    });
  }

  // The sums of two products lie in a lane just as the left side of the next product does.
  __device__ void mix(shared_page<Width>& values, int first_key) {
    const int lane = lane_index();
    TROUPE_UNROLL
    for (int run = 0; run < Keys / 16; ++run) {
      const auto& low = scores_[2 * run];
      const auto& high = scores_[(2 * run) + 1];
      const std::uint32_t weights[4] = {round_pair(low[0], low[1]), round_pair(low[2], low[3]),
                                        round_pair(high[0], high[1]), round_pair(high[2], high[3])};
      TROUPE_UNROLL
      for (int step = 0; step < Width / 16; ++step) {
        std::uint32_t pairs[4];
        const int key = first_key + (16 * run) + (lane % 16);
        load_squares_transposed(values.at(key, (2 * step) + (lane / 16)), pairs);
        multiply_add(weights, pairs[0], pairs[1], mixes[2 * step]);
        multiply_add(weights, pairs[2], pairs[3], mixes[(2 * step) + 1]);
      }
    }
  }

  __device__ void finish() {
    totals[0] = across_lanes<4>(totals[0], sum_of{});
    totals[1] = across_lanes<4>(totals[1], sum_of{});
  }

private:
  template <class Body>
  __device__ void for_each_score(const Body& body) {
    TROUPE_UNROLL
    for (int eighth = 0; eighth < Keys / 8; ++eighth) {
      TROUPE_UNROLL
      for (int index = 0; index < 4; ++index) {
        body(scores_[eighth][index], index / 2,
             (8 * eighth) + (lane_index() % 4 * 2) + (index % 2));
      }
    }
  }

  std::uint32_t queries_[Width / 16][4];
  int positions_[2];
  float scores_[Keys / 8][4];
};

} // namespace troupe::engine::cuda
