#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
  std::optional<std::uint32_t> max_tokens_per_doc;
  /// With `return_documents`, each document as the JSON object to give back. Otherwise empty.
  std::vector<std::string> returned_documents;
};

/// Throws `engine::request_error`.
rerank_request decode_rerank(std::string body);

/// `scores` is float32, with one element for each document. Only `top_n` and `returned_documents`
/// are read from the request. `cut_documents` are the positions of those that lost their ends.
http::response encode_rerank(const engine::tensor& scores, const rerank_request& request,
                             std::string_view id, std::string_view model, std::uint64_t tokens,
                             std::span<const std::size_t> cut_documents = {});

/// Has Cohere's `message` beside OpenAI's `error`, since clients of both kinds call this route.
std::string rerank_error_body(http::status code, std::string_view message);

} // namespace troupe::transport::text_tasks
