#include <utility>

#include "cluster/types/admin_outcome.hpp"
#include "engine/schema/enforceable_schema.hpp"
#include "engine/types/request_error.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/admin/requests.hpp"
#include "transport/anthropic/messages.hpp"
#include "transport/json/json_field.hpp"
#include "transport/openai/chat_completions.hpp"
#include "transport/openai/text_completions.hpp"
#include "transport/openai/tokenization.hpp"
#include "transport/outside/passed_request.hpp"
#include "transport/responses/responses.hpp"
#include "transport/text_tasks/embeddings.hpp"
#include "transport/text_tasks/rerank.hpp"

namespace troupe::fuzz {
namespace {

struct codec {
  void (*decode)(std::string body);
  std::string_view example;
};

template <auto Decode>
void decode_with(std::string body) {
  Decode(std::move(body));
}

void pass_on(std::string body) { // NOLINT(performance-unnecessary-value-param): as the others.
  transport::pass_openai(transport::openai_route::chat_completions, body, "chat");
}

/// As in a request, where it has been read as JSON before.
void rewrite_schema(std::string body) {
  const transport::json::document parsed(std::move(body));
  engine::enforceable_schema({parsed.root().dump(), "schema"});
}

constexpr std::string_view chat_example = R"({"model": "m", "n": 2, "stop": ["a"], "seed": 1,
  "logit_bias": {"7": -1.5}, "stream": true, "stream_options": {"include_usage": true},
  "tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}],
  "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": {}}},
  "messages": [{"role": "user", "content": [{"type": "text", "text": "\ud83d\ude00"},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}]},
    {"role": "assistant", "tool_calls": [{"id": "1", "type": "function",
      "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "2"}]})";

constexpr codec codecs[] = {
    {decode_with<transport::openai::decode_chat_completion>, chat_example},
    {pass_on, chat_example},
    {decode_with<transport::openai::decode_text_completion>,
     R"({"prompt": [[1, 2], [3]], "echo": true, "logprobs": 2, "top_p": 0.5, "max_tokens": 3})"},
    {decode_with<transport::openai::decode_tokenize>, R"({"prompt": "a", "model": "m"})"},
    {decode_with<transport::openai::decode_detokenize>, R"({"tokens": [1, 2]})"},
    {decode_with<transport::anthropic::decode_request>,
     R"({"model": "m", "max_tokens": 9, "system": [{"type": "text", "text": "s"}],
       "tools": [{"name": "f", "input_schema": {"type": "object"}}], "tool_choice": {"type": "any"},
       "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": [
         {"type": "thinking", "thinking": "t", "signature": ""},
         {"type": "tool_use", "id": "1", "name": "f", "input": {}}]},
         {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}]})"},
    {decode_with<transport::responses::decode_request>,
     R"({"model": "m", "instructions": "i", "text": {"format": {"type": "json_object"}},
       "input": [{"role": "user", "content": [{"type": "input_text", "text": "a"}]},
         {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
         {"type": "function_call_output", "call_id": "1", "output": "2"}]})"},
    {decode_with<transport::text_tasks::decode_embeddings>,
     R"({"input": ["a", "b"], "encoding_format": "base64", "dimensions": 8})"},
    {decode_with<transport::text_tasks::decode_rerank>,
     R"({"query": "q", "documents": ["a", "b"], "top_n": 1})"},
    {decode_with<transport::admin::decode_apply>,
     R"({"endpoints": [{"name": "e", "model": "a/b@c", "replicas": "0:4", "env": {"A": "b"},
       "resources": {"cpus": 1, "memory": "2GiB"}, "targets": {"first_token": "2s"}},
       {"name": "o", "model": "/m", "runtime": "command", "command": "run 'a b' {port}"}],
       "tenants": [{"name": "t", "limits": {"requests": 5}, "provisioned": {"e": 1.5},
       "key_sha256": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}]})"},
    {rewrite_schema, R"({"type": "object", "required": ["a"], "additionalProperties": false,
       "properties": {"a": {"$ref": "#/$defs/b"}, "c": {"enum": [1, "x", null]},
         "d": {"allOf": [{"type": "integer", "minimum": -3}, {"exclusiveMaximum": 9.5}]},
         "e": {"oneOf": [{"type": "string", "pattern": "^a[b-c]+$"}, {"type": "null"}]}},
       "$defs": {"b": {"type": "array", "items": {"$ref": "#"}, "maxItems": 2}}})"},
};

bool feed_api(std::string_view bytes) {
  const codec& chosen = codecs[take_choice(bytes, std::size(codecs))];
  return allowing<engine::request_error, cluster::admin_error>(
      [&] { chosen.decode(std::string(bytes)); });
}

std::vector<std::string> api_seeds() {
  std::vector<std::string> seeds;
  for (const codec& each : codecs) {
    seeds.push_back(static_cast<char>(seeds.size()) + std::string(each.example));
  }
  return seeds;
}

} // namespace

constinit const target api{"api", feed_api, api_seeds};

} // namespace troupe::fuzz
