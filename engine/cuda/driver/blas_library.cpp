#include "engine/cuda/driver/blas_library.hpp"

#include <string>

#include "engine/cuda/driver/shared_library.hpp"

namespace troupe::engine::cuda {
namespace {

blas_library open_blas() {
  const shared_library library("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR),
                               "a GPU needs cuBLAS");
  blas_library found{};
  library.find(found.create, "cublasCreate_v2");
  library.find(found.destroy, "cublasDestroy_v2");
  library.find(found.set_stream, "cublasSetStream_v2");
  library.find(found.set_workspace, "cublasSetWorkspace_v2");
  library.find(found.status_text, "cublasGetStatusString");
  library.find(found.gemm, "cublasGemmEx");
  return found;
}

} // namespace

const blas_library& load_blas() {
  static const blas_library library = open_blas();
  return library;
}

} // namespace troupe::engine::cuda
