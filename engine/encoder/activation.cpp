#include "engine/encoder/activation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string>
#include <utility>

namespace troupe::engine {

std::optional<activation> read_activation(const settings& file, std::string_view key) {
  constexpr std::array<std::pair<std::string_view, activation>, 6> classes{{
      {".Identity", activation::identity},
      {".Tanh", activation::tanh},
      {".Sigmoid", activation::sigmoid},
      {".ReLU", activation::relu},
      {".GELU", activation::gelu},
      {".Softmax", activation::softmax},
  }};
  const std::optional<std::string> name = file.text(key);
  if (!name) {
    return std::nullopt;
  }
  for (const auto& [ending, kind] : classes) {
    if (name->starts_with("torch.nn.") && name->ends_with(ending)) {
      return kind;
    }
  }
  file.refuse(key,
              "only Identity, Tanh, Sigmoid, ReLU, GELU and Softmax of torch.nn are supported");
}

void activate(activation kind, std::span<float> row) {
  const auto replace_each = [row](auto function) {
    std::ranges::transform(row, row.begin(), function);
  };
  switch (kind) {
    case activation::identity:
      break;
    case activation::tanh:
      replace_each([](float x) { return std::tanh(x); });
      break;
    case activation::sigmoid:
      replace_each([](float x) { return 1 / (1 + std::exp(-x)); });
      break;
    case activation::relu:
      replace_each([](float x) { return std::max(x, 0.0F); });
      break;
    case activation::gelu:
      replace_each(
          [](float x) { return x / 2 * (1 + std::erf(x / std::numbers::sqrt2_v<float>)); });
      break;
    case activation::softmax:
      replace_each([highest = std::ranges::max(row)](float x) { return std::exp(x - highest); });
      replace_each([sum = std::reduce(row.begin(), row.end())](float x) { return x / sum; });
      break;
  }
}

} // namespace troupe::engine
