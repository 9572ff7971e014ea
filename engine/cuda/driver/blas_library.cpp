#include "engine/cuda/driver/blas_library.hpp"

#include <dlfcn.h>

#include <string>

#include "engine/types/model_source.hpp"

namespace troupe::engine::cuda {
namespace {

blas_library open_blas() {
  const std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string reason = dlerror();
    library = dlopen((TROUPE_CUDA_LIBRARIES "/" + file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      throw model_error("a GPU needs cuBLAS (" + reason +
                        "); install it, or add its folder to LD_LIBRARY_PATH");
    }
  }
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) {
      throw model_error(file + " has no " + name + "; install the one of NVIDIA's toolkit");
    }
  };
  blas_library found{};
  find(found.create, "cublasCreate_v2");
  find(found.destroy, "cublasDestroy_v2");
  find(found.set_stream, "cublasSetStream_v2");
  find(found.set_workspace, "cublasSetWorkspace_v2");
  find(found.status_text, "cublasGetStatusString");
  find(found.gemm, "cublasGemmEx");
  return found;
}

} // namespace

const blas_library& load_blas() {
  static const blas_library library = open_blas();
  return library;
}

} // namespace troupe::engine::cuda
