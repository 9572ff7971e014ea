#pragma once

#include <cstdint>
#include <string>

#include "engine/types/replica.hpp"
#include "engine/types/step_costs.hpp"

namespace troupe::tools::sim {

/// One model on one kind of hardware.
struct profile {
  /// Where the figures come from.
  std::string description;
  engine::step_costs costs;
  std::uint32_t kv_blocks = 0;
  std::uint32_t max_context = 0;

  /// The most tokens, in and out, that both the context and the pool hold.
  [[nodiscard]] std::uint32_t longest_request() const;
  [[nodiscard]] engine::replica_facts facts() const;
};

/// An 8B model in bf16 on an H100, computed from published figures.
profile default_profile();

} // namespace troupe::tools::sim
