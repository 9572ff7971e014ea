#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/tensor.hpp"
#include "transport/http/message.hpp"

// OpenAI's `/v1/embeddings`. Its errors are those of `openai::error_response`.

namespace troupe::transport::text_tasks {

struct embedding_format {
  bool is_base64 = false;
  /// Keeps this many numbers of each vector. One of unit length is scaled to that again.
  std::optional<std::uint32_t> dimensions;
};

struct embedding_request {
  std::optional<std::string> model;
  /// Exactly one of these two is empty.
  std::vector<std::string> texts;
  std::vector<std::vector<std::int32_t>> token_ids;
  embedding_format format;
  /// From vLLM's `truncate_prompt_tokens`: a long input may lose its end, past `max_tokens` or
  /// without that past the model's limit.
  bool may_cut = false;
  std::optional<std::uint32_t> max_tokens;
};

/// Throws `engine::request_error`.
embedding_request decode_embeddings(std::string body);

/// `vectors` is float32, [inputs, width]. Throws `engine::request_error` if `dimensions` is over
/// the width.
http::response encode_embeddings(const engine::tensor& vectors, const embedding_format& format,
                                 std::string_view model, std::uint64_t prompt_tokens);

} // namespace troupe::transport::text_tasks
