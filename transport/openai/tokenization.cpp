#include "transport/openai/tokenization.hpp"

#include <fmt/format.h>

#include <utility>

#include "transport/json/json_text.hpp"
#include "transport/openai/chat_messages.hpp"
#include "transport/openai/shared_fields.hpp"
#include "transport/openai/unbuilt_fields.hpp"

namespace troupe::transport::openai {

tokenize_request decode_tokenize(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  refuse_unbuilt_fields(request);
  tokenize_request decoded{.model = read_model(request),
                           .with_spellings = read_flag(request, "return_token_strs")};
  if (request.find("messages")) {
    decoded.prompt = read_chat(request).prompt;
  } else {
    decoded.prompt = engine::text_prompt{std::string(request.require("prompt").text()),
                                         read_flag(request, "add_special_tokens", true)};
  }
  return decoded;
}

detokenize_request decode_detokenize(std::string body) {
  const json::document document(std::move(body));
  const json::field request = document.root();
  return {.model = read_model(request), .tokens = request.require("tokens").ids()};
}

std::string encode_tokenized(std::span<const engine::token_id> tokens,
                             const std::optional<std::vector<std::string_view>>& spellings,
                             std::uint32_t max_context) {
  std::string listed = "null";
  if (spellings) {
    listed = "[";
    for (const std::string_view spelling : *spellings) {
      json::append_separator(listed);
      json::append_quoted(listed, spelling);
    }
    listed += ']';
  }
  return fmt::format(R"({{"count":{},"max_model_len":{},"tokens":[{}],"token_strs":{}}})",
                     tokens.size(), max_context, fmt::join(tokens, ","), listed);
}

std::string encode_detokenized(std::string_view text) {
  return fmt::format(R"({{"prompt":{}}})", json::quote(text));
}

} // namespace troupe::transport::openai
