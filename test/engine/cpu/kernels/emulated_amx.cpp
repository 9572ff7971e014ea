#include <array>
#include <cstring>
#include <type_traits>

#include "engine/cpu/kernels/amx_matmul.hpp"
#include "engine/cpu/kernels/isa/kernel_sets.hpp"
#include "engine/cpu/kernels/rowwise.hpp"
#include "test/engine/cpu/kernels/support.hpp"

namespace troupe::engine::cpu {
namespace {

struct any_cpu : vector_types<4> {
  using operand = bf16;

  static floats multiply_add(floats a, floats b, floats c) { return (a * b) + c; }

  static halves narrow(floats values) {
    halves rounded{};
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      rounded[lane] = static_cast<std::uint16_t>(to_bf16(values[lane]));
    }
    return rounded;
  }
};

/// What the tile instructions compute, on registers of 16 rows of 64 bytes.
struct software_tiles {
  static constexpr std::size_t rows = 16;
  static constexpr std::size_t row_bytes = 64;
  using tile_bytes = std::array<std::byte, rows * row_bytes>;
  static inline std::array<tile_bytes, 8> registers;

  static void configure() {}

  template <int tile>
  static void zero() {
    registers[tile] = {};
  }

  template <int tile>
  static void load(const void* source, std::size_t stride) {
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(&registers[tile][row * row_bytes],
                  static_cast<const std::byte*>(source) + (row * stride), row_bytes);
    }
  }

  template <int tile>
  static void store(void* target, std::size_t stride) {
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(static_cast<std::byte*>(target) + (row * stride),
                  &registers[tile][row * row_bytes], row_bytes);
    }
  }

  template <class Value, int sums, int inputs, int weights>
  static void dot() {
    if constexpr (std::is_same_v<Value, bf16>) {
      add<float, bf16, bf16>(registers[sums], registers[inputs], registers[weights],
                             [](bf16 a, bf16 b) { return to_float(a) * to_float(b); });
    } else {
      add<std::int32_t, std::int8_t, std::uint8_t>(
          registers[sums], registers[inputs], registers[weights],
          [](std::int8_t a, std::uint8_t b) { return a * b; });
    }
  }

  template <class Sum, class Input, class Weight, class Multiply>
  static void add(tile_bytes& sums, const tile_bytes& inputs, const tile_bytes& weights,
                  Multiply multiply) {
    constexpr std::size_t per_word = 4 / sizeof(Input);
    struct {
      Sum sums[rows][rows];
      Input inputs[rows][rows][per_word];
      Weight weights[rows][rows][per_word];
    } typed{};
    std::memcpy(typed.sums, sums.data(), sums.size());
    std::memcpy(typed.inputs, inputs.data(), inputs.size());
    std::memcpy(typed.weights, weights.data(), weights.size());
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t word = 0; word < rows; ++word) {
        for (std::size_t column = 0; column < rows; ++column) {
          for (std::size_t part = 0; part < per_word; ++part) {
            typed.sums[row][column] +=
                multiply(typed.inputs[row][word][part], typed.weights[word][column][part]);
          }
        }
      }
    }
    std::memcpy(sums.data(), typed.sums, sums.size());
  }
};

} // namespace

kernel_set emulated_amx_kernels() {
  kernel_set kernels = portable_kernels;
  kernels.name = "emulated amx";
  kernels.multiply = amx_matmul<any_cpu, software_tiles>::multiply;
  kernels.encode = rowwise<any_cpu>::encode;
  return kernels;
}

} // namespace troupe::engine::cpu
