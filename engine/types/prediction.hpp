#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/types/signature.hpp"
#include "engine/types/tensor.hpp"

namespace troupe::engine {

struct prediction_request {
  data_layout layout = data_layout::arrays;
  /// Typed and ordered by the signature, if there is one.
  std::vector<tensor> inputs;
  /// A JSON object, or empty. Only requests with equal ones share a batch.
  std::string params;
  /// For text, the tokens of each row. Empty: all rows take equal work.
  std::vector<std::uint32_t> row_tokens;

  bool operator==(const prediction_request&) const = default;
};

struct prediction {
  data_layout layout = data_layout::arrays;
  std::vector<tensor> outputs;

  bool operator==(const prediction&) const = default;
};

/// A model has refused its input, and can go on with another. The text is for the client.
class prediction_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

} // namespace troupe::engine
