#include "engine/calibration/cost_fit.hpp"

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <numeric>
#include <optional>

namespace troupe::engine {
namespace {

constexpr std::size_t term_count = std::tuple_size_v<cost_terms>;
using term_matrix = std::array<cost_terms, term_count>;

double dot_product(const cost_terms& left, const cost_terms& right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// Gauss-Jordan elimination, with the unused terms held at 0. Absent if the steps do not tell the
/// used ones apart. The matrix is positive semidefinite, so it needs no pivoting.
std::optional<cost_terms> solve_for(std::bitset<term_count> used, const term_matrix& products,
                                    cost_terms sums) {
  constexpr double least_independence = 1e-10;
  term_matrix rows = products;
  for (std::size_t pivot = 0; pivot < term_count; ++pivot) {
    if (!used[pivot]) {
      continue;
    }
    if (rows[pivot][pivot] <= least_independence * products[pivot][pivot]) {
      return std::nullopt;
    }
    for (std::size_t row = 0; row < term_count; ++row) {
      const double factor = row == pivot ? 0 : rows[row][pivot] / rows[pivot][pivot];
      for (std::size_t column = 0; column < term_count; ++column) {
        rows[row][column] -= factor * rows[pivot][column];
      }
      sums[row] -= factor * sums[pivot];
    }
  }
  for (std::size_t term = 0; term < term_count; ++term) {
    sums[term] = used[term] ? sums[term] / rows[term][term] : 0;
  }
  return sums;
}

} // namespace

cost_terms terms_of(const step_size& size) {
  return {1, static_cast<double>(size.tokens), static_cast<double>(size.readouts),
          static_cast<double>(size.attended), static_cast<double>(size.context)};
}

double seconds_of(const cost_terms& terms, const step_costs& costs) {
  return dot_product(terms, {costs.step_seconds, costs.token_seconds, costs.readout_seconds,
                             costs.attended_seconds, costs.context_seconds});
}

void cost_fit::add(const cost_terms& terms, double seconds, double weight) {
  if (seconds <= 0) {
    return;
  }
  for (std::size_t row = 0; row < term_count; ++row) {
    sums_[row] += weight * terms[row] / seconds;
    for (std::size_t column = 0; column < term_count; ++column) {
      products_[row][column] += weight * terms[row] * terms[column] / (seconds * seconds);
    }
  }
}

// The optimum is the free solution for some subset of the terms, and there are only 31. Each such
// solution lowers the error by its product with the sums.
step_costs cost_fit::solve(std::uint32_t step_tokens) const {
  // Whoever turns seconds into tokens divides by it.
  constexpr double least_token_seconds = 1e-9;
  cost_terms best{};
  for (unsigned subset = 1; subset < 1U << term_count; ++subset) {
    const std::optional<cost_terms> found = solve_for(subset, products_, sums_);
    if (found && std::ranges::min(*found) >= 0 &&
        dot_product(*found, sums_) > dot_product(best, sums_)) {
      best = *found;
    }
  }
  return {best[0], std::max(best[1], least_token_seconds), best[2], best[3], best[4], step_tokens};
}

} // namespace troupe::engine
