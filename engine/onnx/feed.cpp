#include "engine/onnx/feed.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "engine/model/refusal.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

/// Holds every 64-bit integer and every double exactly.
using exact_number = long double;
static_assert(std::numeric_limits<exact_number>::digits >= 64);

exact_number exact_at(const tensor& from, std::size_t position) {
  if (from.type == element_type::int64) {
    return number_at<std::int64_t>(from, position);
  }
  if (from.type == element_type::uint64) {
    return number_at<std::uint64_t>(from, position);
  }
  return real_at(from, position);
}

template <class Integer>
bool append_whole(tensor& to, exact_number value) {
  if (value != std::trunc(value) || value < std::numeric_limits<Integer>::min() ||
      value > std::numeric_limits<Integer>::max()) {
    return false;
  }
  append_number(to, static_cast<Integer>(value));
  return true;
}

/// Returns false if the type cannot hold the value.
bool append_exact(tensor& to, exact_number value) {
  switch (to.type) {
    case element_type::boolean:
      return append_whole<bool>(to, value);
    case element_type::int8:
      return append_whole<std::int8_t>(to, value);
    case element_type::int16:
      return append_whole<std::int16_t>(to, value);
    case element_type::int32:
      return append_whole<std::int32_t>(to, value);
    case element_type::int64:
      return append_whole<std::int64_t>(to, value);
    case element_type::uint8:
      return append_whole<std::uint8_t>(to, value);
    case element_type::uint16:
      return append_whole<std::uint16_t>(to, value);
    case element_type::uint32:
      return append_whole<std::uint32_t>(to, value);
    case element_type::uint64:
      return append_whole<std::uint64_t>(to, value);
    case element_type::float16:
      append_number(to, half_bits(static_cast<double>(value)));
      break;
    case element_type::float32:
      append_number(to, static_cast<float>(value));
      break;
    default:
      append_number(to, static_cast<double>(value));
  }
  const double rounded = real_at(to, to.numbers.size() / element_bytes(to.type) - 1);
  return std::isinf(rounded) == std::isinf(value);
}

std::string label_of(const tensor& data, std::size_t position) {
  return data.name.empty() ? fmt::format("input {}", position)
                           : fmt::format("`{}`", abridged(data.name));
}

tensor converted(const tensor& given, std::size_t position, element_type type) {
  const bool is_number = element_bytes(given.type) > 0;
  if (given.type == element_type::json || is_number == (type == element_type::text)) {
    throw prediction_error(fmt::format(
        "{} holds {}, and the model takes {}", label_of(given, position),
        given.type == element_type::json ? "mixed or nested values" : name_of(given.type),
        name_of(type)));
  }
  if (!given.gaps.empty() && !is_floating(type)) {
    throw prediction_error(
        fmt::format("{} has no value at position {}, and the model takes {}, which needs one",
                    label_of(given, position), given.gaps.front(), name_of(type)));
  }
  tensor result{.type = type, .shape = given.shape, .strings = given.strings};
  const std::size_t count = is_number ? given.numbers.size() / element_bytes(given.type) : 0;
  for (std::size_t element = 0; element < count; ++element) {
    const exact_number value = std::ranges::binary_search(given.gaps, element)
                                   ? std::numeric_limits<exact_number>::quiet_NaN()
                                   : exact_at(given, element);
    if (!append_exact(result, value)) {
      throw prediction_error(fmt::format(
          "{} has {} at position {}, which the model's {} cannot hold", label_of(given, position),
          static_cast<double>(value), element, name_of(type)));
    }
  }
  return result;
}

tensor stacked(const std::vector<tensor>& columns, element_type type) {
  std::vector<tensor> typed;
  for (const tensor& column : columns) {
    if (column.shape.size() != 1 || column.shape != columns.front().shape) {
      throw prediction_error(fmt::format("{} has the shape {}, and a column has one value a row",
                                         label_of(column, typed.size()), shape_text(column.shape)));
    }
    typed.push_back(converted(column, typed.size(), type));
  }
  const std::uint64_t rows = columns.front().shape.front();
  const std::size_t width = element_bytes(type);
  tensor matrix{.type = type, .shape = {rows, columns.size()}};
  for (std::uint64_t row = 0; row < rows; ++row) {
    for (tensor& column : typed) {
      if (width == 0) {
        matrix.strings.push_back(std::move(column.strings[row]));
      } else {
        matrix.numbers.append(column.numbers, row * width, width);
      }
    }
  }
  return matrix;
}

/// One value a row may be declared as a vector or as a matrix of one column.
tensor shaped(tensor data, const field_spec& input) {
  data.name = input.name;
  if (!input.shape) {
    return data;
  }
  std::vector<std::uint64_t> shape = data.shape;
  if (shape.size() == 1 && input.shape->size() == 2 && input.shape->back() == 1) {
    shape.push_back(1);
  } else if (shape.size() == 2 && shape.back() == 1 && input.shape->size() == 1) {
    shape.pop_back();
  }
  if (!fits(shape, *input.shape)) {
    throw prediction_error(fmt::format("`{}` has the shape {}, and the model takes {}", input.name,
                                       shape_text(data.shape), shape_text(*input.shape)));
  }
  data.shape = std::move(shape);
  return data;
}

std::string names_of(std::span<const field_spec> inputs) {
  std::string names;
  for (const field_spec& input : inputs) {
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", input.name);
  }
  return names.empty() ? "none" : abridged(names);
}

std::vector<tensor> matched_by_name(const prediction_request& request,
                                    std::span<const field_spec> inputs) {
  std::vector<tensor> feed;
  for (const field_spec& input : inputs) {
    const auto given = std::ranges::find(request.inputs, input.name, &tensor::name);
    if (given != request.inputs.end()) {
      feed.push_back(shaped(converted(*given, 0, input.type), input));
    } else if (input.is_required) {
      throw prediction_error(
          fmt::format("`{}` is missing; the model takes these inputs by name: {}", input.name,
                      names_of(inputs)));
    }
  }
  // As in MLflow, a table may have further columns.
  if (request.layout == data_layout::columns) {
    return feed;
  }
  for (const tensor& given : request.inputs) {
    if (std::ranges::count(inputs, given.name, &field_spec::name) == 0) {
      throw prediction_error(fmt::format("the model has no input `{}`; it takes: {}",
                                         abridged(given.name), names_of(inputs)));
    }
  }
  return feed;
}

} // namespace

bool is_ready_feed(const prediction_request& request, std::span<const field_spec> inputs) {
  return request.layout == data_layout::arrays &&
         std::ranges::equal(
             request.inputs, inputs, [](const tensor& given, const field_spec& input) {
               return given.name == input.name && given.type == input.type && given.gaps.empty() &&
                      (!input.shape || fits(given.shape, *input.shape));
             });
}

std::vector<tensor> make_feed(const prediction_request& request,
                              std::span<const field_spec> inputs) {
  if (request.layout == data_layout::document) {
    throw prediction_error(fmt::format(
        "the input is neither a table nor arrays with rows of equal length; the model takes: {}",
        names_of(inputs)));
  }
  if (inputs.size() == 1 && !request.inputs.empty()) {
    const field_spec& only = inputs.front();
    if (request.layout == data_layout::columns) {
      return {shaped(stacked(request.inputs, only.type), only)};
    }
    if (request.inputs.size() == 1 && request.inputs.front().name.empty()) {
      return {shaped(converted(request.inputs.front(), 0, only.type), only)};
    }
  }
  return matched_by_name(request, inputs);
}

} // namespace troupe::engine
