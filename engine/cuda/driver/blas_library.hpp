#pragma once

#include <cublas_v2.h>

namespace troupe::engine::cuda {

/// The name is overloaded, so its type has to be spelled out.
using gemm_function = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                         int, int, const void*, const void*, cudaDataType, int,
                                         const void*, cudaDataType, int, const void*, void*,
                                         cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);

struct blas_library {
  decltype(&cublasCreate_v2) create;
  decltype(&cublasDestroy_v2) destroy;
  decltype(&cublasSetStream_v2) set_stream;
  decltype(&cublasSetWorkspace_v2) set_workspace;
  decltype(&cublasGetStatusString) status_text;
  decltype(static_cast<gemm_function>(&cublasGemmEx)) gemm;
};

/// cuBLAS is loaded at its first use, so that a machine without it runs the same program. Throws
/// `model_error`.
const blas_library& load_blas();

} // namespace troupe::engine::cuda
