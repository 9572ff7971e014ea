#include "engine/cuda/kernels/sampling.hpp"

#include <algorithm>

#include "engine/cuda/kernels/lanes.cuh"
#include "engine/sampling/sampler.hpp"

namespace troupe::engine::cuda {
namespace {

constexpr float largest_float = std::numeric_limits<float>::max();
constexpr float least_weight = 0x1p-64F;
constexpr int mask_bits = tokens_per_mask_word;
constexpr int digit_bits = 8;
constexpr int digit_values = 1 << digit_bits;

struct sampling_scratch {
  rank ranks[warp_lanes];
  float sums[warp_lanes];
  int digit_counts[digit_values];
};

/// A token weighs 2^((logit - peak) * scale), so the likeliest weighs 1. It weighs 0 if that is
/// under `least`, or if its rank is under `least_rank`.
struct weighing {
  float peak;
  float scale;
  float least = least_weight;
  rank least_rank = 0;
};

struct token_span {
  int first;
  int end;
};

/// An allowed token is likelier than any other, whatever the model gave it.
struct masked_logits {
  const float* logits;
  /// Null: all are allowed, and read as they are.
  const std::uint32_t* mask = nullptr;

  __device__ float operator[](int token) const {
    if (mask == nullptr) {
      return logits[token];
    }
    const bool is_allowed = ((mask[token / mask_bits] >> (token % mask_bits)) & 1U) != 0;
    return is_allowed ? fminf(fmaxf(logits[token], -largest_float), largest_float) : -INFINITY;
  }
};

/// One row of logits, for the whole block: every thread makes each call, and gets the same answer.
class logit_row {
public:
  __device__ logit_row(masked_logits logits, int count)
      : logits_(logits), count_(count), scratch_(*shared_memory<sampling_scratch>()) {}

  __device__ rank likeliest_below(rank bound) {
    return across_block(own_best_below(bound), larger_of{}, scratch_.ranks);
  }

  __device__ float finite_logit(rank ranked) const {
    return fminf(fmaxf(logits_[index_of(ranked)], -largest_float), largest_float);
  }

  /// A rank that exactly `count` tokens reach. It is found digit by digit, from the highest.
  __device__ rank bound_of_likeliest(int count) {
    // Each thread has a token that reaches the worst of their best, and few other tokens do.
    const rank floor = count <= thread_count()
                           ? across_block(own_best_below(top_rank), smaller_of{}, scratch_.ranks)
                           : 0;
    rank bound = 0;
    for (int shift = 64 - digit_bits;; shift -= digit_bits) {
      count_digits(floor, bound, shift);
      int digit = digit_values - 1;
      for (; scratch_.digit_counts[digit] < count; --digit) {
        count -= scratch_.digit_counts[digit];
      }
      bound |= static_cast<rank>(digit) << shift;
      const bool is_exact = scratch_.digit_counts[digit] == count;
      __syncthreads();
      if (is_exact) {
        return larger_of{}(bound, floor);
      }
    }
  }

  __device__ float weight_of(int token, const weighing& how) const {
    const float logit = without_nan(logits_[token]);
    const float weight = power_of_two((fminf(logit, how.peak) - how.peak) * how.scale);
    return weight >= how.least && rank_of(logit, token) >= how.least_rank ? weight : 0;
  }

  __device__ float mass(const weighing& how) { return weigh_parts({0, count_}, how); }

  /// The token at which the running sum of the weights passes `target`, or else the last with any
  /// weight. It must follow `mass`. Each round narrows the search to one warp's part.
  __device__ int locate(float target, const weighing& how) {
    token_span span{0, count_};
    while (true) {
      int found = 0;
      for (int warp = 0; warp < warps(); ++warp) {
        if (const float sum = scratch_.sums[warp]; sum > 0) {
          found = warp;
          if (target < sum) {
            break;
          }
          target = is_last_with_weight(warp) ? sum : target - sum;
        }
      }
      span = part_of(span, found);
      if (span.end - span.first == 1) {
        return span.first;
      }
      weigh_parts(span, how);
    }
  }

private:
  static __device__ int warps() { return thread_count() / warp_lanes; }

  static __device__ token_span part_of(token_span span, int warp) {
    const int each = divide_up(span.end - span.first, warps());
    return {span.first + (warp * each), min(span.first + ((warp + 1) * each), span.end)};
  }

  __device__ bool is_last_with_weight(int warp) const {
    for (int later = warp + 1; later < warps(); ++later) {
      if (scratch_.sums[later] > 0) {
        return false;
      }
    }
    return true;
  }

  __device__ rank own_best_below(rank bound) const {
    return best_below(bound, logits_, count_, thread_index(), thread_count());
  }

  /// Of the ranks from `floor` up whose higher digits are those of `prefix`.
  __device__ void count_digits(rank floor, rank prefix, int shift) {
    for (int digit = thread_index(); digit < digit_values; digit += thread_count()) {
      scratch_.digit_counts[digit] = 0;
    }
    __syncthreads();
    TROUPE_UNROLL_BY_4
    for (int token = thread_index(); token < count_; token += thread_count()) {
      const rank ranked = rank_of(logits_[token], token);
      if (const rank digit = (ranked ^ prefix) >> shift; ranked >= floor && digit < digit_values) {
        atomicAdd(&scratch_.digit_counts[digit], 1);
      }
    }
    __syncthreads();
  }

  /// Leaves the weight of each warp's part in the scratch, and returns their sum.
  __device__ float weigh_parts(token_span span, const weighing& how) {
    const token_span part = part_of(span, warp_index());
    float sum = 0;
    TROUPE_UNROLL_BY_4
    for (int token = part.first + lane_index(); token < part.end; token += warp_lanes) {
      sum += weight_of(token, how);
    }
    __syncthreads(); // Slower threads may still be reading the last sums.
    return across_block(sum, sum_of{}, scratch_.sums);
  }

  masked_logits logits_;
  int count_;
  sampling_scratch& scratch_;
};

// `top_p` works as in `sampler::draw`: a token outside the nucleus is drawn again without itself
// and all that are no likelier.
__device__ int choose(logit_row& row, sample_order order) {
  const rank likeliest = row.likeliest_below(top_rank);
  if (order.temperature <= 0) {
    return index_of(likeliest);
  }
  weighing how{row.finite_logit(likeliest),
               fmaxf(fminf(log2_of_e / order.temperature, largest_float), 0x1p-126F)};
  how.least_rank = order.top_k > 0 ? row.bound_of_likeliest(order.top_k) : 0;
  float mass = row.mass(how);
  if (mass == 0) {
    return index_of(likeliest);
  }
  const float nucleus_mass = order.top_p * mass;
  if (order.min_p > how.least) {
    how.least = fminf(order.min_p, 1);
    mass = row.mass(how);
  }
  while (true) {
    const int drawn = row.locate(static_cast<float>(order.random.next() * mass), how);
    const float weight = row.weight_of(drawn, how);
    if (order.top_p >= 1 || weight >= 1) {
      return drawn;
    }
    how.least = __uint_as_float(__float_as_uint(weight) + 1);
    mass = row.mass(how);
    if (mass < nucleus_mass) {
      return drawn;
    }
  }
}

__device__ void score(logit_row& row, const float* logits, int alternatives, token_pick* picks) {
  rank next = row.likeliest_below(top_rank);
  const float peak = row.finite_logit(next);
  const float log_total = logf(fmaxf(row.mass({peak, log2_of_e}), 1));
  const auto write = [&](token_pick& pick, token_id token) {
    const float below_peak = fminf(without_nan(logits[token]), peak) - peak;
    pick = {token, fmaxf(below_peak - log_total, lowest_logprob)};
  };
  if (thread_index() == 0) {
    write(picks[0], picks[0].token);
  }
  for (int place = 1; place <= alternatives; ++place) {
    if (thread_index() == 0) {
      write(picks[place], index_of(next));
    }
    next = place < alternatives ? row.likeliest_below(next) : next;
  }
}

__global__ void __launch_bounds__(most_threads) sample_row(sample_work work) {
  const sample_order order = work.orders[blockIdx.x];
  float* logits = row_of(work.logits, blockIdx.x, width_of(work.vocabulary));
  logit_change* changes = work.changes + order.first_change;
  for (int index = thread_index(); index < order.changes; index += thread_count()) {
    logit_change& change = changes[index];
    change.original = logits[change.token];
    const float biased = change.original + change.bias;
    const float penalty = change.repetition_penalty;
    logits[change.token] = (biased > 0 ? biased / penalty : biased * penalty) - change.deduction;
  }
  __syncthreads();

  const int words = divide_up(work.vocabulary, mask_bits);
  logit_row row({logits, order.mask == no_mask ? nullptr : row_of(work.masks, order.mask, words)},
                work.vocabulary);
  token_pick* picks = work.picks + order.first_pick;
  const token_id token = order.given != no_token ? order.given : choose(row, order);
  if (thread_index() == 0) {
    picks[0] = {token, 0};
  }
  if (!order.is_scored) {
    return;
  }
  // Scores are of the model's own logits.
  __syncthreads();
  for (int index = thread_index(); index < order.changes; index += thread_count()) {
    logits[changes[index].token] = changes[index].original;
  }
  __syncthreads();
  logit_row whole({logits}, work.vocabulary);
  score(whole, logits, order.alternatives, picks);
}

} // namespace

// `locate` narrows only with two warps or more.
void sample(const sample_work& work, int rows, cudaStream_t stream) {
  constexpr int least_tokens_per_thread = 8;
  const int threads =
      std::max(threads_for(work.vocabulary / least_tokens_per_thread), 2 * warp_lanes);
  launch(sample_row, {dim3(rows), threads, sizeof(sampling_scratch)}, work, stream);
}

} // namespace troupe::engine::cuda
