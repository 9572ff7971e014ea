#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/cuda/driver/staged.hpp"
#include "engine/cuda/kernels/sampling.hpp"
#include "engine/device/step_batch.hpp"

namespace troupe::engine::cuda {

/// Turns readouts into tokens on the GPU, so that no logit crosses to the host. They go in rounds
/// of as many as its buffers hold: `begin`, fill `logits`, `finish`.
class device_sampler {
public:
  device_sampler(int vocabulary, int most_rows, allocations& memory);

  /// Sends the first of `readouts`, at least one, and returns their number.
  int begin(const gpu& device, std::span<const readout> readouts);

  /// On the GPU: the step's row for each readout of the round, and the place for their logits.
  [[nodiscard]] const int* rows() const { return staged_rows_.on_device(); }
  [[nodiscard]] float* logits() const { return logits_; }

  /// Waits for the GPU, and adds the round's tokens to `tokens`.
  void finish(const gpu& device, std::vector<scored_token>& tokens) const;

private:
  [[nodiscard]] sample_order order_for(const readout& request);
  void add_changes(const readout& request);
  logit_change& change_of(token_id token);

  int vocabulary_;
  std::vector<int> rows_;
  std::vector<sample_order> orders_;
  std::vector<logit_change> changes_;
  std::vector<std::uint32_t> masks_;
  std::size_t picks_ = 0;
  /// By token: one more than its place in `changes_`. All zero between readouts.
  std::vector<std::uint32_t> places_;
  staged<int> staged_rows_;
  staged<sample_order> staged_orders_;
  staged<logit_change> staged_changes_;
  staged<token_pick> staged_picks_;
  staged<std::uint32_t> staged_masks_;
  float* logits_;
};

} // namespace troupe::engine::cuda
