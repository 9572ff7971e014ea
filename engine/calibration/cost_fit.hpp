#pragma once

#include <array>
#include <cstdint>

#include "engine/types/step_costs.hpp"

namespace troupe::engine {

/// How often a step incurs each of the `step_costs`, in their order.
using cost_terms = std::array<double, 5>;

cost_terms terms_of(const step_size& size);
double seconds_of(const cost_terms& terms, const step_costs& costs);

/// Finds the costs, none of them negative, with the least sum of squared relative errors. Absolute
/// errors would let one long prompt drown out a thousand steps of decoding.
class cost_fit {
public:
  /// Ignores a step that took no time.
  void add(const cost_terms& terms, double seconds, double weight = 1);

  [[nodiscard]] step_costs solve(std::uint32_t step_tokens) const;

private:
  /// The normal equations of (terms / seconds) . costs = 1.
  std::array<cost_terms, std::tuple_size_v<cost_terms>> products_{};
  cost_terms sums_{};
};

} // namespace troupe::engine
