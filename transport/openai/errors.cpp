#include "transport/openai/errors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "transport/json/json_text.hpp"

namespace troupe::transport::openai {
namespace {

using http::status;

struct error_class {
  status http_status;
  /// Empty for none.
  std::string_view code;
};

error_class classify(engine::request_fault fault) {
  switch (fault) {
    case engine::request_fault::invalid:
      return {status::bad_request, "invalid_value"};
    case engine::request_fault::unsupported:
      return {status::bad_request, "unsupported_parameter"};
    case engine::request_fault::context_exceeded:
      return {status::bad_request, "context_length_exceeded"};
    case engine::request_fault::unknown_model:
      return {status::not_found, "model_not_found"};
    case engine::request_fault::overloaded:
      return {status::too_many_requests, "queue_full"};
    case engine::request_fault::rate_limited:
      return {status::too_many_requests, "rate_limit_exceeded"};
    case engine::request_fault::forbidden:
      return {status::forbidden, "forbidden"};
    case engine::request_fault::unavailable:
    case engine::request_fault::unreachable:
      return {status::unavailable, "unavailable"};
    case engine::request_fault::quarantined:
      return {status::bad_request, "input_quarantined"};
  }
  return {status::internal_error, ""};
}

std::string_view type_of(status code) {
  if (code == status::too_many_requests) {
    return "rate_limit_error";
  }
  return code >= status::internal_error ? "server_error" : "invalid_request_error";
}

std::string quote_or_null(std::string_view text) {
  return text.empty() ? "null" : json::quote(text);
}

std::string error_body(error_class kind, std::string_view message, std::string_view field) {
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})",
                     json::quote(message), type_of(kind.http_status), quote_or_null(field),
                     quote_or_null(kind.code));
}

http::response respond(error_class kind, std::string_view message, std::string_view field,
                       std::optional<std::chrono::milliseconds> retry_after = std::nullopt) {
  http::response response = http::json_response(error_body(kind, message, field), kind.http_status);
  if (response.code == status::too_many_requests || response.code == status::unavailable) {
    using namespace std::chrono_literals;
    const std::chrono::milliseconds wait = std::max(retry_after.value_or(1s), 1ms);
    response.headers.push_back(
        {"retry-after", std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count())});
    response.headers.push_back({"retry-after-ms", std::to_string(wait.count())});
  } else if (response.code == status::unauthorized) {
    response.headers.push_back({"www-authenticate", "Bearer"});
  }
  return response;
}

} // namespace

http::response error_response(const engine::request_error& error) {
  return respond(classify(error.fault()), error.what(), error.field(), error.retry_after());
}

http::response error_response(const http::protocol_error& error) {
  const std::string_view code = error.code() == status::unauthorized ? "invalid_api_key" : "";
  return respond({error.code(), code}, error.what(), "");
}

http::response error_response(http::status http_status, std::string_view code,
                              std::string_view message) {
  return respond({http_status, code}, message, "");
}

std::string error_event(const engine::request_error& error) {
  return fmt::format("data: {}\n\n",
                     error_body(classify(error.fault()), error.what(), error.field()));
}

} // namespace troupe::transport::openai
