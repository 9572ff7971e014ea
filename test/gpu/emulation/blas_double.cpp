#include <cstdint>
#include <vector>

#include "engine/cuda/driver/blas_library.hpp"
#include "engine/cuda/kernels/layout.hpp"
#include "test/gpu/emulation/emulated_gpu.hpp"
#include "test/gpu/emulation/grid.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool has_workspace = false;
};

namespace troupe::engine::cuda {
namespace {

namespace emulation = test::emulation;

/// As cuBLAS is given it: by columns, `stride` elements apart.
struct stored_matrix {
  const void* start;
  int rows;
  int columns;
  int stride;

  [[nodiscard]] bool is_on_gpu(std::size_t element_bytes) const {
    const std::size_t elements = (static_cast<std::size_t>(columns - 1) * stride) + rows;
    return emulation::is_gpu_memory(start, elements * element_bytes);
  }

  /// Column after column, or row after row.
  [[nodiscard]] std::vector<float> values(bool by_columns) const {
    std::vector<float> all(static_cast<std::size_t>(rows) * columns);
    for (int column = 0; column < columns; ++column) {
      const bf16* first = row_of(static_cast<const bf16*>(start), column, stride);
      for (int row = 0; row < rows; ++row) {
        all[by_columns ? (column * rows) + row : (row * columns) + column] = to_float(first[row]);
      }
    }
    return all;
  }
};

// Its operands are copies, so it needs no sanitizing, which would take most of a test's time.
__attribute__((no_sanitize("address", "undefined"))) float dot_of(const float* left,
                                                                  const float* right, int count) {
  float sum = 0;
  for (int index = 0; index < count; ++index) {
    sum += left[index] * right[index];
  }
  return sum;
}

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t left_op, cublasOperation_t right_op,
                    int m, int n, int k, const void* alpha, const void* a, cudaDataType a_type,
                    int lda, const void* b, cudaDataType b_type, int ldb, const void* beta, void* c,
                    cudaDataType c_type, int ldc, cublasComputeType_t compute,
                    cublasGemmAlgo_t algorithm) {
  const bool is_left_plain = left_op == CUBLAS_OP_N;
  const bool is_right_plain = right_op == CUBLAS_OP_N;
  const stored_matrix left{a, is_left_plain ? m : k, is_left_plain ? k : m, lda};
  const stored_matrix right{b, is_right_plain ? k : n, is_right_plain ? n : k, ldb};
  const stored_matrix result{c, m, n, ldc};
  if (m <= 0 || n <= 0 || k <= 0 || lda < left.rows || ldb < right.rows || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (a_type != CUDA_R_16BF || b_type != CUDA_R_16BF || c_type != CUDA_R_32F ||
      compute != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (!left.is_on_gpu(sizeof(bf16)) || !right.is_on_gpu(sizeof(bf16)) ||
      !result.is_on_gpu(sizeof(float))) {
    emulation::report_misuse("a matrix for cuBLAS leaves the GPU's memory");
  }
  if (handle->stream != nullptr && emulation::is_capturing(handle->stream) &&
      !handle->has_workspace) {
    emulation::report_misuse("cuBLAS has no workspace, and would allocate within a graph");
  }
  const float factor = *static_cast<const float*>(alpha) *
                       (emulation::has_fault("wrong", emulation::current_gpu()) ? 2.0F : 1.0F);
  const float kept = *static_cast<const float*>(beta);
  emulation::enqueue_on_gpu(handle->stream, [=] {
    const std::vector<float> rows = left.values(!is_left_plain);
    const std::vector<float> columns = right.values(is_right_plain);
    for (int column = 0; column < n; ++column) {
      float* sums = row_of(static_cast<float*>(c), column, ldc);
      for (int row = 0; row < m; ++row) {
        const float product =
            dot_of(row_of(rows.data(), row, k), row_of(columns.data(), column, k), k);
        sums[row] = (emulation::the_gpu.product_error * factor * product) +
                    (kept != 0 ? kept * sums[row] : 0);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace

const blas_library& load_blas() {
  static const blas_library library{
      .create =
          [](cublasHandle_t* handle) {
            *handle = new cublasContext;
            return CUBLAS_STATUS_SUCCESS;
          },
      .destroy =
          [](cublasHandle_t handle) {
            delete handle;
            return CUBLAS_STATUS_SUCCESS;
          },
      .set_stream =
          [](cublasHandle_t handle, cudaStream_t stream) {
            *handle = {stream, false};
            return CUBLAS_STATUS_SUCCESS;
          },
      .set_workspace =
          [](cublasHandle_t handle, void* start, std::size_t bytes) {
            handle->has_workspace = emulation::is_gpu_memory(start, bytes) &&
                                    reinterpret_cast<std::uintptr_t>(start) % 256 == 0;
            return handle->has_workspace ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
          },
      .status_text = [](cublasStatus_t /*status*/) { return "an emulated cuBLAS error"; },
      .gemm = gemm};
  return library;
}

} // namespace troupe::engine::cuda
