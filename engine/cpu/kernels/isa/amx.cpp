#include <array>
#include <type_traits>

#include "engine/cpu/kernels/amx_matmul.hpp"
#include "engine/cpu/kernels/isa/avx512_base.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"

namespace troupe::engine::cpu {
namespace {

struct amx : avx512_base<amx> {
  using operand = bf16;
};

/// In assembly because GCC 12's intrinsics do not declare the memory that they touch, so it drops
/// the stores that feed them.
struct tile_instructions {
  struct alignas(cache_line_bytes) configuration {
    std::uint8_t palette = 1;
    std::uint8_t start_row = 0;
    std::array<std::uint8_t, 14> reserved{};
    std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static_assert(sizeof(configuration) == 64);

  static void configure() {
    static constexpr configuration full_tiles;
    thread_local bool configured = false;
    if (!configured) {
      asm volatile("ldtilecfg %0" : : "m"(full_tiles));
      configured = true;
    }
  }

  template <int tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(tile));
  }

  template <int tile>
  static void load(const void* source, std::size_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
                 :
                 : "r"(source), "r"(stride), "i"(tile)
                 : "memory");
  }

  template <int tile>
  static void store(void* target, std::size_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)"
                 :
                 : "r"(target), "r"(stride), "i"(tile)
                 : "memory");
  }

  /// For int8, signed inputs times unsigned weights.
  template <class Value, int sums, int inputs, int weights>
  static void dot() {
    // NOLINTNEXTLINE(bugprone-branch-clone): it does not read the assembly.
    if constexpr (std::is_same_v<Value, bf16>) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
                   :
                   : "i"(sums), "i"(inputs), "i"(weights));
    } else {
      asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(inputs), "i"(weights));
    }
  }
};

} // namespace

void multiply_on_amx(const product& work) {
  amx_matmul<amx, tile_instructions>::multiply(work);
}

} // namespace troupe::engine::cpu
