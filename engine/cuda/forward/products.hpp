#pragma once

#include "engine/cuda/weights/device_model.hpp"

namespace troupe::engine::cuda {

/// Multiplies by a dense matrix in whichever way suits its format and the number of rows.
class products {
public:
  products(const device_model& model, allocations& memory);

  void multiply(const gpu& device, const device_matrix& weights, const bf16* input, int rows,
                float* output) const;

private:
  /// Room for the largest int8 matrix in bf16.
  bf16* widened_;
};

} // namespace troupe::engine::cuda
