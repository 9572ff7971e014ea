#include "engine/cuda/cuda_executor.hpp"

namespace troupe::engine::cuda {

bool has_engine() {
  return false;
}

std::unique_ptr<executor> load_cuda_executor(const replica_spec& /*spec*/, rank_group* /*group*/) {
  throw model_error("this program has no CUDA engine; build it again with a CUDA toolkit");
}

} // namespace troupe::engine::cuda
