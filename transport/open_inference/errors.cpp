#include "transport/open_inference/errors.hpp"

#include <fmt/core.h>

#include "transport/json/json_text.hpp"

namespace troupe::transport::open_inference {

std::string error_body(http::status /*code*/, std::string_view message) {
  return fmt::format(R"({{"error":{}}})", json::quote(message));
}

} // namespace troupe::transport::open_inference
