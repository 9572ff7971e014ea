#include "test/gpu/checks/checks.hpp"

#include <cmath>
#include <cstdio>
#include <numeric>
#include <stdexcept>

namespace troupe::test {

bool run_checks(const cuda::gpu& device, std::string_view name) {
  const std::pair<const char*, void (*)(const cuda::gpu&)> checks[] = {
      {"embedding", check_embedding},
      {"norms", check_norms},
      {"activations", check_activations},
      {"heads", check_heads},
      {"attention", check_attention},
      {"products", check_products},
      {"experts", check_experts},
      {"sampling", check_sampling},
      {"logits", check_logits}};
  int passed = 0;
  int failed = 0;
  for (const auto& [own_name, check] : checks) {
    if (!name.empty() && name != own_name) {
      continue;
    }
    try {
      check(device);
      std::printf("%s: right\n", own_name);
      ++passed;
    } catch (const std::exception& error) {
      std::printf("%s: wrong: %s\n", own_name, error.what());
      ++failed;
    }
    std::fflush(stdout);
  }
  return passed > 0 && failed == 0;
}

void expect(bool holds, const std::string& claim) {
  if (!holds) {
    throw std::runtime_error("expected that " + claim);
  }
}

void expect_near(double found, double expected, double tolerance, std::string_view what) {
  if (!(std::abs(found - expected) <= tolerance * std::max(1.0, std::abs(expected)))) {
    throw std::runtime_error(std::string(what) + " is " + std::to_string(found) + ", not " +
                             std::to_string(expected));
  }
}

std::vector<float> workbench::noise(int rows, int size, int width) {
  std::normal_distribution<float> normal;
  std::vector<float> values(static_cast<std::size_t>(rows) * width);
  for (int row = 0; row < rows; ++row) {
    std::generate_n(cuda::row_of(values.data(), row, width), size,
                    [&] { return engine::to_float(engine::to_bf16(normal(random_))); });
  }
  return values;
}

std::vector<int> workbench::shuffled(int count) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, random_);
  return order;
}

bf16* workbench::put_bf16(const std::vector<float>& values) {
  std::vector<bf16> rounded(values.size());
  std::ranges::transform(values, rounded.begin(), engine::to_bf16);
  return put(rounded);
}

std::vector<float> workbench::get_floats(const bf16* start, std::size_t count) {
  std::vector<float> values(count);
  std::ranges::transform(get(start, count), values.begin(), engine::to_float);
  return values;
}

} // namespace troupe::test
