#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/types/completion_request.hpp"

// vLLM's `/tokenize` and `/detokenize`. The decoders throw `engine::request_error`.

namespace troupe::transport::openai {

struct tokenize_request {
  std::optional<std::string> model;
  engine::prompt_source prompt;
  bool with_spellings = false;
};

struct detokenize_request {
  std::optional<std::string> model;
  std::vector<engine::token_id> tokens;
};

tokenize_request decode_tokenize(std::string body);
detokenize_request decode_detokenize(std::string body);

std::string encode_tokenized(std::span<const engine::token_id> tokens,
                             const std::optional<std::vector<std::string_view>>& spellings,
                             std::uint32_t max_context);
std::string encode_detokenized(std::string_view text);

} // namespace troupe::transport::openai
