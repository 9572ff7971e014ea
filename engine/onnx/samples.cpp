#include "engine/onnx/samples.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "engine/onnx/feed.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint64_t max_sample_elements = 1U << 22U;

std::vector<std::uint64_t> sample_shape(const field_spec& input, const sample_recipe& recipe,
                                        std::uint64_t rows) {
  std::vector<std::uint64_t> shape;
  for (const auto size : input.shape.value_or(shape_spec(2))) {
    shape.push_back(size.value_or(shape.empty() ? rows : recipe.free_size));
  }
  return shape;
}

std::uint64_t row_width(std::span<const std::uint64_t> shape) {
  return shape.empty() ? 1 : element_count(shape.subspan(1)).value_or(0);
}

/// For each column of an input, the encoder that it most likely feeds. Converters give the columns
/// of the inputs that they have joined an encoder each, in order.
class column_categories {
public:
  column_categories(const onnx_graph& graph, std::size_t input, const sample_recipe& recipe) {
    const bool is_text = graph.inputs[input].type == element_type::text;
    if (!is_text && !recipe.has_numbered_categories) {
      return;
    }
    for (const onnx_categories& each : graph.categories) {
      if (each.texts.empty() != is_text && std::ranges::count(each.inputs, input) > 0 &&
          (encoders_.empty() || each.inputs == encoders_.front()->inputs)) {
        encoders_.push_back(&each);
      }
    }
    if (encoders_.empty()) {
      return;
    }
    for (const std::size_t joined : encoders_.front()->inputs) {
      if (joined == input) {
        break;
      }
      earlier_columns_ += row_width(sample_shape(graph.inputs[joined], recipe, 1));
    }
  }

  /// Null if there is none.
  [[nodiscard]] const onnx_categories* of(std::uint64_t column) const {
    return encoders_.empty() ? nullptr : encoders_[(earlier_columns_ + column) % encoders_.size()];
  }

private:
  std::vector<const onnx_categories*> encoders_;
  std::uint64_t earlier_columns_ = 0;
};

double sample_number(element_type type, const sample_recipe& recipe, std::uint64_t row,
                     std::uint64_t column) {
  if (type == element_type::boolean) {
    return static_cast<double>((row + column + 1) % 2);
  }
  if (is_integer(type)) {
    return static_cast<double>(recipe.least + (row + column) % (recipe.most - recipe.least + 1));
  }
  // Steps of irrational length never repeat, and spread evenly.
  const double place = 0.3 + 0.618034 * static_cast<double>(row) + 0.414214 * column;
  const double fraction = 0.05 + 0.9 * (place - std::floor(place));
  constexpr std::array scales{20.0, 0.2, 200.0, 2.0};
  return recipe.is_wide ? (fraction - 0.5) * scales[row % scales.size()] : fraction;
}

/// Its numbers are doubles.
tensor sample_input(const onnx_graph& graph, std::size_t position, const sample_recipe& recipe,
                    std::vector<std::uint64_t> shape) {
  const field_spec& input = graph.inputs[position];
  const bool is_text = input.type == element_type::text;
  const column_categories categories(graph, position, recipe);
  const std::uint64_t count = *element_count(shape);
  const std::uint64_t width = row_width(shape);
  tensor sample{.name = input.name,
                .type = is_text ? element_type::text : element_type::float64,
                .shape = std::move(shape)};
  for (std::uint64_t element = 0; element < count; ++element) {
    const std::uint64_t row = element / width;
    const std::uint64_t column = element % width;
    const onnx_categories* const known = categories.of(column);
    if (is_text) {
      // Digits pass as a word, and as a number for a graph that casts them.
      sample.strings.push_back(known != nullptr ? known->texts[row % known->texts.size()]
                                                : fmt::format("{}", row + column + 1));
    } else if (known != nullptr) {
      append_number(sample, static_cast<double>(known->integers[row % known->integers.size()]));
    } else {
      append_number(sample, sample_number(input.type, recipe, row, column + position));
    }
  }
  return sample;
}

} // namespace

std::vector<sample_recipe> sample_recipes(const onnx_graph& graph) {
  std::vector<sample_recipe> recipes;
  // A convolution needs some room, and many an image model exactly 224 pixels.
  for (const std::uint64_t size : {3, 1, 64, 224}) {
    // Zero comes last, since dividing an integer by it ends the process.
    recipes.push_back({.free_size = size, .least = 1, .most = 4});
    if (!graph.categories.empty()) {
      recipes.push_back(
          {.free_size = size, .least = 1, .most = 4, .has_numbered_categories = true});
    }
  }
  for (const std::uint64_t size : {3, 1, 64, 224}) {
    recipes.push_back({.free_size = size, .least = 0, .most = 1});
  }
  return recipes;
}

std::optional<prediction_request> make_sample(const onnx_graph& graph, const sample_recipe& recipe,
                                              std::uint64_t rows) {
  prediction_request sample;
  std::uint64_t room = max_sample_elements;
  for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
    std::vector<std::uint64_t> shape = sample_shape(graph.inputs[position], recipe, rows);
    const std::optional<std::uint64_t> count = element_count(shape);
    if (!count || *count > room) {
      return std::nullopt;
    }
    room -= *count;
    sample.inputs.push_back(sample_input(graph, position, recipe, std::move(shape)));
  }
  try {
    sample.inputs = make_feed(sample, graph.inputs);
  } catch (const prediction_error&) {
    // A category was meant for an input of a wider type.
    return std::nullopt;
  }
  return sample;
}

} // namespace troupe::engine
