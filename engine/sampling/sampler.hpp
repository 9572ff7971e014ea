#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/device/step_batch.hpp"
#include "engine/sampling/tile_kernels.hpp"
#include "engine/types/sequence.hpp"

namespace troupe::engine {

/// Reported for a token that is less likely still, or impossible: JSON has no infinity.
inline constexpr float lowest_logprob = -9999;

/// Turns one row of logits into a token. It holds only scratch memory, so keep one for each thread.
///
/// A NaN logit counts as minus infinity. Among equal logits the lower id ranks first, except that
/// `top_p` keeps all or none of them.
class sampler {
public:
  /// `logits` has one entry for each token of the vocabulary, and may be overwritten.
  scored_token read(std::span<float> logits, const readout& request);

private:
  struct candidate {
    float logit = 0;
    token_id token = 0;

    /// The likelier comes first.
    bool operator<(const candidate& other) const {
      return logit > other.logit || (logit == other.logit && token < other.token);
    }
  };

  token_id choose(std::span<float> logits, const readout& request);
  scored_token score(std::span<float> logits, token_id token, std::size_t alternatives);
  void adjust(std::span<float> logits, const readout& request);
  /// Returns an index into `logits`.
  std::size_t draw(std::span<float> logits, const readout& request);

  /// Fills `tile_maxima_`, and returns the index of the first of the largest logits.
  std::size_t find_peak(std::span<const float> logits);
  /// Fills `candidates_` with the `count` likeliest tokens, by ascending id.
  void find_likeliest(std::span<const float> logits, std::size_t count);
  /// The index at which the running sum of the weights from `least` up passes `target`.
  [[nodiscard]] std::size_t locate(std::span<const float> weights, float least,
                                   double target) const;

  const tile_kernels* kernels_ = &tile_kernels::fastest();
  std::vector<float> tile_maxima_;
  std::vector<float> group_maxima_;
  std::vector<float> tile_sums_;
  std::vector<float> logits_copy_;
  std::vector<float> shortlist_;
  std::vector<candidate> candidates_;
  std::vector<candidate> ranking_;
  /// By token. All zero between calls.
  std::vector<std::uint32_t> occurrences_;
};

} // namespace troupe::engine
