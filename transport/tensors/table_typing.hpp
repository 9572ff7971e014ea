#pragma once

#include <optional>

#include "engine/types/prediction.hpp"
#include "transport/tensors/table.hpp"

namespace troupe::transport::tensors {

/// Turns a table into what the model takes: typed columns, an array from each column, or one matrix
/// from all of them. Throws `engine::request_error`.
engine::prediction_request type_table(const table& source,
                                      const std::optional<engine::data_spec>& inputs);

} // namespace troupe::transport::tensors
