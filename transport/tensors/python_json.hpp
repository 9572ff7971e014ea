#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "engine/types/tensor.hpp"
#include "transport/tensors/value.hpp"

// JSON as Python's `json.dumps` writes it, byte for byte.

namespace troupe::transport::tensors {

/// `1.0`, `1e-05`, `NaN`.
void append_real(std::string& out, double number);

/// Bytes that are not UTF-8 become U+FFFD.
void append_ascii_string(std::string& out, std::string_view text);

/// Numbers keep their spelling.
void append_value(std::string& out, const value& data);

/// A gap is `null`, and bytes are base64 in lines, as MLflow writes them.
void append_element(std::string& out, const engine::tensor& data, std::size_t position);

/// As lists within lists.
void append_tensor(std::string& out, const engine::tensor& data);
void append_row(std::string& out, const engine::tensor& data, std::size_t row);

} // namespace troupe::transport::tensors
