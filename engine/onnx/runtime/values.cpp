#include "engine/onnx/runtime/values.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/onnx/schema.hpp"
#include "engine/types/bf16.hpp"
#include "engine/types/elements.hpp"
#include "engine/types/invariant.hpp"

namespace troupe::engine::ort {
namespace {

ONNXTensorElementDataType number_of(element_type type) {
  const auto* const found = std::ranges::find(onnx_schema::elements, type);
  invariant(found != onnx_schema::elements.end(), "an input has been given the graph's type");
  return static_cast<ONNXTensorElementDataType>(found - onnx_schema::elements.begin() + 1);
}

const std::int64_t* dimensions_of(const tensor& data) {
  return reinterpret_cast<const std::int64_t*>(data.shape.data());
}

owned<OrtValue> allocate(const tensor& like, ONNXTensorElementDataType type) {
  return create<OrtValue>(api().CreateTensorAsOrtValue, loaded().allocator, dimensions_of(like),
                          like.shape.size(), type);
}

owned<OrtValue> text_value_of(const tensor& data) {
  owned<OrtValue> value = allocate(data, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  // `FillStringTensor` would cut a string at its first zero byte.
  for (std::size_t position = 0; position < data.strings.size(); ++position) {
    const std::string& text = data.strings[position];
    std::ranges::copy(text, ask<char*>(api().GetResizedStringTensorElementBuffer, value.get(),
                                       position, text.size()));
  }
  return value;
}

std::vector<std::string> copy_strings(const OrtValue& value, std::size_t count) {
  std::string joined(ask<std::size_t>(api().GetStringTensorDataLength, &value), '\0');
  std::vector<std::size_t> starts(count + 1, joined.size());
  check(api().GetStringTensorContent(&value, joined.data(), joined.size(), starts.data(), count));
  std::vector<std::string> strings;
  strings.reserve(count);
  for (std::size_t position = 0; position < count; ++position) {
    strings.emplace_back(joined, starts[position], starts[position + 1] - starts[position]);
  }
  return strings;
}

tensor copy_tensor(OrtValue& value) {
  const auto form = create<OrtTensorTypeAndShapeInfo>(api().GetTensorTypeAndShape, &value);
  const auto number = ask<ONNXTensorElementDataType>(api().GetTensorElementType, form.get());
  const std::optional<element_type> type = onnx_schema::element_numbered(number);
  if (!type) {
    throw error(ORT_NOT_IMPLEMENTED,
                fmt::format("an output holds ONNX element type {}, which no reply can carry",
                            static_cast<int>(number)));
  }
  tensor copy{.type = *type};
  copy.shape.resize(ask<std::size_t>(api().GetDimensionsCount, form.get()));
  check(api().GetDimensions(form.get(), reinterpret_cast<std::int64_t*>(copy.shape.data()),
                            copy.shape.size()));
  const auto count = ask<std::size_t>(api().GetTensorShapeElementCount, form.get());
  if (count == 0) {
    return copy;
  }
  if (copy.type == element_type::text) {
    copy.strings = copy_strings(value, count);
    return copy;
  }
  const void* const start = ask<void*>(api().GetTensorMutableData, &value);
  if (number == ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16) {
    for (const std::uint32_t bits : std::span(static_cast<const std::uint16_t*>(start), count)) {
      append_number(copy, bits << 16U);
    }
  } else {
    copy.numbers.assign(static_cast<const char*>(start), count * element_bytes(copy.type));
  }
  return copy;
}

std::string real_json(double number) {
  if (std::isnan(number)) {
    return "NaN";
  }
  if (std::isinf(number)) {
    return number > 0 ? "Infinity" : "-Infinity";
  }
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string element_json(const tensor& data, std::size_t position) {
  switch (data.type) {
    case element_type::text:
      return nlohmann::json(data.strings[position])
          .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
    case element_type::boolean:
      return real_at(data, position) != 0 ? "true" : "false";
    case element_type::int64:
      return std::to_string(number_at<std::int64_t>(data, position));
    case element_type::uint64:
      return std::to_string(number_at<std::uint64_t>(data, position));
    default:
      return is_floating(data.type) ? real_json(real_at(data, position))
                                    : fmt::format("{:.0f}", real_at(data, position));
  }
}

/// Writes the elements from `position` on, which it moves past them.
void append_nested(std::string& json, const tensor& data, std::size_t axis, std::size_t& position) {
  if (axis == data.shape.size()) {
    json += element_json(data, position++);
    return;
  }
  json += '[';
  for (std::uint64_t index = 0; index < data.shape[axis]; ++index) {
    json += index == 0 ? "" : ", ";
    append_nested(json, data, axis + 1, position);
  }
  json += ']';
}

owned<OrtValue> item_of(const OrtValue& value, std::size_t index) {
  return create<OrtValue>(api().GetValue, &value, static_cast<int>(index), loaded().allocator);
}

std::string map_json(const OrtValue& map) {
  const tensor keys = copy_tensor(*item_of(map, 0));
  const tensor values = copy_tensor(*item_of(map, 1));
  const char* const quote = keys.type == element_type::text ? "" : "\"";
  std::string json = "{";
  for (std::size_t position = 0; position < keys.shape.front(); ++position) {
    json += fmt::format("{0}{1}{2}{1}: {3}", position == 0 ? "" : ", ", quote,
                        element_json(keys, position), element_json(values, position));
  }
  return json + '}';
}

std::string value_json(OrtValue& value);

std::vector<std::string> items_json(const OrtValue& sequence) {
  std::vector<std::string> items(ask<std::size_t>(api().GetValueCount, &sequence));
  for (std::size_t index = 0; index < items.size(); ++index) {
    items[index] = value_json(*item_of(sequence, index));
  }
  return items;
}

std::string value_json(OrtValue& value) {
  if (ask<int>(api().HasValue, &value) == 0) {
    return "null";
  }
  const auto kind = ask<ONNXType>(api().GetValueType, &value);
  if (kind == ONNX_TYPE_MAP) {
    return map_json(value);
  }
  std::string json;
  if (kind == ONNX_TYPE_SEQUENCE) {
    for (const std::string& item : items_json(value)) {
      json.append(json.empty() ? "" : ", ").append(item);
    }
    return '[' + json + ']';
  }
  std::size_t position = 0;
  append_nested(json, copy_tensor(value), 0, position);
  return json;
}

} // namespace

owned<OrtValue> value_of(const tensor& data) {
  if (data.type == element_type::text) {
    return text_value_of(data);
  }
  // A run never writes to its inputs.
  return create<OrtValue>(api().CreateTensorWithDataAsOrtValue, loaded().host_memory,
                          const_cast<char*>(data.numbers.data()), data.numbers.size(),
                          dimensions_of(data), data.shape.size(), number_of(data.type));
}

owned<OrtValue> bfloat16_value_of(const tensor& data) {
  owned<OrtValue> value = allocate(data, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16);
  auto* const halves = static_cast<bf16*>(ask<void*>(api().GetTensorMutableData, value.get()));
  for (std::size_t position = 0; position < data.numbers.size() / sizeof(float); ++position) {
    halves[position] = to_bf16(number_at<float>(data, position));
  }
  return value;
}

tensor tensor_of(OrtValue& value, const field_spec& declared) {
  tensor output{.type = element_type::json};
  if (declared.type != element_type::json) {
    output = copy_tensor(value);
  } else if (declared.shape->empty()) {
    output.strings = {value_json(value)};
  } else {
    output.strings = items_json(value);
    output.shape = {output.strings.size()};
  }
  output.name = declared.name;
  return output;
}

} // namespace troupe::engine::ort
