#pragma once

#include <cstddef>
#include <vector>

#include "engine/cpu/kernels/layout.hpp"
#include "engine/model/checkpoint.hpp"
#include "engine/model/digest.hpp"
#include "engine/types/ranks.hpp"

namespace troupe::engine::cpu {

/// Consecutive inputs or outputs of a tensor, and where they go in a packed matrix.
struct placement {
  index_range source;
  std::size_t target = 0;
};

/// How to make one packed matrix from a checkpoint's tensors. What nothing is placed at is zero.
struct matrix_recipe {
  struct output_run {
    const weight_tensor* weights = nullptr;
    placement outputs;
  };

  std::vector<output_run> outputs;
  std::vector<placement> inputs;
};

/// Lays matrices end to end, and computes any stretch of the result on demand. It points into the
/// checkpoint and at the matrices, which must stay in place while it lives.
class packing_plan {
public:
  /// Sets the shape of `matrix`.
  void add(packed_matrix& matrix, quantization format, matrix_recipe recipe);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Any thread may call it. Returns the digest of the weights, before any rounding, of each panel
  /// that starts within `bytes`. So stretches that cover the plan add up to the digest of them all.
  [[nodiscard]] digest fill(index_range bytes, std::byte* target) const;

  [[nodiscard]] std::size_t matrices() const { return entries_.size(); }
  /// Of one rank's part of a matrix. All parts of all matrices add up to the same as `fill` gives.
  [[nodiscard]] digest digest_of_rows(std::size_t matrix, rank_id rank) const;

  /// Points each matrix at its place in the finished bytes.
  void bind(const std::byte* start) const;

private:
  struct entry {
    packed_matrix* matrix = nullptr;
    std::uint64_t number = 0;
    std::size_t offset = 0;
    matrix_recipe recipe;
  };

  /// Leaves the row in `stored`.
  static digest read_row(const entry& source, const matrix_recipe::output_run& run,
                         std::size_t output, std::vector<float>& stored);
  static digest pack_panel(const entry& source, std::size_t panel, std::byte* target);

  std::vector<entry> entries_;
  std::size_t bytes_ = 0;
};

} // namespace troupe::engine::cpu
