#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/device/step_batch.hpp"
#include "tools/sim/policies/block_counts.hpp"

namespace troupe::tools::sim {

/// One replica's cache as its KV events would tell it, with no delay: a block is stored by the step
/// that fills it, and removed by the step that begins to overwrite it.
class kv_event_index {
public:
  void watch(const engine::step_batch& batch);

  [[nodiscard]] const block_counts& blocks() const { return stored_; }

private:
  struct block_contents {
    /// Present once it is full.
    std::optional<std::uint64_t> hash;
    std::array<engine::token_id, engine::block_tokens> tokens{};
  };

  void write(const engine::segment& run);
  block_contents& contents_of(engine::block_id id);

  std::vector<block_contents> pool_;
  block_counts stored_;
};

} // namespace troupe::tools::sim
