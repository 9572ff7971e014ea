#pragma once

#include <string>
#include <string_view>

#include "transport/http/message.hpp"
#include "transport/openai/errors.hpp"

namespace troupe::transport {

/// How a protocol words the body of an error. Null: as OpenAI does.
using error_wording = std::string (*)(http::status code, std::string_view message);

/// The status and the headers are the same in all protocols.
template <class Error>
http::response refusal(const Error& error, error_wording wording) {
  http::response response = openai::error_response(error);
  if (wording != nullptr) {
    response.body = wording(response.code, error.what());
  }
  return response;
}

} // namespace troupe::transport
