#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "engine/types/tensor.hpp"

// The numbers that onnx-ml.proto gives to the fields that we read, and to element types.

namespace troupe::engine::onnx_schema {

enum class model : std::uint32_t { graph = 7, function = 25 };
enum class function : std::uint32_t { node = 7 };
enum class graph : std::uint32_t {
  node = 1,
  initializer = 5,
  input = 11,
  output = 12,
  sparse_initializer = 15,
};
enum class node : std::uint32_t { input = 1, output = 2, attribute = 5 };
enum class attribute : std::uint32_t { name = 1, tensor = 5, graph = 6, integers = 8, texts = 9 };
enum class stored_tensor : std::uint32_t { name = 8, external_data = 13 };
enum class sparse_tensor : std::uint32_t { values = 1, indices = 2 };
enum class entry : std::uint32_t { key = 1, value = 2 };
enum class value_info : std::uint32_t { name = 1, type = 2 };
enum class type : std::uint32_t { tensor = 1, sequence = 4, map = 5, optional = 9 };
enum class tensor_type : std::uint32_t { element = 1, shape = 2 };
enum class optional_type : std::uint32_t { element = 1 };
enum class shape : std::uint32_t { dimension = 1 };
enum class dimension : std::uint32_t { size = 1 };

inline constexpr std::int32_t bfloat16 = 16;

/// `TensorProto.DataType` from 1 on. ONNX Runtime numbers them alike.
inline constexpr std::array elements{
    element_type::float32, element_type::uint8,   element_type::int8,    element_type::uint16,
    element_type::int16,   element_type::int32,   element_type::int64,   element_type::text,
    element_type::boolean, element_type::float16, element_type::float64, element_type::uint32,
    element_type::uint64};

/// A bfloat16 is widened, since no protocol carries one.
constexpr std::optional<element_type> element_numbered(std::int64_t number) {
  if (number == bfloat16) {
    return element_type::float32;
  }
  if (number < 1 || number > std::ssize(elements)) {
    return std::nullopt;
  }
  return elements[number - 1];
}

} // namespace troupe::engine::onnx_schema
