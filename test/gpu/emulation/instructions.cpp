// The layouts are those of the PTX manual, element by element.

#include <numeric>

#include "test/gpu/emulation/device_side.hpp"

namespace troupe::engine::cuda {
namespace {

namespace emulation = test::emulation;

struct product_operands {
  const std::uint32_t* left;
  std::uint32_t right[2];
  float* sums;
};

float element_of(const std::uint32_t* pairs, int index) {
  return to_float(static_cast<bf16>(pairs[index / 2] >> (index % 2 * 16)));
}

void multiply_in_warp(const emulation::warp_operands& lanes) {
  float left[16][16];
  float right[8][16];
  for (int lane = 0; lane < warp_lanes; ++lane) {
    const auto& own = *static_cast<product_operands*>(lanes[lane]);
    for (int index = 0; index < 8; ++index) {
      const bool is_upper = index < 2 || (index >= 4 && index < 6);
      left[(lane >> 2) + (is_upper ? 0 : 8)][(lane % 4 * 2) + (index & 1) + (index < 4 ? 0 : 8)] =
          element_of(own.left, index);
    }
    for (int index = 0; index < 4; ++index) {
      right[lane >> 2][(lane % 4 * 2) + (index & 1) + (index < 2 ? 0 : 8)] =
          element_of(own.right, index);
    }
  }
  for (int lane = 0; lane < warp_lanes; ++lane) {
    float* sums = static_cast<product_operands*>(lanes[lane])->sums;
    for (int index = 0; index < 4; ++index) {
      const auto& row = left[(lane >> 2) + (index < 2 ? 0 : 8)];
      sums[index] =
          std::inner_product(row, row + 16, right[(lane % 4 * 2) + (index & 1)], sums[index]);
    }
  }
}

struct square_operands {
  const uint4* row;
  std::uint32_t* pairs;
};

template <bool Transposed>
void load_in_warp(const emulation::warp_operands& lanes) {
  std::uint16_t squares[4][8][8];
  for (int lane = 0; lane < warp_lanes; ++lane) {
    const uint4* row = static_cast<square_operands*>(lanes[lane])->row;
    if (!emulation::is_shared(row)) {
      emulation::report_misuse("ldmatrix reads outside shared memory");
    }
    const uint4 bytes = *row;
    std::memcpy(squares[lane / 8][lane % 8], &bytes, sizeof bytes);
  }
  for (int lane = 0; lane < warp_lanes; ++lane) {
    for (int square = 0; square < 4; ++square) {
      const auto at = [&](int along) -> std::uint32_t {
        return Transposed ? squares[square][along][lane / 4] : squares[square][lane / 4][along];
      };
      static_cast<square_operands*>(lanes[lane])->pairs[square] =
          at((lane % 4 * 2) + 1) << 16 | at(lane % 4 * 2);
    }
  }
}

} // namespace

void multiply_add(const std::uint32_t (&left)[4], std::uint32_t right_first,
                  std::uint32_t right_second, float (&sums)[4]) {
  product_operands own{left, {right_first, right_second}, sums};
  emulation::run_in_warp(multiply_in_warp, &own);
}

void load_squares(const uint4* row, std::uint32_t (&pairs)[4]) {
  square_operands own{row, pairs};
  emulation::run_in_warp(load_in_warp<false>, &own);
}

void load_squares_transposed(const uint4* row, std::uint32_t (&pairs)[4]) {
  square_operands own{row, pairs};
  emulation::run_in_warp(load_in_warp<true>, &own);
}

void begin_copy(const uint4* source, bool is_wanted, uint4* target) {
  if (!emulation::is_shared(target) || emulation::is_shared(source)) {
    emulation::report_misuse("cp.async goes from global to shared memory");
  }
  *target = {~0U, ~0U, ~0U, ~0U};
  const uint4* from = is_wanted ? source : nullptr;
  emulation::defer([from, target] { *target = from != nullptr ? *from : uint4{}; });
}

} // namespace troupe::engine::cuda
