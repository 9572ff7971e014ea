#pragma once

#include "engine/cuda/kernels/layout.hpp"
#include "engine/sampling/random_draws.hpp"

namespace troupe::engine::cuda {

/// All that a request does to the logit of one token, in this order.
struct logit_change {
  token_id token = 0;
  float bias = 0;
  /// Divides a positive logit, and multiplies a negative one.
  float repetition_penalty = 1;
  float deduction = 0;
  /// The kernel's own.
  float original = 0;
};

inline constexpr token_id no_token = -1;
inline constexpr int no_mask = -1;

/// A `readout` without pointers.
struct sample_order {
  /// `no_token`: draw one.
  token_id given = no_token;
  float temperature = 0;
  /// 0: all.
  int top_k = 0;
  float top_p = 1;
  float min_p = 0;
  random_draws random{0, 0, 0};
  /// No two of an order's changes have the same token.
  int first_change = 0;
  int changes = 0;
  /// Which of the masks says what may be drawn, if any does.
  int mask = no_mask;
  bool is_scored = false;
  /// Its token is at this place in the picks, and its alternatives follow.
  int first_pick = 0;
  int alternatives = 0;
};

struct token_pick {
  token_id token = 0;
  float logprob = 0;
};

/// Does what `sampler` does, with the same random numbers. So only a rounding can tell them apart.
struct sample_work {
  /// [rows][width of vocabulary]. They are changed.
  float* logits = nullptr;
  int vocabulary = 0;
  const sample_order* orders = nullptr;
  logit_change* changes = nullptr;
  token_pick* picks = nullptr;
  /// [masks][words of vocabulary], as in `token_mask`.
  const std::uint32_t* masks = nullptr;
};

void sample(const sample_work& work, int rows, cudaStream_t stream);

} // namespace troupe::engine::cuda
