#pragma once

#include "engine/onnx/runtime/library.hpp"
#include "engine/types/signature.hpp"
#include "engine/types/tensor.hpp"

namespace troupe::engine::ort {

/// Numbers are not copied, so `data` must outlive the value. Its type is one that ONNX has.
owned<OrtValue> value_of(const tensor& data);

/// Rounds a `float32` tensor to the nearest, ties to even.
owned<OrtValue> bfloat16_value_of(const tensor& data);

/// Copies an output. What is no tensor becomes JSON, spelled as Python spells it.
tensor tensor_of(OrtValue& value, const field_spec& declared);

} // namespace troupe::engine::ort
