#pragma once

#include <span>
#include <string>

#include "engine/types/signature.hpp"
#include "transport/tensors/value.hpp"

namespace troupe::transport::tensors {

/// The members of `given` that the model declares, typed and ordered by it, so that requests which
/// mean the same can share a batch. Empty if there are none. Throws `engine::request_error`.
std::string read_params(const value& given, std::span<const engine::field_spec> declared);

} // namespace troupe::transport::tensors
