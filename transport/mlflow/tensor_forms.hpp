#pragma once

#include <optional>

#include "engine/types/prediction.hpp"
#include "transport/tensors/value.hpp"

// The forms that MLflow has from TensorFlow Serving. All throw `engine::request_error`.

namespace troupe::transport::mlflow {

/// One array, an object of arrays or of columns, or a list of rows.
engine::prediction_request read_inputs(const tensors::value& data,
                                       const std::optional<engine::data_spec>& inputs);

/// The same, but a list of objects is always a list of rows.
engine::prediction_request read_instances(const tensors::value& data,
                                          const std::optional<engine::data_spec>& inputs);

/// For the model to make of it what it will.
engine::prediction_request as_document(const tensors::value& data);

} // namespace troupe::transport::mlflow
