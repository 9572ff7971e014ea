#include "transport/dialect/prediction_encoder.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>

#include "engine/types/rows.hpp"
#include "transport/wire/prediction_messages.hpp"

namespace troupe::transport {

engine::opaque_job prediction_job(const engine::prediction_request& request) {
  const std::vector<std::uint32_t>& tokens = request.row_tokens;
  const std::uint64_t size = tokens.empty()
                                 ? engine::row_count(request).value_or(1)
                                 : std::accumulate(tokens.begin(), tokens.end(), std::uint64_t{0});
  return {.payload = wire::encode(request),
          .size = static_cast<std::uint32_t>(
              std::clamp<std::uint64_t>(size, 1, std::numeric_limits<std::uint32_t>::max()))};
}

std::string prediction_encoder::add(engine::job_output output) {
  if (payload_.empty()) {
    payload_ = std::move(output.payload);
  } else {
    payload_ += output.payload;
  }
  return {};
}

http::response prediction_encoder::finish() {
  return write_(wire::decode_prediction(payload_));
}

} // namespace troupe::transport
