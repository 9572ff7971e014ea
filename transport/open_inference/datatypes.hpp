#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "engine/types/tensor.hpp"

namespace troupe::transport::open_inference {

/// `BYTES` for all types whose elements differ in length.
std::string_view datatype_of(engine::element_type type);
std::optional<engine::element_type> type_of_datatype(std::string_view datatype);

/// The protocol has no tensor without a name, so such a one is `input_0` or `output_0`.
std::string wire_name(std::string_view name, std::string_view role, std::size_t position);

} // namespace troupe::transport::open_inference
