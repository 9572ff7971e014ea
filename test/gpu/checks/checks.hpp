#pragma once

#include <algorithm>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cuda/driver/staged.hpp"

// The same checks run on a real GPU and on the emulated one. They need no test library, since a
// machine with a GPU may have none.

namespace troupe::test {

namespace cuda = engine::cuda;

using engine::bf16;

/// Each throws at its first mismatch.
void check_embedding(const cuda::gpu& device);
void check_norms(const cuda::gpu& device);
void check_activations(const cuda::gpu& device);
void check_heads(const cuda::gpu& device);
void check_attention(const cuda::gpu& device);
void check_products(const cuda::gpu& device);
void check_experts(const cuda::gpu& device);
void check_sampling(const cuda::gpu& device);
void check_logits(const cuda::gpu& device);

/// Runs the one of that name, or all if it is empty, and prints how each went.
bool run_checks(const cuda::gpu& device, std::string_view name);

void expect(bool holds, const std::string& claim);

/// Within `tolerance`, which is relative above 1.
void expect_near(double found, double expected, double tolerance, std::string_view what);

inline constexpr double float_tolerance = 1e-4;
inline constexpr double bf16_tolerance = 1.0 / 200;

/// Random numbers, and arrays on the GPU, for one case.
class workbench {
public:
  workbench(const cuda::gpu& device, unsigned seed) : device_(device), random_(seed) {}

  /// From the standard normal distribution, and exact in bf16. Each row ends in zeros.
  std::vector<float> noise(int rows, int size, int width);
  std::vector<float> noise(int rows, int size) { return noise(rows, size, size); }

  int below(int bound) { return static_cast<int>(random_() % bound); }
  std::vector<int> shuffled(int count);

  template <class Element>
  Element* put(const std::vector<Element>& values) {
    const cuda::staged<Element> array(memory_, values.size());
    array.send(device_, values);
    device_.finish();
    return array.on_device();
  }

  bf16* put_bf16(const std::vector<float>& values);

  /// Filled with NaN, so that a place that is not written shows.
  template <class Element>
  Element* room(std::size_t count) {
    return reinterpret_cast<Element*>(put(std::vector(count * sizeof(Element), std::byte{0xff})));
  }

  template <class Element>
  std::vector<Element> get(const Element* start, std::size_t count) {
    const std::span values = memory_.pinned<Element>(count);
    device_.download(start, std::as_writable_bytes(values));
    device_.finish();
    return {values.begin(), values.end()};
  }

  std::vector<float> get_floats(const bf16* start, std::size_t count);

private:
  const cuda::gpu& device_;
  cuda::allocations memory_;
  std::mt19937 random_;
};

} // namespace troupe::test
