#include "engine/encoder/embedding_head.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "engine/model/files/row_readers.hpp"
#include "engine/model/files/tensor_stock.hpp"
#include "engine/model/refusal.hpp"

namespace troupe::engine {
namespace {

/// Of the token at `place`, in the poolings that add up a row of `count`.
float pooling_weight(pooling kind, std::size_t place, std::size_t count) {
  const auto tokens = static_cast<float>(count);
  if (kind == pooling::weighted_mean) {
    return static_cast<float>(place + 1) / (tokens * (tokens + 1) / 2);
  }
  return 1 / (kind == pooling::mean_by_root ? std::sqrt(tokens) : tokens);
}

void pool(pooling kind, std::span<const float> states, std::span<float> out) {
  const std::size_t width = out.size();
  const std::size_t count = states.size() / width;
  const auto state = [&](std::size_t place) { return states.subspan(place * width, width); };
  if (kind == pooling::first || kind == pooling::last) {
    std::ranges::copy(state(kind == pooling::first ? 0 : count - 1), out.begin());
  } else if (kind == pooling::max) {
    std::ranges::copy(state(0), out.begin());
    for (std::size_t place = 1; place < count; ++place) {
      std::ranges::transform(out, state(place), out.begin(), std::ranges::max);
    }
  } else {
    std::ranges::fill(out, 0.0F);
    for (std::size_t place = 0; place < count; ++place) {
      const float weight = pooling_weight(kind, place, count);
      std::ranges::transform(out, state(place), out.begin(),
                             [weight](float sum, float each) { return sum + weight * each; });
    }
  }
}

float dot(std::span<const float> left, std::span<const float> right) {
  return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0F);
}

void scale_to_unit_length(std::vector<float>& vector) {
  // PyTorch's, which leaves a vector of zeros as it is.
  constexpr float least_length = 1e-12F;
  const float length = std::max(std::sqrt(dot(vector, vector)), least_length);
  for (float& each : vector) {
    each /= length;
  }
}

class dense_layer {
public:
  explicit dense_layer(dense_step step) : step_(std::move(step)), bias_(step_.outputs) {
    tensor_stock stock(open_safetensors(step_.folder, "model"), "config.json");
    weight_ = read_all_rows(read_as_stored(
        stock.take("linear.weight", {step_.outputs, step_.inputs}), step_.outputs, step_.inputs));
    if (step_.has_bias) {
      bias_ = read_all_rows(
          read_as_stored(stock.take("linear.bias", {step_.outputs}), 1, step_.outputs));
    }
    stock.refuse_leftovers({});
  }

  void operator()(std::vector<float>& vector) const {
    if (vector.size() != step_.inputs) {
      refuse_file(step_.folder / "config.json",
                  fmt::format("in_features is {}, but the module before it gives {}", step_.inputs,
                              vector.size()));
    }
    std::vector<float> result = bias_;
    for (std::size_t row = 0; row < result.size(); ++row) {
      result[row] += dot(vector, std::span(weight_).subspan(row * vector.size(), vector.size()));
    }
    activate(step_.activation, result);
    vector = std::move(result);
  }

private:
  dense_step step_;
  /// [outputs][inputs].
  std::vector<float> weight_;
  std::vector<float> bias_;
};

} // namespace

embedding_head::embedding_head(const embedding_recipe& recipe) : poolings_(recipe.poolings) {
  for (const auto& step : recipe.steps) {
    if (const auto* dense = std::get_if<dense_step>(&step)) {
      steps_.emplace_back(dense_layer(*dense));
    } else {
      steps_.emplace_back(scale_to_unit_length);
    }
  }
  if (recipe.kept_dimensions) {
    steps_.emplace_back([kept = std::size_t{*recipe.kept_dimensions}](std::vector<float>& vector) {
      vector.resize(std::min(vector.size(), kept));
    });
  }
}

std::vector<float> embedding_head::embed(std::span<const float> states, std::size_t width) const {
  std::vector<float> vector(poolings_.size() * width);
  for (std::size_t part = 0; part < poolings_.size(); ++part) {
    pool(poolings_[part], states, std::span(vector).subspan(part * width, width));
  }
  for (const auto& step : steps_) {
    step(vector);
  }
  return vector;
}

} // namespace troupe::engine
