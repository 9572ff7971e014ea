#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "engine/model/files/settings.hpp"

namespace troupe::engine {

enum class activation : std::uint8_t { identity, tanh, sigmoid, relu, gelu, softmax };

/// From a field that names a class of PyTorch's, if it is there. Throws `model_error`.
std::optional<activation> read_activation(const settings& file, std::string_view key);

/// `row` must not be empty.
void activate(activation kind, std::span<float> row);

} // namespace troupe::engine
