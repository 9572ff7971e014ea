#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/types/sequence.hpp"
#include "transport/dialect/job_codec.hpp"
#include "transport/http/message.hpp"

// The ingress's side of an outside engine. Of the client's headers, none is passed on but those
// that say how to read the body. Both functions throw `engine::request_error`.

namespace troupe::transport {

struct passed_request {
  /// Its size is a guess at the prompt's tokens, or the rows of the first input.
  engine::opaque_job job;
  /// Whether it generates text.
  bool generates = false;
  /// For all its choices together. Absent: it does not say.
  std::optional<std::uint32_t> max_tokens;
  std::unique_ptr<job_encoder> encoder;
};

enum class openai_route : std::uint8_t { chat_completions, completions, embeddings, rerank };

/// `body` is UTF-8. Replies name their model `endpoint`. With `counts_one_choice`, the engine's
/// usage leaves out all choices and prompts but one, as llama.cpp's does.
passed_request pass_openai(openai_route route, std::string_view body, std::string endpoint,
                           bool counts_one_choice = false);

/// Passes a request to `infer`, whose body is no longer compressed.
passed_request pass_open_inference(const http::request& request, std::string endpoint);

/// Asks for the model's metadata.
passed_request pass_open_inference_metadata(std::string endpoint);

} // namespace troupe::transport
