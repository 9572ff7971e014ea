#include "engine/sampling/tile_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include <catch2/catch.hpp>

namespace troupe::engine {
namespace {

struct passes {
  std::vector<float> maxima;
  std::vector<float> weights;
  std::vector<float> sums;
  std::vector<float> partial_sums;

  bool operator==(const passes&) const = default;
};

constexpr float peak = 9;
constexpr float scale = 2;
constexpr float least = 1e-6F;

passes run_passes(const tile_kernels& kernels, const std::vector<float>& row) {
  const std::vector<float> per_tile(tile_kernels::tiles(row.size()));
  passes result{.maxima = per_tile, .weights = row, .sums = per_tile, .partial_sums = per_tile};
  kernels.maxima(row, result.maxima);
  kernels.weigh(result.weights, peak, scale, result.sums);
  kernels.sum_from(result.weights, least, result.partial_sums);
  return result;
}

TEST_CASE("tile kernels match a plain reference, and each other bit for bit") {
  const auto size = GENERATE(as<std::size_t>{}, 1, 7, 63, 64, 65, 128, 1000, 5003);
  std::mt19937_64 random(size);
  std::vector<float> row(size);
  std::ranges::generate(row, [&] { return std::uniform_real_distribution(-30.F, 10.F)(random); });
  for (const float odd : {std::nanf(""), INFINITY, -INFINITY, peak, std::nanf("")}) {
    row[random() % size] = odd;
  }

  const auto got = run_passes(tile_kernels::fastest(), row);
  CHECK(got == run_passes(tile_kernels::portable(), row));

  std::vector<float> maxima(got.maxima.size(), -INFINITY);
  std::vector<double> sums(maxima.size());
  std::vector<double> partial_sums(maxima.size());
  for (std::size_t index = 0; index < size; ++index) {
    const float logit = std::isnan(row[index]) ? -INFINITY : row[index];
    const double exponent = (std::min(logit, peak) - peak) * scale;
    const double weight = exponent > -64 ? std::exp2(exponent) : 0;
    REQUIRE(std::abs(got.weights[index] - weight) <= 3e-7 * weight);
    const auto tile = index / tile_kernels::tile_size;
    maxima[tile] = std::max(maxima[tile], logit);
    sums[tile] += weight;
    partial_sums[tile] += weight >= least ? weight : 0;
  }
  CHECK(got.maxima == maxima);
  for (std::size_t tile = 0; tile < maxima.size(); ++tile) {
    CHECK(got.sums[tile] == Approx(sums[tile]).epsilon(1e-6));
    CHECK(got.partial_sums[tile] == Approx(partial_sums[tile]).epsilon(1e-6));
  }
}

} // namespace
} // namespace troupe::engine
