#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/request_error.hpp"
#include "engine/types/tensor.hpp"
#include "transport/http/message.hpp"

// Cohere's `/v1/rerank`.

namespace troupe::transport::text_tasks {

struct rerank_request {
  std::optional<std::string> model;
  std::string query;
  /// At least one.
  std::vector<std::string> documents;
  std::optional<std::uint32_t> top_n;
  /// With `return_documents`, each document as the JSON object to give back. Otherwise empty.
  std::vector<std::string> returned_documents;
};

/// Throws `engine::request_error`.
rerank_request decode_rerank(std::string body);

/// `scores` is float32, with one element for each document. Only `top_n` and `returned_documents`
/// are read from the request.
http::response encode_rerank(const engine::tensor& scores, const rerank_request& request,
                             std::string_view id, std::string_view model, std::uint64_t tokens);

/// Has Cohere's `message` beside OpenAI's `error`, since clients of both kinds call this route.
http::response rerank_error_response(const engine::request_error& error);
http::response rerank_error_response(const http::protocol_error& error);

} // namespace troupe::transport::text_tasks
