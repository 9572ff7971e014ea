#include <numbers>

#include <catch2/catch.hpp>

#include "engine/cpu/kernels/selection.hpp"
#include "test/engine/cpu/kernels/support.hpp"

namespace troupe::engine::cpu {
namespace {

/// Ordinary values, and some at which a careless exponential overflows.
std::vector<float> gate_values(std::size_t count) {
  std::vector<float> values = random_values(count, 1, 8);
  std::ranges::copy(std::array{0.0F, -100.0F, 100.0F, -30'000.0F, 30'000.0F}, values.begin());
  return values;
}

TEST_CASE("norms match their formulas, and keep the padding zero") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  const bool center = GENERATE(false, true);
  for (const std::size_t size : {1, 40, 64, 150}) {
    CAPTURE(kernels.name, center, size);
    const std::size_t width = round_up(size, group_size);
    const auto padded = [&](std::uint32_t seed) {
      std::vector<float> values = random_values(size, seed, 2);
      values.resize(width);
      return values;
    };
    std::vector<float> values = padded(1);
    const std::vector<float> scale = padded(2);
    const std::vector<float> bias = padded(3);
    double mean = 0;
    double variance = 0;
    for (std::size_t index = 0; center && index < size; ++index) {
      mean += values[index] / static_cast<double>(size);
    }
    for (std::size_t index = 0; index < size; ++index) {
      variance += std::pow(values[index] - mean, 2) / static_cast<double>(size);
    }
    std::vector<double> expected(width);
    for (std::size_t index = 0; index < size; ++index) {
      const double unit = (values[index] - mean) / std::sqrt(variance + 0.01);
      expected[index] = (unit * scale[index]) + (center ? bias[index] : 0);
    }
    kernels.normalize({scale.data(), center ? bias.data() : nullptr, size, width, 0.01F, center},
                      values.data(), values.data());
    CHECK(worst_error(values, expected) < 1e-5);
  }
}

TEST_CASE("activation functions match their formulas") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  CAPTURE(kernels.name);
  std::vector<float> gated = gate_values(2 * group_size);
  std::vector<float> plain = gate_values(group_size);
  std::vector<double> silu;
  std::vector<double> gelu;
  for (std::size_t index = 0; index < group_size; ++index) {
    const double x = plain[index];
    const double inner = std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x));
    silu.push_back(x / (1 + std::exp(-x)) * gated[group_size + index]);
    gelu.push_back(x / 2 * (1 + std::tanh(inner)));
  }
  kernels.gated_silu({gated.data(), 0}, 1);
  kernels.gelu({plain.data(), 0}, 1);
  CHECK(worst_error(std::span(gated).first(group_size), silu) < 1e-4);
  CHECK(worst_error(plain, gelu) < 1e-5);
}

TEST_CASE("scaled values are added up to any length, and no further") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  const std::vector<float> values = random_values(40, 1);
  for (const std::size_t count : {0, 3, 16, 39}) {
    CAPTURE(kernels.name, count);
    std::vector<float> sums(values.size(), 1);
    std::vector<double> expected(values.size(), 1);
    for (std::size_t index = 0; index < count; ++index) {
      expected[index] += 3.0 * values[index];
    }
    kernels.add_scaled(values.data(), 3, count, sums.data());
    CHECK(worst_error(sums, expected) < 1e-6);
  }
}

TEST_CASE("a rotation turns each pair by its angle") {
  const kernel_set kernels = GENERATE(from_range(supported_kernels()));
  for (const std::size_t width : {32, 96, 256}) {
    CAPTURE(kernels.name, width);
    const std::size_t half = width / 2;
    std::vector<float> head = random_values(width, 1);
    std::vector<float> turn(width);
    std::vector<double> expected(width);
    for (std::size_t index = 0; index < half; ++index) {
      const auto angle = static_cast<double>(index);
      const double radius = std::hypot(head[index], head[half + index]);
      const double turned = std::atan2(head[half + index], head[index]) + angle;
      turn[index] = static_cast<float>(std::cos(angle));
      turn[half + index] = static_cast<float>(std::sin(angle));
      expected[index] = radius * std::cos(turned);
      expected[half + index] = radius * std::sin(turned);
    }
    kernels.rotate(head.data(), turn.data(), width);
    CHECK(worst_error(head, expected) < 1e-6);
  }
}

} // namespace
} // namespace troupe::engine::cpu
