// Checks the first visible GPU, and times it. See docs/cuda-engine.md.

#include <cstdio>

#include "engine/cuda/driver/status.hpp"
#include "test/gpu/checks/checks.hpp"
#include "test/gpu/checks/shapes.hpp"
#include "test/gpu/checks/timing.hpp"

namespace troupe::test {
namespace {

/// What CTest takes for a skipped test.
constexpr int no_gpu_status = 77;
constexpr std::uint32_t prompt_tokens = 2048;

/// Memory moves data on both edges of its clock.
double peak_bytes_a_second(const cuda::gpu& device) {
  int kilohertz = 0;
  int bits = 0;
  const int index = device.facts().index;
  cuda::check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, index), "asking");
  cuda::check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, index), "asking");
  return 2 * 1e3 * kilohertz * bits / 8;
}

void print_timings(const cuda::gpu& device) {
  constexpr std::size_t bytes_with_all_layers = std::size_t{19} << 30;
  const std::uint32_t layers = device.free_bytes() >= bytes_with_all_layers ? 32 : 8;
  const engine::architecture shape = llama_shape({.vocabulary = 128'256,
                                                  .layers = layers,
                                                  .hidden = 4096,
                                                  .inner = 14'336,
                                                  .heads = 32,
                                                  .kv_heads = 8,
                                                  .head_size = 128});
  const double peak = peak_bytes_a_second(device);
  std::printf("Random weights in the shape of Llama 3 8B, with %u of its 32 layers\n", layers);
  for (const auto format : {engine::quantization::none, engine::quantization::int8}) {
    const model_timing timing = time_model(device, shape, format, prompt_tokens);
    const char* name = format == engine::quantization::int8 ? "int8" : "bf16";
    const double rate = timing.decode_bytes / timing.decode_seconds;
    std::printf("%s decode: %.2f ms a token, %.0f GB/s, %.0f%% of the memory's %.0f GB/s\n", name,
                1e3 * timing.decode_seconds, rate / 1e9, 100 * rate / peak, peak / 1e9);
    std::printf("%s prefill: %.1f ms for %u tokens, %.0f%% of cuBLAS's %.0f TFLOP/s\n", name,
                1e3 * timing.prefill_seconds, prompt_tokens,
                100 * timing.product_seconds / timing.prefill_seconds,
                timing.product_operations / timing.product_seconds / 1e12);
  }
}

int check_gpu(std::string_view name) {
  cuda::load_blas();
  if (cuda::count_gpus() == 0) {
    std::puts("There is no GPU here, or no NVIDIA driver.");
    return no_gpu_status;
  }
  const cuda::gpu device(0);
  std::printf("%s, sm_%d\n", device.facts().name.c_str(), device.facts().architecture);
  if (name != "timing" && !run_checks(device, name == "checks" ? "" : name)) {
    return 1;
  }
  if (name.empty() || name == "timing") {
    print_timings(device);
  }
  return 0;
}

} // namespace
} // namespace troupe::test

int main(int count, char** arguments) {
  try {
    return troupe::test::check_gpu(count > 1 ? arguments[1] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
