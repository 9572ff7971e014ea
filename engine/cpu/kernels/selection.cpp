#include "engine/cpu/kernels/selection.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "engine/cpu/kernels/isa/kernel_sets.hpp"
#include "engine/types/model_source.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <cstdlib>
#endif

namespace troupe::engine::cpu {
namespace {

#ifdef __x86_64__
/// Linux gives a process the tile registers only when it asks.
bool enable_amx() {
  constexpr unsigned amx_bf16_tile_and_int8 = (1U << 22) | (1U << 24) | (1U << 25);
  constexpr int request_state_permission = 0x1023;
  constexpr int tile_data_state = 18;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & amx_bf16_tile_and_int8) == amx_bf16_tile_and_int8 &&
         syscall(SYS_arch_prctl, request_state_permission, tile_data_state) == 0;
}

std::vector<kernel_set> vendor_kernels() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512vnni");
  const bool avx512_bf16 = avx512 && __builtin_cpu_supports("avx512bf16");
  std::vector<kernel_set> found;
  if (avx512_bf16 && enable_amx()) {
    kernel_set& amx = found.emplace_back(avx512_bf16_kernels);
    amx.name = "amx";
    amx.multiply = multiply_on_amx;
  }
  if (avx512_bf16) {
    found.push_back(avx512_bf16_kernels);
  }
  if (avx512) {
    found.push_back(avx512_kernels);
  }
  if (avx2) {
    found.push_back(avx2_kernels);
  }
  return found;
}
#else
std::vector<kernel_set> vendor_kernels() {
  return {};
}
#endif

} // namespace

std::vector<kernel_set> supported_kernels() {
  std::vector<kernel_set> found = vendor_kernels();
  found.push_back(portable_kernels);
  return found;
}

kernel_set choose_kernels(const std::vector<kernel_set>& candidates,
                          const std::optional<std::string>& wanted) {
  std::string names;
  for (const kernel_set& kernels : candidates) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kernels.name);
    if (wanted && *wanted != kernels.name) {
      continue;
    }
    const std::optional<std::string> fault = self_check(kernels);
    if (!fault) {
      return kernels;
    }
    const std::string message =
        fmt::format("the {} kernels failed their self-check: {}", kernels.name, *fault);
    if (wanted || &kernels == &candidates.back()) {
      throw model_error(message);
    }
    spdlog::warn("{}; using slower ones", message);
  }
  throw model_error(fmt::format("TROUPE_CPU_KERNELS is \"{}\", but this CPU runs only {}",
                                wanted.value_or(""), names));
}

kernel_set choose_kernels() {
  const char* name = std::getenv("TROUPE_CPU_KERNELS");
  const bool is_named = name != nullptr && *name != '\0';
  return choose_kernels(supported_kernels(),
                        is_named ? std::optional<std::string>(name) : std::nullopt);
}

} // namespace troupe::engine::cpu
