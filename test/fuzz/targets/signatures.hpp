#pragma once

#include <array>

#include "engine/types/prediction.hpp"
#include "engine/types/signature.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::fuzz {

/// A model without a signature, one of a table, and one of tensors.
inline const std::array<engine::signature, 3>& signatures() {
  using enum engine::element_type;
  static const std::array<engine::signature, 3> all{{
      {},
      {.inputs = {{engine::data_layout::columns,
                   {{"a", int64}, {"b", text}, {"c", float32, {}, false}, {"d", datetime}}}},
       .params = {{"p", float64}}},
      {.inputs = {{engine::data_layout::arrays,
                   {{"a", float16, {{std::nullopt, 2}}}, {"b", bytes, {{std::nullopt}}}}}}},
  }};
  return all;
}

/// What an ingress has accepted, its worker must be able to read.
inline void hand_to_worker(const engine::prediction_request& request) {
  transport::wire::decode_prediction_request(transport::wire::encode(request));
}

} // namespace troupe::fuzz
