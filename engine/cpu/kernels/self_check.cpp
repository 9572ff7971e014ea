#include <cmath>

#include <fmt/core.h>

#include "engine/cpu/kernels/buffers.hpp"
#include "engine/cpu/kernels/packing.hpp"
#include "engine/cpu/kernels/selection.hpp"

namespace troupe::engine::cpu {
namespace {

constexpr std::size_t inputs = 3 * group_size;
constexpr std::size_t panels = 2;
constexpr std::size_t outputs = panels * panel_columns;

/// Integers, with the int8 limit in every group. Both formats hold them without loss and their sums
/// fit a float, so there is one right answer.
std::vector<float> whole_numbers(std::size_t rows, std::uint32_t state) {
  std::vector<float> values(rows * inputs);
  for (std::size_t index = 0; index < values.size(); ++index) {
    state = (state * 1103515245U) + 12345U;
    const float drawn = static_cast<float>((state >> 16) % 255) - int8_limit;
    values[index] = index % group_size == index / inputs % group_size ? int8_limit : drawn;
  }
  return values;
}

std::optional<std::string> check(const kernel_set& kernels, quantization format, std::size_t rows) {
  std::vector<float> weights = whole_numbers(outputs, 1);
  packed_matrix matrix{.format = format, .panels = panels, .groups = inputs / group_size};
  aligned_buffer<std::byte> packed;
  packed.fit(matrix.bytes());
  matrix.data = packed.data();
  for (std::size_t column = 0; column < outputs; ++column) {
    pack_column({&weights[column * inputs], inputs}, format, column % panel_columns,
                packed.data() + (column / panel_columns * matrix.panel_bytes()));
  }

  std::vector<float> input = whole_numbers(rows, 2);
  activation_buffer buffer;
  const activations encoded = buffer.fit(format, rows, matrix.groups);
  kernels.encode({input.data(), inputs}, encoded, {0, rows}, {0, matrix.groups});
  std::vector<float> output(rows * outputs);
  kernels.multiply({matrix, {0, panels}, encoded, {0, rows}, {output.data(), outputs}});

  for (std::size_t index = 0; index < output.size(); ++index) {
    float expected = 0;
    for (std::size_t k = 0; k < inputs; ++k) {
      expected += input[(index / outputs * inputs) + k] * weights[(index % outputs * inputs) + k];
    }
    if (!(std::abs(output[index] - expected) < 0.5F)) {
      return fmt::format("output {} of {} rows is {}, not {}", index, rows, output[index],
                         expected);
    }
  }
  return std::nullopt;
}

} // namespace

std::optional<std::string> self_check(const kernel_set& kernels) {
  for (const quantization format : {quantization::none, quantization::int8}) {
    for (const std::size_t rows : {1, 51}) {
      if (std::optional<std::string> fault = check(kernels, format, rows)) {
        return fault;
      }
    }
  }
  return std::nullopt;
}

} // namespace troupe::engine::cpu
